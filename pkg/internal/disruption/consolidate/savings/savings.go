// Package savings decides whether replacing nodes with the ones that core's scheduler planned saves money, and pins
// the planned NodeClaims so that whatever they launch does. It does no I/O.
package savings

import (
	"math"
	"slices"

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

// Move is the replacement of some nodes.
type Move struct {
	// Old are the claims that would go, and Price what they cost together.
	Old   []*karpv1.NodeClaim
	Price float64
	New   []*pscheduling.NodeClaim
	// NodePools has, by name, those of all these claims.
	NodePools map[string]NodePool
	// ShapeRanks are those of the old nodes whose NodeClass has an order of shapes.
	ShapeRanks placement.ShapeRanks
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

// Pin reports whether the move saves money and keeps to the shares. If so, it has tied each new claim to one capacity
// type, and to the instance types with which the claims cost less together than the old nodes.
func (m Move) Pin() bool {
	offers, ok := m.choose()
	if !ok {
		return false
	}
	least := lo.SumBy(offers, func(own []offer) float64 { return m.expected(own).Price })
	if least >= m.Price || m.fromSpot() && len(m.New) >= len(m.Old) && !m.shrinks(least) {
		return false
	}
	for i, claim := range m.New {
		// The saving is shared out in proportion, which leaves each claim some dearer pools to spread or fall back to.
		best := m.expected(offers[i])
		ceiling := m.Price / float64(len(m.New))
		if least > 0 {
			ceiling = m.Price * best.Price / least
		}
		restrict(claim, offers[i])
		// A claim that costs nothing, as one in a reservation may, must keep the types that cost nothing.
		_, err := claim.RemoveInstanceTypeOptionsByPriceAndMinValues(claim.Requirements, max(ceiling, math.SmallestNonzeroFloat64))
		if err != nil || len(claim.InstanceTypeOptions) == 0 {
			return false
		}
		claim.InstanceTypeOptions = claim.InstanceTypeOptions.OrderByPrice(claim.Requirements)
	}
	return true
}

// PinAtAnyPrice is Pin for a move that is not made to save money. It only has to keep to the shares.
func (m Move) PinAtAnyPrice() bool {
	offers, ok := m.choose()
	for i := range offers {
		restrict(m.New[i], offers[i])
	}
	return ok
}

// restrict ties the claim to the offers, which are all of one capacity type.
func restrict(claim *pscheduling.NodeClaim, offers []offer) {
	claim.Requirements.Add(scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, offers[0].CapacityType()))
	claim.InstanceTypeOptions = lo.Uniq(lo.Map(offers, func(o offer, _ int) *cloudprovider.InstanceType { return o.instanceType }))
}

// expected returns the offer that a claim is priced by. On a return to spot, a later shape is a fallback for when the
// old nodes' own shape has none. If the claim were priced by that cheaper shape, its ceiling could shut the better one out.
func (m Move) expected(offers []offer) offer {
	asGood := lo.Filter(offers, func(o offer, _ int) bool {
		return lo.EveryBy(m.ShapeRanks, func(s placement.ShapeRank) bool { return s.MatchedBy(o.instanceType) })
	})
	return cheapest(lo.CoalesceSliceOrEmpty(asGood, offers))
}

func (m Move) fromSpot() bool {
	return lo.EveryBy(m.Old, func(claim *karpv1.NodeClaim) bool { return unavailable.PoolOf(claim).IsSpot() })
}

// choose returns, for each new claim, what it could launch in its cheapest capacity type within the shares.
func (m Move) choose() ([][]offer, bool) {
	after := lo.MapValues(m.NodePools, func(p NodePool, _ string) placement.Fleet { return p.Fleet })
	for _, claim := range m.Old {
		name := claim.Labels[karpv1.NodePoolLabelKey]
		after[name] = after[name].Without(claim)
	}
	// The claims are launched in any order, so a spot claim cannot count on the share that an on-demand one will add.
	certain := lo.Assign(after)
	// A NodePool whose every node goes starts afresh, and Allow has the rule for its first node.
	alone := lo.MapValues(after, func(f placement.Fleet, _ string) bool { return f.Empty() })
	var chosen [][]offer
	for _, claim := range m.New {
		name := claim.NodePoolName
		offers := lo.Filter(offersOf(claim), func(o offer, _ int) bool {
			if o.CapacityType() != karpv1.CapacityTypeSpot {
				return o.Launchable() && !m.fromSpot()
			}
			shares := m.NodePools[name].Shares
			// Only a NodePool's first node may exceed its shares, and of several claims any may come first.
			notSurelyFirst := shares.Bind() && alone[name] && len(m.New) > 1
			return o.Launchable() && !notSurelyFirst && (!shares.Bind() || shares.Allow(certain[name], o.pool(), o.vcpus()))
		})
		if len(offers) == 0 {
			return nil, false
		}
		best := cheapest(offers)
		chosen = append(chosen, slices.DeleteFunc(offers, func(o offer) bool { return o.CapacityType() != best.CapacityType() }))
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

// shrinks reports whether a move from spot to spot does more than undo the spread over pools. A launch pays up to the
// tolerance more for an emptier pool, and must not then be replaced merely because another shape is cheaper. So the
// new nodes must cost less in the old node's own shape, or else less by more than the tolerance.
func (m Move) shrinks(least float64) bool {
	old := m.Old[0]
	inOwnShape := lo.SumBy(m.New, func(claim *pscheduling.NodeClaim) float64 {
		own := lo.Filter(offersOf(claim), func(o offer, _ int) bool {
			return o.CapacityType() == karpv1.CapacityTypeSpot && o.instanceType.Requirements.Get(v1alpha1.LabelInstanceShape).Has(old.Labels[v1alpha1.LabelInstanceShape])
		})
		if len(own) == 0 {
			return math.Inf(1)
		}
		return cheapest(own).Price
	})
	tolerance := m.NodePools[old.Labels[karpv1.NodePoolLabelKey]].TolerancePercent
	return inOwnShape < m.Price || least*float64(100+tolerance)*(1+1e-6) < m.Price*100
}

func offersOf(claim *pscheduling.NodeClaim) []offer {
	return lo.FlatMap(claim.InstanceTypeOptions, func(t *cloudprovider.InstanceType, _ int) []offer {
		return lo.Map(t.Offerings.Compatible(claim.Requirements), func(o *cloudprovider.Offering, _ int) offer { return offer{t, o} })
	})
}
