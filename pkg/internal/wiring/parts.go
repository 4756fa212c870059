// Package wiring builds the provider's parts, and hands each what it uses. Only package wiring and test fixtures
// import it.
package wiring

import (
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/servicelimits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/hookcall"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/watchdog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Kubernetes is what core's operator supplies.
type Kubernetes struct {
	// Kube reads from the informers' cache, and Live from the API server.
	Kube      client.Client
	Live      client.Reader
	Clientset kubernetes.Interface
	Config    *rest.Config
	Recorder  events.Recorder
	Overlays  placement.Overlays
	// OverlaysOn is the NodeOverlay feature gate.
	OverlaysOn bool
	Clock      clock.Clock
}

// Parts are the long-lived objects of one provider.
type Parts struct {
	Kubernetes
	settings.Settings

	Cloud         *oci.Client
	Source        *cluster.Source
	Resolver      *resolve.Resolver
	Classes       *resolve.Store
	Unavailable   *unavailable.Cache
	ServiceLimits *servicelimits.Tracker
	Offerings     *instancetype.Builder
	Chooser       *placement.Chooser
	Launcher      *launch.Launcher
	Joins         *launch.Joins
	Inventory     *instance.Inventory
	Reclaimer     instance.Reclaimer
	Adopter       adoption.Adopter
	Standby       *standby.Keeper
	Watchdog      *watchdog.Watchdog
	Provider      *cloudprovider.CloudProvider
}

// New makes no call to OCI or to Kubernetes.
func New(config settings.Settings, custom hooks.Hooks, cloud *oci.Client, k Kubernetes) *Parts {
	t := config.Timing
	// Half the shortest interval, so that no NodeClass is refreshed from the answers of its own last refresh.
	keep := min(t.RecheckInterval, t.RefreshInterval) / 2
	source := cluster.NewSource(config.Cluster, cloud, k.Clientset, k.Config, k.Clock, keep)
	p := &Parts{
		Kubernetes: k, Settings: config, Cloud: cloud, Source: source,
		Resolver:      resolve.NewResolver(cloud, source, k.Clock, keep),
		Classes:       resolve.NewStore(t.RequestTimeout),
		Unavailable:   unavailable.NewCache(k.Clock, t),
		ServiceLimits: &servicelimits.Tracker{},
		Watchdog:      watchdog.New(k.Clock, t.StallTimeout),
	}
	p.Offerings = instancetype.NewBuilder(p.Unavailable, k.OverlaysOn)
	p.Offerings.SetPrices(p.Offerings.Prices().Adjusted(hookcall.Price(custom.Price)))
	p.Chooser = placement.NewChooser(k.Kube, p.Offerings, k.Overlays, p.ServiceLimits)
	p.Launcher = launch.NewLauncher(cloud, launch.NewJournal(k.Kube), p.Unavailable, k.Clock, t)
	p.Joins = launch.NewJoins(p.Unavailable)
	p.Inventory = instance.NewInventory(cloud, k.Kube, source, p.Classes, k.Clock, t)
	p.Reclaimer = instance.Reclaimer{Kube: k.Kube, Live: k.Live, Cache: p.Unavailable, Recorder: k.Recorder, Clock: k.Clock}
	p.Adopter = adoption.Adopter{Kube: k.Kube, Live: k.Live, Inventory: p.Inventory, Recorder: k.Recorder, Clock: k.Clock}
	p.Standby = &standby.Keeper{
		Kube: k.Kube, Live: k.Live, Recorder: k.Recorder, Clock: k.Clock, Timing: t, Cloud: cloud, Inventory: p.Inventory, Unavailable: p.Unavailable,
	}
	p.Provider = cloudprovider.New(config, custom, p.Classes, p.Unavailable, p.Chooser, p.Launcher, p.Adopter, p.Standby, p.Watchdog)
	return p
}
