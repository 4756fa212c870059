package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/offering"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
)

// Detour is a pool that the claim could have used had it been available.
type Detour struct {
	Shape, Zone, CapacityType string
	Price                     float64
	unavailable.Obstacle
}

// Detours lists the unavailable pools that would have cost no more than price, cheapest first.
func (p *Plan) Detours(price float64) []Detour {
	snapshot := p.snapshot()
	zones := p.requirements.Get(corev1.LabelTopologyZone)
	var detours []Detour
	seen := map[unavailable.Key]bool{}
	for _, f := range p.fits {
		entry := snapshot.Entries[f.index]
		for j, slot := range entry.Slots {
			cost := f.overlaid.Offerings[j].Price
			if f.withheld && slot.Reservation == nil || snapshot.Types[f.index].Offerings[j].Available || cost > price || seen[slot.Key] {
				continue
			}
			// Core has already taken from the claim any capacity type that was unavailable, so ask the NodePool.
			if o, _ := snapshot.Obstacle(entry, slot); o.Cause != offering.NoImage && zones.Has(slot.Zone.Name) && p.pool.Allows(slot.CapacityType) {
				seen[slot.Key] = true
				detours = append(detours, Detour{entry.Machine.Shape.Name, slot.Zone.Name, slot.CapacityType, cost, o})
			}
		}
	}
	slices.SortStableFunc(detours, func(a, b Detour) int { return cmp.Compare(a.Price, b.Price) })
	return detours
}

// OverShare reports whether the last choice passed over spot that was available, to keep to the NodePool's shares.
func (p *Plan) OverShare() bool { return p.overShare }

// WithheldHardware reports whether the last choice passed over GPU or bare metal types that were available, because
// the claim neither needs nor asks for them.
func (p *Plan) WithheldHardware() bool { return p.withheld }

// MissedSpot returns the price that an on-demand placement would have had as spot, if the NodePool allows spot and
// none was available.
func (p *Plan) MissedSpot(chosen Placement) (float64, bool) {
	if chosen.Slot.CapacityType != karpv1.CapacityTypeOnDemand || p.overShare || !p.pool.Allows(karpv1.CapacityTypeSpot) {
		return 0, false
	}
	missed := slices.ContainsFunc(chosen.Entry.Slots, func(slot *offering.Slot) bool {
		_, blocked := chosen.Snapshot.Obstacle(chosen.Entry, slot)
		return blocked && slot.CapacityType == karpv1.CapacityTypeSpot && slot.Zone == chosen.Slot.Zone
	})
	return chosen.Snapshot.Prices.Billed(chosen.Entry.Machine, karpv1.CapacityTypeSpot), missed
}
