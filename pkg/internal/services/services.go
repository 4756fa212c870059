// Package services builds the long-lived objects that the CloudProvider and the controllers share.
package services

import (
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/offering"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/watchdog"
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

// Services is the provider's state.
type Services struct {
	Kubernetes
	settings.Settings

	Cloud       *oci.Client
	Source      *cluster.Source
	Resolver    *resolve.Resolver
	Classes     *resolve.Store
	Unavailable *unavailable.Cache
	Offerings   *offering.Builder
	Chooser     *placement.Chooser
	Launcher    *launch.Launcher
	Marker      *launch.Marker
	Joins       *launch.Joins
	Inventory   *instance.Inventory
	Reclaimer   instance.Reclaimer
	Adopter     adoption.Adopter
	Watchdog    *watchdog.Watchdog
}

// New makes no call to OCI or to Kubernetes.
func New(config settings.Settings, cloud *oci.Client, k Kubernetes) *Services {
	t := config.Timing
	// Half the shortest interval, so that no NodeClass is refreshed from the answers of its own last refresh.
	keep := min(t.RecheckInterval, t.RefreshInterval) / 2
	source := cluster.NewSource(config.Cluster, cloud, k.Clientset, k.Config, k.Clock, keep)
	s := &Services{
		Kubernetes: k, Settings: config, Cloud: cloud, Source: source,
		Resolver:    resolve.NewResolver(cloud, source, k.Clock, keep),
		Classes:     resolve.NewStore(t.RequestTimeout),
		Unavailable: unavailable.NewCache(k.Clock, t),
		Watchdog:    watchdog.New(k.Clock, t.StallTimeout),
	}
	s.Offerings = offering.NewBuilder(s.Unavailable, k.OverlaysOn)
	s.Chooser = placement.NewChooser(k.Kube, s.Offerings, k.Overlays)
	s.Launcher = launch.NewLauncher(cloud, launch.NewJournal(k.Kube), s.Unavailable, k.Clock, t)
	s.Marker, s.Joins = launch.NewMarker(s.Unavailable), launch.NewJoins(s.Unavailable)
	s.Inventory = instance.NewInventory(cloud, k.Kube, source, s.Classes, k.Clock, t)
	s.Reclaimer = instance.Reclaimer{Kube: k.Kube, Live: k.Live, Cache: s.Unavailable, Recorder: k.Recorder, Clock: k.Clock}
	s.Adopter = adoption.Adopter{Kube: k.Kube, Live: k.Live, Inventory: s.Inventory, Recorder: k.Recorder, Clock: k.Clock}
	return s
}
