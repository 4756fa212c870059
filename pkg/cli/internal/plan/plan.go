// Package plan works out what edits of NodePools and OCINodeClasses would do, without applying them.
//
// It has no rules of its own. It runs core's drift controller and scheduler, and the provider's choice of offerings, in a
// sandbox that shows them the cluster as if it had been edited. Start at [Make]. designs/import-and-plan.md gives the reasons.
package plan

import (
	"context"
	"fmt"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// Cluster is what a plan is made for.
type Cluster struct {
	// Kube is read often, and must have the indexes of [remote.Installation.Cached].
	Kube client.Reader
	// Connect is called only if something would change.
	Connect func() (*remote.Lookups, error)
	// Env is the controller's environment, which has core's settings.
	Env map[string]string
	// MemoryLimitMiB is the controller's, which limits the flex sizes.
	MemoryLimitMiB int64
}

// Reads reports whether Make takes a manifest into account.
func Reads(o manifest.Object) bool { return o.Kind == poolKind || o.Kind == classKind }

// Make says what applying the manifests would do. It returns an error for an edit that the API server would refuse, or
// that would leave its object not ready.
func Make(ctx context.Context, cluster Cluster, manifests []manifest.Object) (Report, error) {
	report := Report{Changes: []Change{}, Nodes: []Node{}, StrandedPods: []StrandedPod{}, NewNodes: []NewNode{}, Notes: []string{}}
	live, err := readObjects(ctx, cluster.Kube)
	if err != nil {
		return report, err
	}
	edits, err := readEdits(ctx, cluster.Kube, manifests)
	if err != nil || len(edits) == 0 {
		return report, err
	}
	report.Changes = lo.Map(edits, func(e edit, _ int) Change { return e.change() })

	cloud, err := cluster.Connect()
	if err != nil {
		return report, err
	}
	if ctx, err = asController(ctx, cluster.Env, cloud.SpreadWorkloads); err != nil {
		return report, err
	}
	p := &planner{Cluster: cluster, cloud: cloud, live: live, edits: edits, readings: readings{}}
	if p.edited, err = live.with(lo.Map(edits, func(e edit, _ int) specified { return e.after })...); err != nil {
		return report, err
	}
	if err := p.check(ctx); err != nil {
		return report, err
	}
	if report.Nodes, err = p.driftedNodes(ctx); err != nil {
		return report, err
	}
	return report, p.replace(ctx, &report)
}

// planner makes one Report.
type planner struct {
	Cluster
	cloud        *remote.Lookups
	live, edited objects
	edits        []edit
	readings     readings
}

// asController gives the context the installed settings that core's code reads from it, and silences that code's log.
func asController(ctx context.Context, env map[string]string, spreadWorkloads bool) (context.Context, error) {
	gates, err := options.ParseFeatureGates(env["FEATURE_GATES"])
	if err != nil {
		return nil, fmt.Errorf("reading the controller's FEATURE_GATES: %w", err)
	}
	ctx = options.ToContext(logr.NewContext(ctx, logr.Discard()), &options.Options{
		FeatureGates: gates, IgnoreDRARequests: true,
		PreferencePolicy: lo.CoalesceOrEmpty(options.PreferencePolicy(env["PREFERENCE_POLICY"]), options.PreferencePolicyRespect),
		MinValuesPolicy:  lo.CoalesceOrEmpty(options.MinValuesPolicy(env["MIN_VALUES_POLICY"]), options.MinValuesPolicyStrict),
	})
	if spreadWorkloads {
		ctx = spread.ByDefault(ctx)
	}
	return ctx, nil
}
