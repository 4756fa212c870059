package wiring

import (
	"github.com/awslabs/operatorpkg/controller"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/garbagecollection"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/gauges"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/limits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/liveness"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/maxprice"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/node"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/nodeclass"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/nodepool"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/preemption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/prices"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/volumes"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
)

// ownControllers returns the controllers that keep the provider's view of OCI current, and act on it.
func (p *Parts) ownControllers(cluster *state.Cluster) []controller.Controller {
	p.Chooser.UseDaemonPods(cluster)
	p.Chooser.UseSiblings(coreadapter.Siblings{Kube: p.Kube, Cluster: cluster}.Hosts)
	p.Chooser.UseUsage(cluster)
	return []controller.Controller{
		p.NewNodeClassController(), p.NewLivenessController(), p.NewNodeController(cluster.PodNodeClaimMapping), p.NewPriceController(),
		&nodepool.Controller{Kube: p.Kube, Recorder: p.Recorder}, p.NewMaxPriceController(), p.NewLimitsController(), p.NewVolumesController(),
		&preemption.Controller{
			Kube: p.Kube, Clock: p.Clock, Timing: p.Timing, Cloud: p.Cloud, Reclaimer: p.Reclaimer,
			StreamID: p.StreamID, ClusterID: p.Cluster.ID,
		},
		&gauges.Controller{Kube: p.Kube, Timing: p.Timing},
	}
}

// NewNodeClassController returns the controller that looks up what each OCINodeClass refers to.
func (p *Parts) NewNodeClassController() *nodeclass.Controller {
	return nodeclass.NewController(nodeclass.Dependencies{
		Kube: p.Kube, Recorder: p.Recorder, Clock: p.Clock, Timing: p.Timing, Classes: p.Classes,
		Resolver: p.Resolver, Unavailable: p.Unavailable, Offerings: p.Offerings, Joins: p.Joins, Inventory: p.Inventory, Denials: p.Cloud.Denials,
	})
}

// NewLivenessController returns the controller that follows the instances, and collects those that have no claim.
func (p *Parts) NewLivenessController() *liveness.Controller {
	return &liveness.Controller{
		Kube: p.Kube, Live: p.Live, Recorder: p.Recorder, Clock: p.Clock, Timing: p.Timing,
		Cloud: p.Cloud, Classes: p.Classes, Unavailable: p.Unavailable, Joins: p.Joins,
		Inventory: p.Inventory, Reclaimer: p.Reclaimer, Watchdog: p.Watchdog,
		Collector: &garbagecollection.Collector{
			Kube: p.Kube, Live: p.Live, Recorder: p.Recorder, Clock: p.Clock, Timing: p.Timing, Inventory: p.Inventory, Adopter: p.Adopter,
		},
	}
}

// NewNodeController returns the controller that prepares each new Node. claimOf is that of [node.PlannedPods].
func (p *Parts) NewNodeController(claimOf func(pod types.NamespacedName) string) *node.Controller {
	return &node.Controller{Kube: p.Kube, Clock: p.Clock, Offerings: p.Offerings, Planned: node.PlannedPods{Kube: p.Kube, Clock: p.Clock, ClaimOf: claimOf}}
}

// NewPriceController returns the controller that refreshes prices.
func (p *Parts) NewPriceController() *prices.Controller {
	return &prices.Controller{Clock: p.Clock, Timing: p.Timing, Offerings: p.Offerings, PriceListURL: p.PriceListURL}
}

// NewMaxPriceController returns the controller that tells pods when maxHourlyPrice leaves them pending.
func (p *Parts) NewMaxPriceController() *maxprice.Controller {
	return &maxprice.Controller{Kube: p.Kube, Recorder: p.Recorder, Classes: p.Classes, Chooser: p.Chooser}
}

// NewLimitsController returns the controller that reads service limits and quotas.
func (p *Parts) NewLimitsController() *limits.Controller {
	return &limits.Controller{
		Kube: p.Kube, Clock: p.Clock, Timing: p.Timing, Cloud: p.Cloud, Classes: p.Classes, Offerings: p.Offerings, ServiceLimits: p.ServiceLimits,
	}
}

// NewVolumesController returns the controller that deletes the block volumes of ended instances.
func (p *Parts) NewVolumesController() *volumes.Controller {
	return &volumes.Controller{Kube: p.Kube, Clock: p.Clock, Timing: p.Timing, ClusterID: p.Cluster.ID, Cloud: p.Cloud, Classes: p.Classes, Inventory: p.Inventory}
}
