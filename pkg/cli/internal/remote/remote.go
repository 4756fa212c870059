// Package remote gives the CLI the controller's view from outside the cluster: the installed settings, and the
// controller's own lookups under the caller's credentials.
package remote

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Options is what the user gave.
type Options struct {
	// Namespace narrows the search for the controller's Deployment.
	Namespace string
	// Overrides holds settings by the name of their variable. They win over the Deployment's.
	Overrides   map[string]string
	Credentials Credentials
}

// Installation is a cluster, and the provider's settings for it.
type Installation struct {
	Kube      client.Client
	Clientset kubernetes.Interface
	Config    *rest.Config
	Settings  settings.Settings
	// Deployment is nil if the chart is not installed, or if DeploymentErr says why it could not be looked for.
	Deployment    *appsv1.Deployment
	DeploymentErr error
	// Env is the controller's environment, as far as the Deployment spells it out.
	Env map[string]string
	// Unresolved names the settings that the Deployment takes from a Secret or a ConfigMap.
	Unresolved []string

	credentials Credentials
	settingsErr error
}

// Find connects to Kubernetes and reads the settings.
func Find(ctx context.Context, config *rest.Config, o Options) (*Installation, error) {
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	if _, err := clientset.Discovery().ServerVersion(); err != nil {
		return nil, fmt.Errorf("the cluster does not answer, so check --kubeconfig and --context: %w", err)
	}
	kube, err := client.New(config, client.Options{})
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	if len(config.CAData) == 0 && config.CAFile == "" {
		// The controller always has a CA. Nothing is launched from here, so any will do.
		config = rest.CopyConfig(config)
		config.CAData = []byte("unused")
	}
	in := &Installation{
		Kube: kube, Clientset: clientset, Config: config,
		Settings: settings.Defaults(), Env: map[string]string{}, credentials: o.Credentials,
	}
	var found appsv1.DeploymentList
	in.DeploymentErr = kube.List(ctx, &found, client.InNamespace(o.Namespace), client.MatchingLabels{"app.kubernetes.io/name": "karpenter-oci"})
	if len(found.Items) > 1 {
		namespaces := lo.Map(found.Items, func(d appsv1.Deployment, _ int) string { return d.Namespace })
		return nil, fmt.Errorf("the chart is installed in %s: choose one with --namespace, which for why is --controller-namespace", strings.Join(namespaces, " and "))
	}
	if len(found.Items) == 1 {
		in.Deployment = &found.Items[0]
		in.read(in.Deployment.Spec.Template.Spec.Containers)
	}
	in.settingsErr = errors.Join(in.settingsErr, in.Settings.ReadEnv(func(name string) string { return o.Overrides[name] }))
	in.Unresolved = lo.Without(in.Unresolved, lo.Keys(o.Overrides)...)
	return in, nil
}

func controllerOf(containers []corev1.Container) corev1.Container {
	return lo.FindOrElse(containers, containers[0], func(c corev1.Container) bool { return c.Name == "controller" })
}

// Image returns the installed controller's image. There must be a Deployment.
func (in *Installation) Image() string {
	return controllerOf(in.Deployment.Spec.Template.Spec.Containers).Image
}

// MemoryLimitMiB returns the controller's memory limit, or the chart's default if no controller was found. A
// controller without a limit may use all of its node's memory, which is not known here and so counts as boundless.
func (in *Installation) MemoryLimitMiB() int64 {
	if in.Deployment == nil {
		return catalog.DefaultMemoryMiB
	}
	limits := controllerOf(in.Deployment.Spec.Template.Spec.Containers).Resources.Limits
	return cmp.Or(limits.Memory().Value()>>20, math.MaxInt32)
}

func (in *Installation) read(containers []corev1.Container) {
	container := controllerOf(containers)
	known := lo.KeyBy(in.Settings.Declared(), settings.Setting.Env)
	for _, v := range container.Env {
		in.Env[v.Name] = strings.ReplaceAll(v.Value, "$$", "$")
		if _, isSetting := known[v.Name]; isSetting && v.ValueFrom != nil {
			in.Unresolved = append(in.Unresolved, v.Name)
		}
	}
	in.settingsErr = in.Settings.ReadEnv(func(name string) string { return in.Env[name] })

	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	in.Settings.AddFlags(flags)
	// Core's flags are not declared here, so the provider's are picked out one by one.
	for i, arg := range container.Args {
		name, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if !joined && i+1 < len(container.Args) {
			value = container.Args[i+1]
		}
		if strings.HasPrefix(arg, "-") && flags.Lookup(name) != nil {
			in.settingsErr = errors.Join(in.settingsErr, flags.Set(name, value))
		}
	}
}

// ErrSettings marks an error of Connect that is in the settings, and not in the credentials.
var ErrSettings = errors.New("the settings are incomplete or wrong")

// Lookups read from OCI what the controller would.
type Lookups struct {
	settings.Settings
	Kube      client.Reader
	Cloud     *oci.Client
	Source    *cluster.Source
	Resolver  *resolve.Resolver
	Offerings *instancetype.Builder
}

// Connect gives the controller's lookups under the caller's credentials. It checks the settings, and makes no call
// to OCI's services.
func (in *Installation) Connect() (*Lookups, error) {
	config := in.Settings
	var err error
	if config.OCI.Auth, err = in.credentials.mode(); err != nil {
		return nil, err
	}
	config.OCI.ConfigFile, config.OCI.Profile = in.credentials.ConfigFile, in.credentials.Profile
	config.OCI.Region = cmp.Or(config.OCI.Region, in.credentials.Region)
	cloud, err := oci.New(config.OCI, config.Timing.RequestTimeout)
	if errors.Is(err, oci.ErrUnknownRegion) {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	if err != nil {
		return nil, err
	}
	config.OCI.Region = cmp.Or(config.OCI.Region, cloud.RegionLabel())
	if err := errors.Join(in.settingsErr, config.Validate()); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	// One answer from OCI serves a whole command.
	const keep = time.Minute
	now := clock.RealClock{}
	source := cluster.NewSource(config.Cluster, cloud, in.Clientset, in.Config, now, keep)
	return &Lookups{
		Settings: config, Kube: in.Kube, Cloud: cloud, Source: source, Resolver: resolve.NewResolver(cloud, source, now, keep),
		Offerings: instancetype.NewBuilder(unavailable.NewCache(now, config.Timing), false),
	}, nil
}
