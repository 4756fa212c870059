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

// A stopped instance that is too small for a claim is worth starting only if it holds leastShare of it, and if the claim has
// at least fewestPods, so that some of them are likely to fit.
const leastShare, fewestPods = 1.0 / 3, 6

// almostAll is the share of an instance that holds a claim's requests, but perhaps not its volumes or a DaemonSet that core missed.
const almostAll = 0.99

// Startable returns the placement of a stopped instance, if the claim could have that instance and OCI may have a host for it.
func (p *Plan) Startable(r Record) (Placement, bool) {
	stopped, share := p.ShareOn(r)
	return stopped, share == 1
}

// ShareOn is like Startable, and returns how much of the claim the instance has room for, from 0 to 1. Only a claim with
// exact fit can have a part, since no other is known to accept sizes that it does not list.
func (p *Plan) ShareOn(r Record) (Placement, float64) {
	stopped, offered := p.Recall(r)
	if !offered {
		return Placement{}, 0
	}
	snapshot := p.snapshot()
	// A stopped instance has its addresses, and its share of the limits.
	obstacle, blocked := stopped.Snapshot.Obstacle(stopped.Entry, stopped.Location)
	if blocked && !obstacle.Cause.IsLimit() && obstacle.Cause != unavailable.SubnetFull && obstacle.Cause != unavailable.PodSubnetFull ||
		!p.allows(stopped.Location) || !p.requirements.Get(v1alpha1.LabelFaultDomain).Has(r.FaultDomain) ||
		!p.decoratorOffers(p.decoratedType(snapshot, stopped.Entry), stopped.Location) {
		return Placement{}, 0
	}
	admitted, largeEnough := p.admitsSize(snapshot, stopped.Entry)
	room := stopped.Type.Allocatable()
	if admitted && largeEnough && resources.Fits(p.requests, room) {
		return stopped, 1
	}
	share := almostAll
	for name, needed := range p.requests {
		share = min(share, lo.Ternary(needed.IsZero(), 1, new(room[name]).AsApproximateFloat64()/needed.AsApproximateFloat64()))
	}
	return stopped, lo.Ternary(admitted && share >= leastShare && p.exact != nil && p.exact.Pods() >= fewestPods, share, 0)
}

// admitsSize reports whether the claim lists the size or, with exact fit, a larger one. That bound matters to
// consolidation, whose claims list only what is cheaper than the nodes that they replace. It also reports whether
// the size is at least one of those that the claim could be launched in.
func (p *Plan) admitsSize(snapshot *instancetype.Snapshot, e *instancetype.Entry) (admitted, largeEnough bool) {
	for _, f := range p.fits {
		other := snapshot.Entries[f.index]
		if f.withheld {
			continue
		}
		if other.Name == e.Name {
			return true, true
		}
		admitted, largeEnough = admitted || other.Machine.Contains(e.Machine), largeEnough || e.Machine.Contains(other.Machine)
	}
	return admitted && p.exact != nil && p.exact.Allows(e.Machine), largeEnough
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
