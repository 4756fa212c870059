// Package operator assembles a Karpenter controller for Oracle Cloud Infrastructure.
//
// The stock binary is Run. A distribution of your own calls New, and passes Start its own decoration of the
// CloudProvider and its own controllers. Either way the settings come from flags and environment variables, as core's
// do, so the provider's Helm chart deploys your binary too.
package operator

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	cloudmetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/assembly"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/periodic"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/guard"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Operator is a Karpenter controller that has not started yet.
type Operator struct {
	// Core gives the manager, client, clock and event recorder. Start the Operator, not Core.
	Core *coreoperator.Operator
	// CloudProvider is the provider without decoration.
	CloudProvider *cloudprovider.CloudProvider

	parts *assembly.Parts
}

// Run runs the stock controller until it gets SIGINT or SIGTERM.
func Run() error {
	ctx, op, err := New()
	if err != nil {
		return err
	}
	return op.Start(ctx, op.CloudProvider)
}

// New reads the settings from os.Args and the environment, and connects to Kubernetes. The context carries core's
// options. It can be called once in a process. To add flags of your own, append to core's options.Injectables first.
func New() (context.Context, *Operator, error) {
	config, err := readSettings(os.Args[1:])
	if err != nil {
		return nil, nil, err
	}
	cloud, err := oci.New(config.OCI, config.Timing.RequestTimeout)
	if err != nil {
		return nil, nil, err
	}
	ctx, core := coreoperator.NewOperator()
	if err := dropManagedFields(ctx, core.GetCache()); err != nil {
		return nil, nil, err
	}
	s := assembly.New(config, cloud, assembly.Kubernetes{
		Kube: core.GetClient(), Live: core.GetAPIReader(), Clientset: core.KubernetesInterface, Config: core.GetConfig(),
		Recorder: core.EventRecorder, Clock: core.Clock,
		Overlays: core.InstanceTypeStore, OverlaysOn: options.FromContext(ctx).FeatureGates.NodeOverlay,
	})
	return ctx, &Operator{Core: core, CloudProvider: s.Provider, parts: s}, nil
}

// Start runs core's controllers, the provider's and any extra ones, until ctx ends or the process gets SIGINT or
// SIGTERM. The provider is o.CloudProvider, or something that wraps it.
func (o *Operator) Start(ctx context.Context, provider corecloudprovider.CloudProvider, extra ...controller.Controller) error {
	// Core installs no signal handler, and without one the lease would not be released for the other replica.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()

	core, s := o.Core, o.parts
	measured := cloudmetrics.Decorate(guard.Decorate(provider, s.Unavailable, s.Clock, s.Timing))
	overlaid := overlay.Decorate(measured, core.GetClient(), core.InstanceTypeStore)
	matcher, err := health.NewRepairPolicyMatcher(ctx, overlaid)
	if err != nil {
		return err
	}
	cluster := state.NewCluster(core.Clock, core.GetClient(), overlaid, state.WithRepairPolicyMatcher(matcher))
	all, err := withDrainGroups(ctx,
		disruptionDeps{Operator: core, Provider: overlaid, Cluster: cluster, OCI: s.Cloud, Compartments: s.Inventory.Compartments, Timing: s.Timing},
		controllers.NewControllers(ctx, core.Manager, core.Clock, core.GetClient(), core.EventRecorder, overlaid, measured, cluster, core.InstanceTypeStore, core.PredictionStore),
	)
	if err != nil {
		return err
	}
	all = append(all, s.Controllers(cluster)...)
	for _, c := range append(all, extra...) {
		if err := c.Register(ctx, core.Manager); err != nil {
			return fmt.Errorf("registering %T: %w", c, err)
		}
	}
	if err := o.watchForStalls(core.Manager, cluster); err != nil {
		return fmt.Errorf("adding the liveness check: %w", err)
	}
	return core.Manager.Start(ctx)
}

// watchForStalls also keeps taking the lock of core's cluster state, behind which all provisioning would freeze.
func (o *Operator) watchForStalls(m manager.Manager, cluster *state.Cluster) error {
	watchdog := o.parts.Watchdog
	if err := m.AddHealthzCheck("stall", watchdog.Check); err != nil {
		return err
	}
	return periodic.Add(m, "watchdog", 10*time.Second, func(context.Context) error {
		defer watchdog.Watch("core's cluster state", 0)()
		cluster.NodeClaimExists("")
		return nil
	})
}
