package placement

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// noteShortages flags the candidates that would exceed a service limit, and keeps them for the claim's event. A
// reservation was counted against the limits when it was made.
func (p *Plan) noteShortages(candidates []Placement) {
	p.overLimit = nil
	for i, c := range candidates {
		shortage, exceeded := p.chooser.limits.Exceeded(p.class.CompartmentID, c.Location.Zone.Name, c.Entry.Machine)
		if !exceeded || c.Location.Reservation != nil {
			continue
		}
		candidates[i].overLimit = true
		p.overLimit = append(p.overLimit, SkippedPool{
			c.Entry.Machine.Shape.Name, c.Location.Zone.Name, c.Location.CapacityType, c.Price,
			unavailable.Obstacle{Reason: unavailable.Reason{Cause: unavailable.ServiceLimit, Message: shortage.String()}},
		})
	}
	// A region with one zone has a candidate for each fault domain.
	p.overLimit = lo.Uniq(p.overLimit)
}

type typeInZone struct{ name, zone string }

// exceedingLimits returns where each of the types would exceed a service limit.
func (c *Chooser) exceedingLimits(snapshot *instancetype.Snapshot, offered []*cloudprovider.InstanceType) sets.Set[typeInZone] {
	exceeding := sets.New[typeInZone]()
	for _, t := range offered {
		machine, launchable := snapshot.Class.MachineNamed(t.Name)
		for _, zone := range lo.Ternary(launchable, snapshot.Class.Cluster.Zones, nil) {
			if _, exceeded := c.limits.Exceeded(snapshot.Class.CompartmentID, zone.Name, machine); exceeded {
				exceeding.Insert(typeInZone{t.Name, zone.Name})
			}
		}
	}
	return exceeding
}
