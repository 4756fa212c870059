package placement

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// SkippedPool is a pool that the claim could have used had it been available.
type SkippedPool struct {
	Shape, Zone, CapacityType string
	Price                     float64
	unavailable.Obstacle
}

// SkippedPools lists the unavailable pools that the claim could have used, cheapest first.
func (p *Plan) SkippedPools() []SkippedPool {
	return p.skippedPools(func(string, string, float64) bool { return true })
}

// SkippedFor lists the pools that would have been tried ahead of the placement, had they been available and within their
// service limits: the ones that cost no more, unless the NodeClass's order of shapes says otherwise.
func (p *Plan) SkippedFor(chosen Placement) []SkippedPool {
	return append(p.skippedPools(chosen.comesAfter), lo.Filter(p.overLimit, func(s SkippedPool, _ int) bool {
		return !chosen.overLimit && chosen.comesAfter(s.Shape, s.CapacityType, s.Price)
	})...)
}

// comesAfter reports whether an offering would be tried no later than the placement, were both available.
func (p Placement) comesAfter(shape, capacityType string, price float64) bool {
	order, own := p.Snapshot.Class.ShapeOrder(), p.Entry.Machine.Shape.Name
	byOrder := cmp.Or(compareCapacityTypes(capacityType, p.Location.CapacityType), cmp.Compare(order.Rank(shape), order.Rank(own)))
	if byOrder != 0 && (order.Lists(shape) || order.Lists(own)) {
		return byOrder < 0
	}
	return price <= p.Price
}

func (p *Plan) skippedPools(wanted func(shape, capacityType string, price float64) bool) []SkippedPool {
	snapshot := p.snapshot()
	zones := p.requirements.Get(corev1.LabelTopologyZone)
	var skipped []SkippedPool
	seen := map[unavailable.Key]bool{}
	for _, f := range p.fits {
		entry := snapshot.Entries[f.index]
		for j, location := range entry.Locations {
			cost := f.overlaid.Offerings[j].Price
			if f.withheld && location.Reservation == nil || snapshot.Types[f.index].Offerings[j].Available || seen[location.Key] ||
				!wanted(entry.Machine.Shape.Name, location.CapacityType, cost) {
				continue
			}
			// Core has already taken from the claim any capacity type that was unavailable, so ask the NodePool.
			if o, _ := snapshot.Obstacle(entry, location); o.Cause != instancetype.NoImage && zones.Has(location.Zone.Name) && p.pool.Allows(location.CapacityType) {
				seen[location.Key] = true
				skipped = append(skipped, SkippedPool{entry.Machine.Shape.Name, location.Zone.Name, location.CapacityType, cost, o})
			}
		}
	}
	slices.SortStableFunc(skipped, func(a, b SkippedPool) int { return cmp.Compare(a.Price, b.Price) })
	return skipped
}

// OverShare reports whether the last choice passed over spot that was available, to keep to the NodePool's shares.
func (p *Plan) OverShare() bool { return p.overShare }

// WithheldHardware reports whether the last choice passed over GPU or bare metal types that were available, because
// the claim neither needs nor asks for them.
func (p *Plan) WithheldHardware() bool { return p.withheld }

// MissedSpot returns the price that an on-demand placement would have had as spot, if the NodePool allows spot and
// none was available.
func (p *Plan) MissedSpot(chosen Placement) (float64, bool) {
	if chosen.Location.CapacityType != karpv1.CapacityTypeOnDemand || p.overShare || !p.pool.Allows(karpv1.CapacityTypeSpot) {
		return 0, false
	}
	missed := slices.ContainsFunc(chosen.Entry.Locations, func(location *instancetype.Location) bool {
		_, blocked := chosen.Snapshot.Obstacle(chosen.Entry, location)
		return blocked && location.CapacityType == karpv1.CapacityTypeSpot && location.Zone == chosen.Location.Zone
	})
	return chosen.Snapshot.Prices.Billed(chosen.Entry.Machine, karpv1.CapacityTypeSpot), missed
}
