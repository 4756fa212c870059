package instancetype

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// served is a snapshot's types as core gets them. Core's scheduler checks every offering of every type for each pod,
// and again at each comparison as it sorts the types for each claim. So it gets few offerings, already in order.
type served struct {
	// types is in the order of Entries. The others index it, cheapest first.
	types                 []*cloudprovider.InstanceType
	withSpot, withoutSpot []int
	// coarse says which of the types are on the coarse grid. It is nil if the class has none.
	coarse []bool
}

// For returns the types that a constraints admits, cheapest first, in a slice that the caller may reorder.
func (s *Snapshot) For(w Constraints) []*cloudprovider.InstanceType {
	return s.servedTypes(w, func(int) bool { return true })
}

func (s *Snapshot) servedTypes(w Constraints, wanted func(index int) bool) []*cloudprovider.InstanceType {
	order := s.served.withoutSpot
	if w.Allows(karpv1.CapacityTypeSpot) {
		order = s.served.withSpot
	}
	types := make([]*cloudprovider.InstanceType, 0, len(order))
	for _, i := range order {
		if wanted(i) && w.Admits(s.Entries[i]) {
			types = append(types, s.served.types[i])
		}
	}
	return types
}

// byPrice orders the types as core would for a claim that can use every capacity type but the one left out.
func (s *Snapshot) byPrice(leftOut string) []int {
	prices := lo.Map(s.Types, func(t *cloudprovider.InstanceType, i int) float64 {
		least := math.Inf(1)
		for j, o := range t.Offerings {
			if o.Price < least && s.Entries[i].Locations[j].CapacityType != leftOut && o.Launchable() {
				least = o.Price
			}
		}
		return least
	})
	order := lo.Range(len(prices))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(prices[a], prices[b]) })
	return order
}

// merged gives a type one offering for all three fault domains of a pool, wherever they are alike.
func merged(e *Entry, t *cloudprovider.InstanceType) *cloudprovider.InstanceType {
	reserved := lo.CountBy(e.Locations, func(location *Location) bool { return location.Reservation != nil })
	offerings := slices.Clone(t.Offerings[:reserved])
	for i := reserved; i < len(e.Locations); i += len(FaultDomains) {
		pool := t.Offerings[i : i+len(FaultDomains)]
		if lo.EveryBy(pool, func(o *cloudprovider.Offering) bool { return o.Available == pool[0].Available }) {
			pool = cloudprovider.Offerings{{Requirements: e.Locations[i].wholePool, Price: pool[0].Price, Available: pool[0].Available}}
		}
		offerings = append(offerings, pool...)
	}
	return e.instanceType(offerings)
}
