package wiring

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/awslabs/operatorpkg/option"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	cloudmetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/node"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/guard"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/watchdog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// Controllers returns core's controllers, around the given provider, and then the provider's own.
func (p *Parts) Controllers(ctx context.Context, core *coreoperator.Operator, provider corecloudprovider.CloudProvider) ([]controller.Controller, error) {
	edit := func(ctx context.Context) context.Context { return ctx }
	if p.SpreadWorkloads {
		edit = spread.ByDefault
	}
	ctx = edit(ctx)

	measured := cloudmetrics.Decorate(guard.Decorate(provider, p.Unavailable, p.Clock, p.Timing))
	overlaid := overlay.Decorate(measured, core.GetClient(), core.InstanceTypeStore)
	matcher, err := health.NewRepairPolicyMatcher(ctx, overlaid)
	if err != nil {
		return nil, err
	}
	cluster := state.NewCluster(core.Clock, core.GetClient(), overlaid, state.WithRepairPolicyMatcher(matcher))
	overlaid = overlay.Decorate(spread.WithinLimits{CloudProvider: measured, Kube: core.GetClient(), Cluster: cluster}, core.GetClient(), core.InstanceTypeStore)
	handover := drain.Handover{Kube: core.GetClient(), Clock: core.Clock, EvictionMargin: p.Timing.EvictionMargin}
	kube := coreadapter.WithDrainer{Client: SchedulingClient(core.GetClient(), overlaid, cluster), Drainer: handover}
	nodes := p.NewNodeController(cluster.PodNodeClaimMapping)
	hooks := []option.Function[controllers.ControllerOptions]{controllers.WithRegistrationHook(node.RegistrationHook{Controller: nodes})}
	if p.SpreadWorkloads {
		hooks = append(hooks, controllers.WithRegistrationHook(nodes.Planned))
	}
	all, err := Disruption{
		Operator: core, Provider: overlaid, Cluster: cluster, OCI: p.Cloud, Compartments: p.Inventory.Compartments, Timing: p.Timing, Surge: p.Surge,
		Resizer: placement.Resizer{Chooser: p.Chooser, Classes: p.Classes}, Unavailable: p.Unavailable,
	}.Controllers(ctx,
		controllers.NewControllers(ctx, core.Manager, core.Clock, kube, core.EventRecorder, overlaid, measured, cluster, core.InstanceTypeStore, core.PredictionStore, hooks...),
	)
	if err == nil {
		err = errors.Join(
			coreadapter.Controllers(all).HoldTermination(core.GetClient(), overlaid, handover),
			coreadapter.Controllers(all).PaceDisruption(coreadapter.Pace(p.Timing.DisruptionInterval)),
		)
	}
	if err != nil {
		return nil, err
	}
	standbyNodes, err := p.standbyController(all, cluster)
	if err != nil {
		return nil, err
	}
	all = append(append(all, p.ownControllers(cluster)...), standbyNodes, stallCheck{p.Watchdog, cluster})
	return lo.Map(all, func(c controller.Controller, _ int) controller.Controller { return coreadapter.WithContext(c, edit) }), nil
}

// SchedulingClient returns the client through which the provider steers core's scheduler.
func SchedulingClient(kube client.Client, provider corecloudprovider.CloudProvider, cluster *state.Cluster) client.Client {
	yielding := spread.Yielding{Kube: kube, Provider: provider, Cluster: cluster, Consolidating: placement.MovesByChoice}
	kube = coreadapter.WithoutSelectors{Client: newShortlistingClient(kube, provider), Hides: yielding.Exempts}
	return &coreadapter.KeepingPlans{Client: kube, Cluster: cluster}
}

// stallCheck fails the liveness probe when a launch or a poll has stalled. It also keeps taking the lock of core's
// cluster state, behind which all provisioning would freeze.
type stallCheck struct {
	watchdog *watchdog.Watchdog
	cluster  *state.Cluster
}

func (c stallCheck) Register(_ context.Context, m manager.Manager) error {
	if err := m.AddHealthzCheck("stall", c.watchdog.Check); err != nil {
		return fmt.Errorf("adding the liveness check: %w", err)
	}
	return loop.Add(m, "watchdog", 10*time.Second, func(context.Context) error {
		defer c.watchdog.Watch("core's cluster state", 0)()
		c.cluster.NodeClaimExists("")
		return nil
	})
}
