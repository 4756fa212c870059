// Package operator assembles a Karpenter controller for Oracle Cloud Infrastructure.
//
// A distribution that makes core's operator itself calls Attach, and registers the Operator's Controllers with it.
// The stock binary is Run, and New and Start are its two halves. The provider's Helm chart deploys any of them.
package operator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/awslabs/operatorpkg/controller"
	corev1 "k8s.io/api/core/v1"
	corecloudprovider "sigs.k8s.io/karpenter/pkg/cloudprovider"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/wiring"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Options is all that the provider is made from.
type Options struct {
	// Settings should start as settings.Defaults. Its ReadEnv method adds those that the chart sets.
	Settings settings.Settings
	// Credentials, if set, sign every call to OCI in place of those that Settings.OCI.Auth names. Their type is the
	// OCI SDK's common.ConfigurationProvider. An error or a panic in them fails that call, as a lost connection would.
	Credentials oci.Credentials
	Hooks       hooks.Hooks
}

// Operator is a Karpenter controller that has not started yet.
type Operator struct {
	// Core gives the manager, client, clock and event recorder.
	Core *coreoperator.Operator
	// CloudProvider is the provider without decoration.
	CloudProvider *cloudprovider.CloudProvider

	parts *wiring.Parts
}

// Attach makes the provider for a core operator that has not started. The context is the one that came with that
// operator. Attach reads no flag and no setting from the environment.
func Attach(ctx context.Context, core *coreoperator.Operator, o Options) (*Operator, error) {
	if build, known := debug.ReadBuildInfo(); known && !o.Settings.AcceptUntestedKarpenter {
		if err := coreadapter.CheckVersion(build); err != nil {
			return nil, err
		}
	}
	cloud, err := o.connect()
	if err != nil {
		return nil, err
	}
	if err := coreadapter.DropManagedFields(ctx, core.GetCache()); err != nil {
		return nil, err
	}
	if err := errors.Join(
		core.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, exactfit.SelectsSizeIndex, exactfit.IndexSelectsSize),
		core.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, drain.ReleasedIndex, drain.IndexReleased),
	); err != nil {
		return nil, fmt.Errorf("indexing pods: %w", err)
	}
	parts := wiring.New(o.Settings, o.Hooks, cloud, wiring.Kubernetes{
		Kube: core.GetClient(), Live: core.GetAPIReader(), Clientset: core.KubernetesInterface, Config: core.GetConfig(),
		Recorder: core.EventRecorder, Clock: core.Clock,
		Overlays: core.InstanceTypeStore, OverlaysOn: options.FromContext(ctx).FeatureGates.NodeOverlay,
	})
	return &Operator{Core: core, CloudProvider: parts.Provider, parts: parts}, nil
}

func (o Options) connect() (*oci.Client, error) {
	config := o.Settings
	if o.Credentials != nil {
		config.OCI.Auth = "the distribution's own credentials"
	}
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if o.Credentials != nil {
		return oci.NewWithCredentials(o.Credentials, config.OCI, config.Timing.RequestTimeout)
	}
	return oci.New(config.OCI, config.Timing.RequestTimeout)
}

// Controllers returns core's controllers and the provider's, for Core.WithControllers. Use them in place of core's
// NewControllers, since the provider changes how core disrupts nodes. The provider is o.CloudProvider, or something
// that wraps it; core's decorators for metrics and NodeOverlays are added here. Call it once.
func (o *Operator) Controllers(ctx context.Context, provider corecloudprovider.CloudProvider) ([]controller.Controller, error) {
	return o.parts.Controllers(ctx, o.Core, provider)
}

// Run runs the stock controller until it gets SIGINT or SIGTERM.
func Run() error {
	ctx, op, err := New()
	if err != nil {
		return err
	}
	return op.Start(ctx, op.CloudProvider)
}

// New reads the settings from os.Args and the environment, makes core's operator and attaches the provider. The context
// carries core's options. It can be called once in a process. To add flags of your own, append to core's
// options.Injectables first.
func New() (context.Context, *Operator, error) {
	config, err := readSettings(os.Args[1:])
	if err != nil {
		return nil, nil, err
	}
	ctx, core := coreoperator.NewOperator()
	op, err := Attach(ctx, core, Options{Settings: config})
	return ctx, op, err
}

// Start runs the Operator's Controllers and any extra ones, until ctx ends or the process gets SIGINT or SIGTERM.
// The provider is o.CloudProvider, or something that wraps it.
func (o *Operator) Start(ctx context.Context, provider corecloudprovider.CloudProvider, extra ...controller.Controller) error {
	// Core installs no signal handler, and without one the lease would not be released for the other replica.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	all, err := o.Controllers(ctx, provider)
	if err != nil {
		return err
	}
	for _, c := range append(all, extra...) {
		if err := c.Register(ctx, o.Core.Manager); err != nil {
			return fmt.Errorf("setting up the controllers: %w", err)
		}
	}
	return o.Core.Manager.Start(ctx)
}
