package placement

import (
	"context"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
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

type voluntaryMoveKey struct{}

// ForVoluntaryMove marks the context in which one of the provider's own disruption methods plans to replace working nodes.
func ForVoluntaryMove(ctx context.Context) context.Context {
	return context.WithValue(ctx, voluntaryMoveKey{}, true)
}

// MovesByChoice reports whether the context is that of consolidation, or of another move of nodes that could stay.
func MovesByChoice(ctx context.Context) bool {
	return consolidating(ctx) || ctx.Value(voluntaryMoveKey{}) != nil
}

// withinLimits returns the types with each offering unavailable that would exceed a service limit. It is for
// consolidation and other voluntary moves, which would otherwise move a node to the very shape that its launch was steered away from, and be
// refused. Provisioning sees them all, since a reading is only advice.
func (c *Chooser) withinLimits(pool *karpv1.NodePool, snapshot *instancetype.Snapshot, offered []*cloudprovider.InstanceType) []*cloudprovider.InstanceType {
	type typeInZone struct{ name, zone string }
	exceeding := sets.New[typeInZone]()
	for _, t := range offered {
		machine, launchable := snapshot.Class.MachineNamed(t.Name)
		for _, zone := range lo.Ternary(launchable, snapshot.Class.Cluster.Zones, nil) {
			if _, exceeded := c.limits.Exceeded(snapshot.Class.CompartmentID, zone.Name, machine); exceeded {
				exceeding.Insert(typeInZone{t.Name, zone.Name})
			}
		}
	}
	if len(exceeding) == 0 {
		return offered
	}
	return withPlaceholder(pool, instancetype.Without(offered, func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
		return exceeding.Has(typeInZone{t.Name, o.Zone()}) && o.CapacityType() != karpv1.CapacityTypeReserved
	}))
}
