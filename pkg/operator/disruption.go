package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	nodepoolmetrics "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/cordon"
	draingroupcontroller "github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/maintenance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/settings"
)

// disruptionDeps is what drain groups, maintenance and cordoning are built from.
type disruptionDeps struct {
	Operator *coreoperator.Operator
	// Provider is the one that core's controllers were given, with overlays.
	Provider cloudprovider.CloudProvider
	Cluster  *state.Cluster
	OCI      *oci.Client
	// Compartments returns every compartment that holds the cluster's instances.
	Compartments func(context.Context) ([]string, error)
	Timing       settings.Timing
}

// withDrainGroups returns core's controllers with a disruption loop that obeys DrainGroups and the Cordon policy,
// followed by the provider's controllers for those and for maintenance.
func withDrainGroups(ctx context.Context, d disruptionDeps, core []controller.Controller) ([]controller.Controller, error) {
	all := slices.Clone(core)
	if err := swapDisruption(ctx, d, all); err != nil {
		return nil, fmt.Errorf("cannot enforce DrainGroups with this version of Karpenter; build with the one that the provider requires: %w", err)
	}
	kube, clock, recorder := d.Operator.GetClient(), d.Operator.Clock, d.Operator.EventRecorder
	return append(all,
		&draingroupcontroller.Controller{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, Timing: d.Timing},
		&maintenance.Controller{Kube: kube, Cloud: d.OCI, Compartments: d.Compartments, Clock: clock, Recorder: recorder, Timing: d.Timing},
		&cordon.Controller{Kube: kube, Clock: clock, Recorder: recorder},
	), nil
}

func swapDisruption(ctx context.Context, d disruptionDeps, all []controller.Controller) error {
	kube, clock, recorder := d.Operator.GetClient(), d.Operator.Clock, d.Operator.EventRecorder
	p, err := indexOf[*provisioning.Provisioner](all)
	if err != nil {
		return err
	}
	q, err := indexOf[*disruption.Queue](all)
	if err != nil {
		return err
	}
	provisioner, queue := all[p].(*provisioning.Provisioner), all[q].(*disruption.Queue)
	gate := &draingroup.Gate{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, Timing: d.Timing}
	methods, err := gate.Wrap(disruption.NewMethods(ctx, clock, d.Cluster, kube, provisioner, d.Provider, recorder, queue))
	if err != nil {
		return err
	}

	// The loop scores Balanced consolidation against a cost tracker that core does not hand out. So it gets a new one,
	// and the controllers that feed and report that tracker are rebuilt around it.
	costs := cost.NewClusterCost(ctx, d.Provider, kube)
	err = errors.Join(
		swap(all, disruption.NewController(ctx, clock, kube, provisioner, d.Provider, recorder, d.Cluster, queue, costs, disruption.WithMethods(methods...))),
		swap(all, informer.NewNodePoolController(kube, d.Provider, d.Cluster, costs)),
		swap(all, informer.NewNodeClaimController(kube, d.Provider, d.Cluster, costs)),
		swap(all, informer.NewPricingController(kube, d.Provider, costs)),
	)
	if err != nil || options.FromContext(ctx).DisableClusterStateObservability {
		return err
	}
	return swap(all, nodepoolmetrics.NewController(kube, d.Provider, costs))
}

// swap replaces the one controller of the replacement's type.
func swap[T controller.Controller](all []controller.Controller, replacement T) error {
	i, err := indexOf[T](all)
	if err == nil {
		all[i] = replacement
	}
	return err
}

func indexOf[T controller.Controller](all []controller.Controller) (int, error) {
	var found []int
	for i, c := range all {
		if _, ok := c.(T); ok {
			found = append(found, i)
		}
	}
	if len(found) != 1 {
		return 0, fmt.Errorf("expected one %T among its controllers, found %d", *new(T), len(found))
	}
	return found[0], nil
}
