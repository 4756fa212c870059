// Package doctor checks an installation by reading only, and says how to fix what it finds. It runs the controller's
// own lookups, so the two cannot disagree on a NodeClass except through their permissions.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
)

// Planned are objects that have not been applied. Each takes the place of the cluster's of that name.
type Planned struct {
	// Namespace is where the chart will be installed, if it is not yet.
	Namespace string
	Classes   []v1alpha1.OCINodeClass
	Pools     []karpv1.NodePool
}

type doctor struct {
	in        *remote.Installation
	namespace string
	cloud     *remote.Lookups
	findings  []*Finding
	// resolved holds the NodeClasses that can be launched from.
	resolved map[string]*resolve.Class
	limits   map[limit]reading
	sizes    *catalog.SizeBudget
}

// Run makes every check that the outcome of the earlier ones allows.
func Run(ctx context.Context, in *remote.Installation, planned Planned) []*Finding {
	d := &doctor{in: in, namespace: planned.Namespace, resolved: map[string]*resolve.Class{}, limits: map[limit]reading{}}
	d.sizes = catalog.NewSizeBudget(in.MemoryLimitMiB())
	d.checkController(ctx)
	classes, pools := d.objects(ctx, planned)
	info := d.checkCluster(ctx)
	compartments := []string{}
	if info != nil {
		compartments = lo.Uniq(lo.Map(classes, func(c v1alpha1.OCINodeClass, _ int) string {
			return lo.CoalesceOrEmpty(c.Spec.CompartmentID, info.CompartmentID)
		}))
		compartments = lo.CoalesceSliceOrEmpty(compartments, []string{info.CompartmentID})
		d.checkPermissions(ctx, info, compartments)
		d.checkStream(ctx)
	}
	for i := range classes {
		if info != nil {
			d.checkClass(ctx, &classes[i])
		}
		d.checkConditions(&classes[i])
	}
	for i := range pools {
		d.checkPool(ctx, &pools[i], classes)
	}
	d.checkExposure(ctx)
	if info == nil {
		d.on("cloud", "").say(Unchecked, "permissions, subnets, images, service limits and the stream: fix the failure above first")
	} else {
		d.listUnchecked(info, compartments)
	}
	return d.findings
}

func (d *doctor) checkController(ctx context.Context) {
	t, deployment := d.on("controller", ""), d.in.Deployment
	switch {
	case d.in.DeploymentErr != nil:
		t.say(Unchecked, "you may not list Deployments, so give --namespace, or the settings as flags: %v", d.in.DeploymentErr)
		return
	case deployment == nil:
		t.say(Warning, "the chart is not installed, so the settings come from flags alone")
		return
	}
	t.subject = deployment.Namespace + "/" + deployment.Name
	if len(d.in.Unresolved) > 0 {
		t.say(Warning, "%s come from a Secret or ConfigMap, which is not read: give them as flags", some(d.in.Unresolved))
	}
	if d.in.Env["DISABLE_LEADER_ELECTION"] == "true" {
		t.say(Unchecked, "leader election is off, so there is no lease to show that it runs")
		return
	}
	name := lo.CoalesceOrEmpty(d.in.Env["LEADER_ELECTION_NAME"], "karpenter-leader-election")
	lease, err := d.in.Clientset.CoordinationV1().Leases(deployment.Namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		t.say(Unchecked, "its lease cannot be read: %v", err)
	// A minute is four leases long, which allows for the clock of this machine.
	case err != nil, lo.FromPtr(lease.Spec.HolderIdentity) == "", time.Since(lo.FromPtr(lease.Spec.RenewTime).Time) > time.Minute:
		t.say(Failed, "no replica leads. Each needs a node that Karpenter does not manage; see `kubectl -n %s describe pods -l app.kubernetes.io/name=karpenter-oci`, and their logs", deployment.Namespace)
	default:
		t.say(OK, "%s leads", *lease.Spec.HolderIdentity)
	}
}

func (d *doctor) objects(ctx context.Context, planned Planned) ([]v1alpha1.OCINodeClass, []karpv1.NodePool) {
	var classes v1alpha1.OCINodeClassList
	var pools karpv1.NodePoolList
	for _, err := range []error{d.in.Kube.List(ctx, &classes), d.in.Kube.List(ctx, &pools)} {
		switch {
		case meta.IsNoMatchError(err) && d.in.Deployment != nil:
			d.on("crds", "").say(Failed, "%v: set crds.enabled, or apply the chart's files/crds", err)
		case err != nil && !meta.IsNoMatchError(err):
			d.on("crds", "").say(Failed, "%v: use a context that may list OCINodeClasses and NodePools", err)
		}
	}
	d.sizes.Observe(classes.Items)
	// Applying a file leaves the stored status as it is, and that says which images are in use already.
	stored := lo.KeyBy(classes.Items, func(c v1alpha1.OCINodeClass) string { return c.Name })
	for i := range planned.Classes {
		planned.Classes[i].Status.Images = stored[planned.Classes[i].Name].Status.Images
	}
	allClasses := lo.UniqBy(slices.Concat(planned.Classes, classes.Items), func(c v1alpha1.OCINodeClass) string { return c.Name })
	allPools := lo.UniqBy(slices.Concat(planned.Pools, pools.Items), func(p karpv1.NodePool) string { return p.Name })
	if len(allClasses) == 0 || len(allPools) == 0 {
		d.on("nodepool", "").say(Warning, "nothing is launched without an OCINodeClass and a NodePool: apply them, or check a file of them with -f")
	}
	return allClasses, allPools
}

