package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	nodepoolmetrics "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	staticprovisioning "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/cordon"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/deadlines"
	draingroupcontroller "github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/maintenance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/periodic"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/spreadgroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/static"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/evacuation"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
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
	Resizer      placement.Resizer
}

// withDisruption returns core's controllers with a disruption loop that obeys DrainGroups and the Cordon policy,
// followed by the provider's controllers for those, for maintenance and deadlines, and for evacuation and spreading.
func withDisruption(ctx context.Context, d disruptionDeps, core []controller.Controller) ([]controller.Controller, error) {
	all := slices.Clone(core)
	evacuator, err := newEvacuator(d, all)
	if err == nil {
		err = swapDisruption(ctx, d, all, evacuator)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot enforce DrainGroups with this version of Karpenter; build with the one that the provider requires: %w", err)
	}
	kube, clock, recorder := d.Operator.GetClient(), d.Operator.Clock, d.Operator.EventRecorder
	events := &maintenance.Controller{Kube: kube, Cloud: d.OCI, Compartments: d.Compartments, Clock: clock, Recorder: recorder, Timing: d.Timing}
	return append(all,
		&draingroupcontroller.Controller{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, Timing: d.Timing},
		events, &deadlines.Controller{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, HasPolled: events.HasPolled},
		&cordon.Controller{Kube: kube, Clock: clock, Recorder: recorder},
		evacuationController{evacuator}, spreadgroup.NewController(kube, clock),
	), nil
}

func newEvacuator(d disruptionDeps, all []controller.Controller) (*evacuation.Evacuator, error) {
	p, err := indexOf[*provisioning.Provisioner](all)
	if err != nil {
		return nil, err
	}
	core := evacuation.Core{
		Kube: d.Operator.GetClient(), Cluster: d.Cluster, Provisioner: all[p].(*provisioning.Provisioner),
		Recorder: d.Operator.EventRecorder, Clock: d.Operator.Clock,
	}
	// Core has this controller only with its StaticCapacity gate on.
	if s, err := indexOf[*staticprovisioning.Controller](all); err == nil {
		patient := &static.Controller{Core: all[s].(*staticprovisioning.Controller), Provider: d.Provider, Nodes: d.Cluster.NodePoolState, Recorder: core.Recorder, Clock: core.Clock}
		all[s], core.StaticNodePools = patient, patient
	}
	return evacuation.New(core), nil
}

// evacuationController runs the Evacuator's rounds on the leader.
type evacuationController struct{ *evacuation.Evacuator }

func (c evacuationController) Register(_ context.Context, m manager.Manager) error {
	return periodic.Add(m, "evacuation", evacuation.Interval, func(ctx context.Context) error {
		// Core's scheduler labels its metrics with this name, so these simulations do not pass for the provisioner's.
		return c.Round(injection.WithControllerName(ctx, "oci.evacuation"))
	})
}

func swapDisruption(ctx context.Context, d disruptionDeps, all []controller.Controller, evacuator *evacuation.Evacuator) error {
	kube, clock, recorder := d.Operator.GetClient(), d.Operator.Clock, d.Operator.EventRecorder
	q, err := indexOf[*disruption.Queue](all)
	if err != nil {
		return err
	}
	provisioner, queue := evacuator.Provisioner, all[q].(*disruption.Queue)
	provider := draingroup.WithUnreadyNodeClasses(d.Provider)
	gate := &draingroup.Gate{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, Timing: d.Timing, Provisioner: provisioner, Evacuator: evacuator, Provider: provider, Resizer: d.Resizer}
	methods, err := gate.Wrap(disruption.NewMethods(ctx, clock, d.Cluster, kube, provisioner, provider, recorder, queue))
	if err != nil {
		return err
	}

	if patient, on := evacuator.StaticNodePools.(*static.Controller); on {
		methods = patient.HoldReplacements(methods)
	}

	// The loop scores Balanced consolidation against a cost tracker that core does not hand out. So it gets a new one,
	// and the controllers that feed and report that tracker are rebuilt around it.
	costs := cost.NewClusterCost(ctx, d.Provider, kube)
	err = errors.Join(
		swap(all, disruption.NewController(ctx, clock, kube, provisioner, provider, recorder, d.Cluster, queue, costs, disruption.WithMethods(methods...))),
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
