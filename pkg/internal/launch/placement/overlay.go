package placement

import (
	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Overlays applies NodeOverlays. Core's decorator does so only for GetInstanceTypes, and not for Create.
type Overlays interface {
	Apply(nodePool string, t *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error)
}

// overlay leaves the type as it is if overlays are off, or have not been worked out for the NodePool.
func (c *Chooser) overlay(nodePool string, t *cloudprovider.InstanceType) *cloudprovider.InstanceType {
	if overlaid, err := c.overlays.Apply(nodePool, t); err == nil {
		return overlaid
	}
	return t
}

// overlayEntry is overlay for the type of any entry.
//
// Core works out overlays for a fixed list of names, and so for no size off the grid. If such a node kept its list price
// while the grid had a discount, consolidation would replace it with its like for ever. So its prices change in the same
// proportion as those of the next larger size on the grid.
func (c *Chooser) overlayEntry(nodePool string, snapshot *instancetype.Snapshot, e *instancetype.Entry, t *cloudprovider.InstanceType) *cloudprovider.InstanceType {
	if !e.OffGrid {
		return c.overlay(nodePool, t)
	}
	i, found := lo.First(snapshot.Containing(e.Machine))
	if !found {
		return t
	}
	listed := snapshot.Types[i]
	overlaid := c.overlay(nodePool, listed)
	if overlaid == listed {
		return t
	}
	return instancetype.WithOfferings(t, lo.Map(t.Offerings, func(o *cloudprovider.Offering, _ int) *cloudprovider.Offering {
		scaled := *o
		if before, _ := listed.OfferingPrice(o.Zone(), o.CapacityType()); before > 0 {
			after, _ := overlaid.OfferingPrice(o.Zone(), o.CapacityType())
			scaled.Price *= after / before
		}
		return &scaled
	}))
}