// checkCluster returns nil if nothing more can be asked of OCI.
func (d *doctor) checkCluster(ctx context.Context) *cluster.Info {
	credentials := d.on("credentials", "")
	var err error
	if d.cloud, err = d.in.Connect(); errors.Is(err, remote.ErrSettings) {
		d.on("settings", "").say(Failed, "%v", err)
		return nil
	} else if err != nil {
		credentials.say(Failed, "%v. Name yours with --config-file, --profile and --auth, or create them with `oci setup config`", err)
		return nil
	}
	t := d.on("cluster", "")
	info, err := d.cloud.Source.Get(ctx)
	switch {
	case oci.Is(err, oci.Unauthenticated):
		credentials.say(Failed, "%v. Check the profile's user, tenancy, fingerprint and key, and this machine's clock; renew a session with `oci session authenticate`", err)
		return nil
	case err != nil:
		t.refused(Failed, err, d.cloud.Cluster.CompartmentID)
		return nil
	}
	credentials.say(OK, "OCI accepts yours (%s). The checks below use them, and not the controller's, except those named controller-view", d.cloud.OCI.Auth)
	if info.Basic {
		t.say(Failed, "this is a basic OKE cluster, and only an enhanced one accepts self-managed nodes: run `oci ce cluster update --cluster-id %s --type ENHANCED_CLUSTER`", info.ID)
		return nil
	}
	zones := lo.Map(info.Zones, func(z cluster.Zone, _ int) string { return z.Name })
	t.say(OK, "%s, Kubernetes %s, %s pods, zones %s", lo.Ternary(info.OKE, "enhanced OKE", "not OKE"), info.Version, lo.Ternary(info.VCNNative, "VCN-native", "overlay"), strings.Join(zones, ", "))
	return info
}

func (d *doctor) checkPermissions(ctx context.Context, info *cluster.Info, compartments []string) {
	cloud := d.cloud.Cloud
	probe := func(what, id string, status Status, loss string, err error) {
		if t := d.on("permission", what); err != nil {
			t.refused(status, fmt.Errorf("%s: %w", loss, err), id)
		} else {
			t.say(OK, "can be listed in %s", id)
		}
	}
	// The controller polls its default compartment even when no NodeClass launches there.
	for _, id := range lo.Union(compartments, []string{info.CompartmentID}) {
		probe("instances", id, Failed, "Instances cannot be followed", second(cloud.Instances(ctx, id, "karpenter-oci-doctor")))
		probe("maintenance events", id, Warning, "Nodes are not replaced ahead of maintenance", second(cloud.MaintenanceEvents(ctx, id)))
	}
	for _, id := range compartments {
		probe("shapes", id, Failed, "No node can be launched", second(cloud.Shapes(ctx, id, lo.FirstOrEmpty(info.Zones).Domain)))
		probe("work requests", id, Warning, "A launch that fails late may go unexplained", cloud.CanListWorkRequests(ctx, id))
	}
}

func second[T any](_ T, err error) error { return err }

func (d *doctor) checkStream(ctx context.Context) {
	t := d.on("stream", "")
	if d.cloud.StreamID == "" {
		t.say(Warning, "settings.streamID is not set, so pods on spot nodes lose the two minutes of notice: create a stream and an Events rule, and set it")
		return
	}
	switch stream, err := d.cloud.Cloud.Stream(ctx, d.cloud.StreamID); {
	case err != nil:
		t.refused(Failed, fmt.Errorf("reading the stream that settings.streamID names: %w", err), "")
	case !stream.Active:
		t.say(Failed, "%q is not active: create another, and set settings.streamID", stream.Name)
	default:
		t.say(OK, "%q is active", stream.Name)
	}
}

func (d *doctor) listUnchecked(info *cluster.Info, compartments []string) {
	launch := d.on("permission", "launch").say(Unchecked, "only a launch shows whether the controller may launch and terminate. It needs:")
	for _, id := range compartments {
		launch.Policy = append(launch.Policy, d.allow(id, oci.Grants("LaunchInstance")...)...)
	}
	if info.OKE {
		d.on("permission", "join").say(Unchecked, "nodes must be in a dynamic group with the rule ALL {instance.compartment.id='%s'}, or they boot, bill and never join. It needs:", compartments[0]).
			Policy = []string{fmt.Sprintf("Allow dynamic-group <nodes' dynamic group> to {CLUSTER_JOIN} in %s where target.cluster.id='%s'", location(info.CompartmentID), info.ID)}
	}
	if d.cloud.StreamID != "" {
		d.on("permission", "stream").say(Unchecked, "reading would take messages from the controller. An Events rule must send instancepreemptionaction events to the stream, and the controller needs:").
			Policy = d.allow("", oci.Grants("GetMessages")...)
	}
	d.on("network", "").say(Unchecked, "the subnets' rules must let nodes reach %s on TCP %s%s", info.Endpoint.Host, info.Endpoint.Port, lo.Ternary(info.OKE, " and 12250", ""))
	d.on("capacity", "").say(Unchecked, "only a launch shows whether OCI has hosts free")
}
