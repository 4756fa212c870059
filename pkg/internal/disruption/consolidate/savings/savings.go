// Package savings works out what replacing nodes with the ones that core's scheduler planned saves, and pins the
// planned NodeClaims so that whatever they launch does. It does no I/O.
package savings

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	pscheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// NodePool is what bears on a move into or out of a NodePool.
type NodePool struct {
	Shares placement.Shares
	// Fleet includes the nodes that would go.
	Fleet placement.Fleet
	// TolerancePercent is how much more than the cheapest spot a launch may pay in order to spread.
	TolerancePercent int
}

// Old is a node that would go.
type Old struct {
	*karpv1.NodeClaim
	Price float64
}

// Move is the replacement of some nodes.
type Move struct {
	Old []Old
	New []*pscheduling.NodeClaim
	// AnyPrice is set for a move that is not made to save money.
	AnyPrice bool
	// NodePools has, by name, those of all these claims.
	NodePools map[string]NodePool
	// ShapeRanks are those of the old nodes whose NodeClass has an order of shapes.
	ShapeRanks placement.ShapeRanks
	// Pick chooses a new claim's capacity pool. It is given those that a launch might take, the best first.
	Pick func(*pscheduling.NodeClaim, []unavailable.Key) unavailable.Key
}

// Outcome is what a Move does to the hourly bill.
type Outcome struct {
	// NetSaving leaves out what a spot launch pays, within the tolerance, to be in an emptier capacity pool.
	Saving, NetSaving float64
	BuysSpot          bool
}

// offer is one offering of one type.
type offer struct {
	instanceType *cloudprovider.InstanceType
	*cloudprovider.Offering
}

func (o offer) pool() unavailable.Key { return placement.PoolOfOffering(o.instanceType, o.Offering) }
func (o offer) vcpus() int            { return placement.VCPUsOf(o.instanceType) }

func cheapest(offers []offer) offer {
	return lo.MinBy(offers, func(a, b offer) bool { return a.Price < b.Price })
}

// Pin reports whether the move keeps to the shares and, unless it is at any price, saves money. If so, it has tied each
// new claim to one capacity type, and to the instance types with which the claims cost less together than the old nodes.
func (m Move) Pin() (Outcome, bool) {
	choices, ok := m.choose()
	price, planned := lo.SumBy(m.Old, func(old Old) float64 { return old.Price }), lo.SumBy(choices, func(c choice) float64 { return c.planned.Price })
	if !ok || !m.AnyPrice && len(m.New) > 0 && planned >= price {
		return Outcome{}, false
	}
	outcome := Outcome{Saving: price - planned, NetSaving: price}
	for i, claim := range m.New {
		c := choices[i]
		restrict(claim, c.offers)
		if c.planned.pool().IsSpot() {
			claim.Annotations = lo.Assign(claim.Annotations, map[string]string{v1alpha1.AnnotationPlannedPool: c.planned.pool().String()})
			outcome.BuysSpot = true
		}
		// The saving is shared out in proportion, which leaves each claim some dearer pools to fall back to. A claim that
		// costs nothing, as one in a reservation may, must keep the types that cost nothing.
		ceiling := lo.Ternary(m.AnyPrice, math.Inf(1), max(price*(c.planned.Price/cmp.Or(planned, 1)), math.SmallestNonzeroFloat64))
		if _, err := claim.RemoveInstanceTypeOptionsByPriceAndMinValues(claim.Requirements, ceiling); err != nil || len(claim.InstanceTypeOptions) == 0 {
			return Outcome{}, false
		}
		claim.InstanceTypeOptions = claim.InstanceTypeOptions.OrderByPrice(claim.Requirements)
		outcome.NetSaving -= cheapest(m.asGood(c.offers)).Price
	}
	for _, old := range lo.Ternary(len(choices) > 0, m.Old, nil) {
		outcome.NetSaving -= old.Price * (1 - 1/m.premium(old, m.asGood(choices[0].offers)))
	}
	return outcome, true
}

// premium is how many times the cheapest shape's price a spot node's own shape costs, as far as the tolerance allows that.
func (m Move) premium(old Old, offers []offer) float64 {
	if !unavailable.PoolOf(old.NodeClaim).IsSpot() || cheapest(offers).Price == 0 || !offers[0].pool().IsSpot() {
		return 1
	}
	most := m.NodePools[old.Labels[karpv1.NodePoolLabelKey]].tolerance()
	own := lo.Filter(offers, func(o offer, _ int) bool {
		return o.instanceType.Requirements.Get(v1alpha1.LabelInstanceShape).Has(old.Labels[v1alpha1.LabelInstanceShape])
	})
	if len(own) == 0 {
		return most
	}
	return min(most, cheapest(own).Price/cheapest(offers).Price)
}

func (p NodePool) tolerance() float64 { return float64(100+p.TolerancePercent) / 100 * (1 + 1e-6) }

