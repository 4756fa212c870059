package wiring

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	staticprovisioning "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/cordon"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/deadlines"
	draingroupcontroller "github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/maintenance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/spreadgroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/static"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/consolidate"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Disruption is what drain groups, maintenance and cordoning are built from.
type Disruption struct {
	Operator *coreoperator.Operator
	// Provider is the one that core's controllers were given, with overlays.
	Provider cloudprovider.CloudProvider
	Cluster  *state.Cluster
	OCI      *oci.Client
	// Compartments returns every compartment that holds the cluster's instances.
	Compartments func(context.Context) ([]string, error)
	Timing       settings.Timing
	Surge        bool
	Resizer      placement.Resizer
	Unavailable  *unavailable.Cache
}

// Controllers returns core's controllers with a disruption loop that obeys DrainGroups and the Cordon policy,
// followed by the provider's controllers for those, for maintenance and deadlines, and for evacuation and spreading.
func (d Disruption) Controllers(ctx context.Context, core []controller.Controller) ([]controller.Controller, error) {
	all := slices.Clone(core)
	mover, err := newMover(ctx, d, all)
	if err != nil {
		return nil, err
	}
	kube, clock, recorder := d.Operator.GetClient(), d.Operator.Clock, d.Operator.EventRecorder
	moved := moves.NewController(kube, clock, mover.CauseOfRoute)
	if err := swapDisruption(ctx, d, all, mover, moved); err != nil {
		return nil, err
	}
	events := &maintenance.Controller{Kube: kube, Cloud: d.OCI, Compartments: d.Compartments, Clock: clock, Recorder: recorder, Timing: d.Timing}
	return append(all,
		&draingroupcontroller.Controller{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, Timing: d.Timing},
		events, &deadlines.Controller{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, HasPolled: events.HasPolled},
		&cordon.Controller{Kube: kube, Clock: clock, Recorder: recorder},
		MoverLoops{mover}, spreadgroup.NewController(kube, clock), moved,
	), nil
}

func newMover(ctx context.Context, d Disruption, all []controller.Controller) (*drain.Mover, error) {
	provisioner, err := coreadapter.Find[*provisioning.Provisioner](all)
	if err != nil {
		return nil, err
	}
	core := drain.Core{Simulator: coreadapter.Simulator{
		Kube: d.Operator.GetClient(), Cluster: d.Cluster, Provisioner: provisioner, Recorder: d.Operator.EventRecorder, Clock: d.Operator.Clock,
	}, Live: d.Operator.GetAPIReader(), Surge: d.Surge, PodReadyTimeout: d.Timing.PodReadyTimeout, EvictionMargin: d.Timing.EvictionMargin}
	core.StandbyOvertakes = func(ctx context.Context, booting, leaving *karpv1.NodeClaim) bool {
		return standby.Overtakes(ctx, core.Kube, core.Clock.Now(), booting, leaving)
	}
	if options.FromContext(ctx).FeatureGates.StaticCapacity {
		refill, err := coreadapter.Find[*staticprovisioning.Controller](all)
		patient := &static.Controller{Core: refill, Provider: d.Provider, Nodes: d.Cluster.NodePoolState, Recorder: core.Recorder, Clock: core.Clock}
		if err := cmp.Or(err, coreadapter.Replace[*staticprovisioning.Controller](all, patient)); err != nil {
			return nil, err
		}
		core.StaticNodePools = patient
	}
	return drain.New(core), nil
}

// MoverLoops runs the rounds of the Mover, the Enforcer and Releases on the leader.
type MoverLoops struct{ *drain.Mover }

// Register implements controller.Controller.
func (c MoverLoops) Register(_ context.Context, m manager.Manager) error {
	return errors.Join(
		loop.Add(m, "evacuation", drain.Interval, c.Round),
		loop.Add(m, "evacuation.deadlines", drain.Interval, drain.NewEnforcer(c.Core).Round),
		loop.Add(m, "evacuation.releases", drain.Interval, drain.NewReleases(c.Core).Round),
	)
}

func swapDisruption(ctx context.Context, d Disruption, all []controller.Controller, mover *drain.Mover, moved *moves.Controller) error {
	kube, clock, recorder := d.Operator.GetClient(), d.Operator.Clock, d.Operator.EventRecorder
	queue, err := coreadapter.Find[*disruption.Queue](all)
	if err != nil {
		return err
	}
	provisioner := mover.Provisioner
	provider := methods.WithUnreadyNodeClasses(d.Provider)
	wrapper := &methods.Wrapper{Kube: kube, Cluster: d.Cluster, Clock: clock, Recorder: recorder, Timing: d.Timing}
	planner := &consolidate.Planner{
		Method:  disruption.NewSingleNodeConsolidation(disruption.MakeConsolidation(clock, d.Cluster, kube, provisioner, provider, recorder, queue)),
		Wrapper: wrapper, Mover: mover, Moves: moved, Provider: provider, Resizer: d.Resizer, Unavailable: d.Unavailable, Started: clock.Now(),
	}
	wrapped, err := wrapper.Wrap(disruption.NewMethods(ctx, coreadapter.Pace(d.Timing.DisruptionInterval).Clock(clock), d.Cluster, kube, provisioner, provider, recorder, queue), planner)
	if err != nil {
		return err
	}

	if patient, on := mover.StaticNodePools.(*static.Controller); on {
		if wrapped, err = patient.HoldReplacements(wrapped); err != nil {
			return err
		}
	}
	return coreadapter.Controllers(all).ReplaceDisruption(ctx, kube, d.Provider, d.Cluster, func(costs *cost.ClusterCost) *disruption.Controller {
		return disruption.NewController(ctx, clock, kube, provisioner, provider, recorder, d.Cluster, queue, costs, disruption.WithMethods(wrapped...))
	})
}
