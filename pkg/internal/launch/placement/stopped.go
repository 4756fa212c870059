package placement

import (
	"context"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Startable returns the placement of a stopped instance, if the claim could have that instance and OCI may have a host for it.
func (p *Plan) Startable(r Record) (Placement, bool) {
	stopped, offered := p.Recall(r)
	if !offered {
		return Placement{}, false
	}
	snapshot := p.snapshot()
	// A stopped instance has its addresses, and its share of the limits.
	obstacle, blocked := stopped.Snapshot.Obstacle(stopped.Entry, stopped.Location)
	if blocked && !obstacle.Cause.IsLimit() && obstacle.Cause != unavailable.SubnetFull && obstacle.Cause != unavailable.PodSubnetFull {
		return Placement{}, false
	}
	return stopped, p.allows(stopped.Location) && p.requirements.Get(v1alpha1.LabelFaultDomain).Has(r.FaultDomain) &&
		p.admitsSize(snapshot, stopped.Entry) && resources.Fits(p.requests, stopped.Type.Allocatable()) &&
		p.decoratorOffers(p.decoratedType(snapshot, stopped.Entry), stopped.Location)
}

// admitsSize reports whether the claim lists the size or, with exact fit, could be launched in a smaller and in a larger
// one. The upper bound matters to consolidation, whose claims list only what is cheaper than the nodes that they replace.
func (p *Plan) admitsSize(snapshot *instancetype.Snapshot, e *instancetype.Entry) bool {
	var smaller, larger bool
	for _, f := range p.fits {
		other := snapshot.Entries[f.index]
		if f.withheld {
			continue
		}
		if other.Name == e.Name {
			return true
		}
		smaller, larger = smaller || e.Machine.Contains(other.Machine), larger || other.Machine.Contains(e.Machine)
	}
	return smaller && larger && p.exact != nil && p.exact.Allows(e.Machine)
}

// AvoidShapesInZones has the plan try last the shape and zone of each of these spot capacity pools, whatever the capacity
// type. A Rank hook still comes first.
func (p *Plan) AvoidShapesInZones(spot []unavailable.Key) {
	hook := p.rankHook
	p.rankHook = func(ctx context.Context, offering hooks.Offering) (rank int, err error) {
		if hook != nil {
			rank, err = hook(ctx, offering)
		}
		// A hook may use the whole range of an int, which must not overflow.
		const most = 1 << 29
		avoided := slices.Contains(spot, unavailable.NewKey(offering.Shape, offering.Zone, karpv1.CapacityTypeSpot))
		return 2*lo.Clamp(rank, -most, most) + lo.Ternary(avoided, 1, 0), err
	}
}