// restrict ties the claim to the offers, which are all of one capacity type.
func restrict(claim *pscheduling.NodeClaim, offers []offer) {
	claim.Requirements.Add(scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, offers[0].CapacityType()))
	claim.InstanceTypeOptions = lo.Uniq(lo.Map(offers, func(o offer, _ int) *cloudprovider.InstanceType { return o.instanceType }))
}

// asGood returns the offers that a claim is priced by. On a return to spot, a later shape is a fallback for when the
// old nodes' own shape has none. If the claim were priced by that cheaper shape, its ceiling could shut the better one out.
func (m Move) asGood(offers []offer) []offer {
	return lo.CoalesceSliceOrEmpty(lo.Filter(offers, func(o offer, _ int) bool {
		return lo.EveryBy(m.ShapeRanks, func(s placement.ShapeRank) bool { return s.MatchedBy(o.instanceType) })
	}), offers)
}

// choice is what a new claim could launch, and what it is expected to.
type choice struct {
	offers  []offer
	planned offer
}

// plan returns the cheapest size in the capacity pool that Pick chooses.
func (m Move) plan(claim *pscheduling.NodeClaim, offers []offer, fleet placement.Fleet) offer {
	offers = m.asGood(offers)
	most := cheapest(offers).Price * m.NodePools[claim.NodePoolName].tolerance()
	offers = lo.Filter(offers, func(o offer, _ int) bool { return o.Price <= most })
	offers = lo.Map(lo.PartitionBy(offers, offer.pool), func(sizes []offer, _ int) offer { return cheapest(sizes) })
	load := func(o offer) int { return lo.Ternary(o.pool().IsSpot(), fleet.VCPUsIn(o.pool()), 0) }
	slices.SortFunc(offers, func(a, b offer) int {
		return cmp.Or(load(a)/placement.LoadStep-load(b)/placement.LoadStep, cmp.Compare(a.Price, b.Price), load(a)-load(b), strings.Compare(a.pool().String(), b.pool().String()))
	})
	pools := lo.Map(offers, func(o offer, _ int) unavailable.Key { return o.pool() })
	return offers[slices.Index(pools, m.Pick(claim, pools))]
}

// choose returns, for each new claim, what it could launch in its cheapest capacity type within the shares.
func (m Move) choose() ([]choice, bool) {
	after := lo.MapValues(m.NodePools, func(p NodePool, _ string) placement.Fleet { return p.Fleet })
	for _, claim := range m.Old {
		name := claim.Labels[karpv1.NodePoolLabelKey]
		after[name] = after[name].Without(claim.NodeClaim)
	}
	// The claims are launched in any order, so a spot claim cannot count on the share that an on-demand one will add.
	certain := lo.Assign(after)
	// A NodePool whose every node goes starts afresh, and Allow has the rule for its first node.
	alone := lo.MapValues(after, func(f placement.Fleet, _ string) bool { return f.Empty() })
	staysOnSpot := !m.AnyPrice && lo.EveryBy(m.Old, func(old Old) bool { return unavailable.PoolOf(old.NodeClaim).IsSpot() })
	var chosen []choice
	for _, claim := range m.New {
		name := claim.NodePoolName
		offers := lo.Filter(offersOf(claim), func(o offer, _ int) bool {
			if o.CapacityType() != karpv1.CapacityTypeSpot {
				return o.Launchable() && (!staysOnSpot || o.CapacityType() == karpv1.CapacityTypeReserved)
			}
			shares := m.NodePools[name].Shares
			// Only a NodePool's first node may exceed its shares, and of several claims any may come first.
			notSurelyFirst := shares.Bind() && alone[name] && len(m.New) > 1
			return o.Launchable() && !notSurelyFirst && (!shares.Bind() || shares.Allow(certain[name], o.pool(), o.vcpus()))
		})
		if len(offers) == 0 {
			return nil, false
		}
		capacityType := cheapest(offers).CapacityType()
		offers = slices.DeleteFunc(offers, func(o offer) bool { return o.CapacityType() != capacityType })
		best := m.plan(claim, offers, after[name])
		chosen = append(chosen, choice{offers, best})
		after[name] = after[name].With(best.pool(), best.vcpus())
		if best.CapacityType() == karpv1.CapacityTypeSpot {
			certain[name] = certain[name].With(best.pool(), best.vcpus())
		}
	}
	for name, p := range m.NodePools {
		if !alone[name] && p.Shares.Worsened(p.Fleet, after[name]) {
			return nil, false
		}
	}
	return chosen, true
}

func offersOf(claim *pscheduling.NodeClaim) []offer {
	return lo.FlatMap(claim.InstanceTypeOptions, func(t *cloudprovider.InstanceType, _ int) []offer {
		return lo.Map(t.Offerings.Compatible(claim.Requirements), func(o *cloudprovider.Offering, _ int) offer { return offer{t, o} })
	})
}
