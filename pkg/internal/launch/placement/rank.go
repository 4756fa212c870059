package placement

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
)

// tier is a candidate's place in the order, before price or spread is looked at.
type tier int

const (
	reserved tier = iota
	// diversified is spot of a preferred shape, or within the tolerance of the cheapest spot.
	diversified
	// bargain is other spot that is cheaper than the on-demand which would be launched.
	bargain
	// plain is on-demand, and spot that saves nothing. A shortage of cheap spot must not buy a spot GPU.
	plain
	// overLimit is what a service limit had no room for at its last reading. OCI will probably refuse it.
	overLimit
	// doubtful is a shape and zone whose last instance did not join. Finding that out again takes many minutes.
	doubtful
	// coolingDown is spot in a pool that is being reclaimed, which only a NodePool without on-demand is offered.
	coolingDown
)

// LoadStep is how many more vCPUs than another a capacity pool may have, and still be chosen for its price for a node
// whose workloads are not there yet.
const LoadStep = 16

// rank puts candidates in the order in which to try them. The capacity pools that have the claim's workloads are nil if they are not known.
func rank(candidates []Placement, f Fleet, tolerancePercent int32, plannedPool string, withSiblings sets.Set[unavailable.Key]) {
	inCooldown := func(p Placement) bool {
		_, ok := p.Snapshot.View.Cooldown(p.Location.Key)
		return ok
	}
	isDoubtful := func(p Placement) bool { return p.Snapshot.View.DidNotJoin(p.Snapshot.Class.Resource(), p.Location.Key) }
	suspicion := func(p Placement) int { return p.Snapshot.View.Suspicion(p.Snapshot.Class.Resource(), p.Location.Key) }
	preference := func(p Placement) int { return p.Snapshot.Class.ShapeOrder().Rank(p.Entry.Machine.Shape.Name) }
	cheapestSpot, onDemandPrice, onDemandPreference := math.Inf(1), math.Inf(1), math.MaxInt
	size := math.MaxInt32
	for _, p := range candidates {
		size = min(size, p.Entry.Machine.VCPUs())
		switch {
		case isDoubtful(p), p.overLimit:
		case p.Location.CapacityType == karpv1.CapacityTypeOnDemand:
			if cmp.Or(cmp.Compare(preference(p), onDemandPreference), cmp.Compare(p.Price, onDemandPrice)) < 0 {
				onDemandPrice, onDemandPreference = p.Price, preference(p)
			}
		case p.Location.CapacityType == karpv1.CapacityTypeSpot && !inCooldown(p):
			cheapestSpot = min(cheapestSpot, p.Price)
		}
	}
	tierOf := func(p Placement) tier {
		switch {
		case inCooldown(p):
			return coolingDown
		case isDoubtful(p):
			return doubtful
		case p.overLimit:
			return overLimit
		case p.Location.CapacityType == karpv1.CapacityTypeReserved:
			return reserved
		case p.Location.CapacityType == karpv1.CapacityTypeSpot && p.Snapshot.Class.ShapeOrder().Lists(p.Entry.Machine.Shape.Name):
			return diversified
		case p.Location.CapacityType == karpv1.CapacityTypeOnDemand || p.Price >= onDemandPrice:
			return plain
		case p.Price*100 <= cheapestSpot*float64(100+tolerancePercent)*(1+1e-6):
			return diversified
		default:
			return bargain
		}
	}
	slices.SortStableFunc(candidates, func(a, b Placement) int {
		ta, tb := tierOf(a), tierOf(b)
		// A hook's rank comes before the tiers, apart from those that are kept as a last resort.
		if byTier := cmp.Or(cmp.Compare(max(ta, plain), max(tb, plain)), cmp.Compare(a.hookRank, b.hookRank), cmp.Compare(ta, tb)); byTier != 0 {
			return byTier
		}
		if byPreference := cmp.Compare(preference(a), preference(b)); byPreference != 0 {
			return byPreference
		}
		byPrice, byShape := cmp.Compare(a.Price, b.Price), preferShape(a.Entry.Machine.Shape.Name, b.Entry.Machine.Shape.Name)
		byZone := cmp.Compare(f.byZone[a.Location.Zone.Name], f.byZone[b.Location.Zone.Name])
		byFaultDomain := cmp.Compare(f.byFaultDomain[a.FaultDomain], f.byFaultDomain[b.FaultDomain])
		bySuspicion := cmp.Compare(suspicion(a), suspicion(b))
		if ta == diversified || ta == coolingDown {
			// Load is first counted in nodes of the size being launched. Otherwise a few small nodes in the cheapest
			// pools would send the large ones, which are most of the bill, to the dearest.
			roughly := func(x, y int) int {
				nodes := func(p Placement, vcpus int) int {
					if withSiblings != nil && !withSiblings.Has(p.Location.Key) {
						vcpus -= vcpus % LoadStep
					}
					return (2*vcpus + size) / (2 * size)
				}
				return cmp.Compare(nodes(a, x), nodes(b, y))
			}
			poolA, poolB := f.byPool[a.Location.Key], f.byPool[b.Location.Key]
			unplanned := func(p Placement) int {
				return lo.Ternary(plannedPool != "" && p.Location.Key.String() == plannedPool, 0, 1)
			}
			return cmp.Or(bySuspicion, unplanned(a)-unplanned(b), roughly(poolA, poolB), roughly(f.byZone[a.Location.Zone.Name], f.byZone[b.Location.Zone.Name]),
				byPrice, cmp.Compare(poolA, poolB), byZone, byShape, byFaultDomain)
		}
		// "on-demand" sorts before "spot", as it should at one price.
		return cmp.Or(byPrice, strings.Compare(a.Location.CapacityType, b.Location.CapacityType), bySuspicion, byShape, byZone, byFaultDomain)
	})
}

// preferShape breaks a tie in price. Of two series at one price, such as E3 and E4, the later is the faster.
func preferShape(a, b string) int { return strings.Compare(b, a) }
