package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/consolidate/savings"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

const (
	// margin is how much more than a fresh plan of their pods nodes may cost together.
	margin = 0.13
	// largeShare is how much of a node's price a move must save for the node to go whatever the others cost.
	largeShare = 1.0 / 3
	// mostAtOnce is the most nodes that are compared with one fresh plan.
	mostAtOnce = 30
)

// wasteful returns the nodes that have pods, those first whose pods each cost most above the best price that any has for room.
func (s *search) wasteful() []*node {
	nodes := lo.Filter(s.nodes, func(n *node, _ int) bool {
		return n.nodePool != nil && len(n.pods) > 0 && n.Initialized() && !n.leaving
	})
	rate := lo.Min(lo.Map(nodes, func(n *node, _ int) float64 { return n.Price / size(n.Allocatable()) }))
	waste := lo.SliceToMap(nodes, func(n *node) (*node, float64) { return n, (n.Price - rate*n.used()) / float64(len(n.pods)) })
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(waste[b], waste[a]) })
	return nodes
}

func (s *search) mayGoForItsPrice(n *node, _ int) bool {
	return s.consolidatable.Has(n) && s.canEmpty(n)
}

// batchWithinMargin returns the plan that brings a batch of nodes within the margin with the fewest moves. It does not
// look again only because pods have finished resting, or an idle cluster would be packed a second time.
func (s *search) batchWithinMargin(ctx context.Context) *plan {
	nodes := lo.Ternary(s.changed, s.wasteful(), nil)
	// Nodes that cannot be merged with one another can stand in the way of those that can, so each kind is also tried alone.
	kinds := lo.PartitionBy(nodes, func(n *node) string { return n.Labels()[karpv1.CapacityTypeLabelKey] })
	if finer := byKind(nodes); len(finer) > len(kinds) {
		kinds = append(kinds, finer...)
	}
	for _, kind := range kinds {
		for alike := range slices.Chunk(kind, mostAtOnce) {
			for _, batch := range s.batches(lo.Filter(alike, s.mayGoForItsPrice)) {
				if p := s.withinMargin(ctx, batch, priceOf(lo.Ternary(s.mayQueue(batch), alike, batch))); p != nil {
					return p
				}
			}
		}
	}
	return nil
}

// largeSaving returns a plan for nodes on each of which much can be saved. They go together if they can, since the
// next plan would wait for this one's new nodes to boot.
func (s *search) largeSaving(ctx context.Context) *plan {
	isLarge := func(p *plan) bool { return p != nil && p.NetSaving >= largeShare*priceOf(p.emptied) }
	var singly []*plan
	for _, n := range lo.Filter(s.wasteful(), s.mayGoForItsPrice) {
		if p := s.saving(ctx, []*node{n}); isLarge(p) {
			singly = append(singly, p)
		}
		// Time must be left to plan them together.
		if len(singly) == mostAtOnce || len(singly) > 0 && s.deadline.Sub(s.Clock.Now()) < searchTimeout/2 {
			break
		}
	}
	if len(singly) > 1 {
		alike := byKind(lo.FlatMap(singly, func(p *plan, _ int) []*node { return p.emptied }))[0]
		if p := s.saving(ctx, s.batches(alike)[0]); isLarge(p) {
			singly = slices.Insert(singly, 0, p)
		}
	}
	// When pods have only finished resting, the cluster is idle, and a plan that ended within the margin stands.
	return lo.FindOrElse(singly, nil, func(p *plan) bool {
		return s.changed || p.returnsToSpot() || p.exceedsMargin(priceOf(p.emptied[0].nodePool.nodes))
	})
}

// exceedsMargin reports whether the bill is too high beside what the plan would make of it.
func (p *plan) exceedsMargin(bill float64) bool { return p.Saving > margin*(bill-p.Saving) }

// withinMargin plans all of the nodes afresh. If the bill, which includes them, is too high beside that, it spares one
// node after another for as long as the bill still ends within the margin.
func (s *search) withinMargin(ctx context.Context, nodes []*node, bill float64) *plan {
	var best *plan
	for ; best == nil && len(nodes) > 0; nodes = nodes[:len(nodes)*2/3] {
		best = s.saving(ctx, nodes)
	}
	// What is saved must come in good part from packing, or this would only undo the spread over capacity pools.
	if best == nil || !best.exceedsMargin(bill) || best.NetSaving <= best.Saving/4 {
		return nil
	}
	needed := best.Saving - margin*(bill-best.Saving)
	for spare := best.emptied; ; {
		var next []*plan
		spare = lo.Filter(lo.Intersect(spare, best.emptied), func(n *node, _ int) bool {
			p := s.saving(ctx, lo.Without(best.emptied, n))
			// A node that was spared from a return to spot would follow later, and get a small node of its own.
			if p != nil && p.Saving >= lo.Ternary(best.returnsToSpot(), best.Saving, needed) {
				next = append(next, p)
			}
			// One that costs too much to spare now will not cost less later.
			return p == nil || slices.Contains(next, p)
		})
		if len(next) == 0 {
			return best
		}
		lossPerPod := func(p *plan) float64 {
			return (best.Saving - p.Saving) / float64(max(1, len(best.moving())-len(p.moving())))
		}
		best = slices.MinFunc(next, func(a, b *plan) int { return cmp.Compare(lossPerPod(a), lossPerPod(b)) })
	}
}

// saving returns a plan to be rid of the nodes, or of those that can go, if that saves money and does no harm.
func (s *search) saving(ctx context.Context, nodes []*node) *plan {
	if len(nodes) == 0 || s.Clock.Now().After(s.deadline) {
		return nil
	}
	// With a single capacity pool in use, there may be no other to spread over.
	pools := lo.UniqBy(lo.Filter(s.nodes, func(n *node, _ int) bool { return n.capacityPool.IsSpot() }), func(n *node) unavailable.Key { return n.capacityPool })
	strict := len(pools) > 1
	// Pods that must move anyway are cheaper to make room for now.
	thinned := s.spread.surplus(lo.Without(s.spreadable(), podsOn(nodes)...), s.spread.without(podsOn(nodes)), func(p part) bool { return onOneNode(p) || strict && inOnePool(p) })
	p := s.planFor(ctx, goal{
		emptied: nodes, thinned: lo.Ternary(s.mayQueue(nodes), thinned, nil), strict: strict,
		takes: func(n *node) bool { return !n.Managed() || !s.goesSoon(n) }, hidden: ranksOf(nodes).StepsDown,
	})
	if p == nil || len(p.emptied) == 0 {
		return nil
	}
	p.purpose = fmt.Sprintf("to save $%.4f an hour", p.Saving)
	approved, _ := disruption.EvaluateBalancedMove(ctx, disruption.Command{
		Candidates: candidatesOf(p.emptied), Results: p.results, Replacements: make([]*disruption.Replacement, len(p.onClaims)),
	}, s.totals)
	if !approved || p.BuysSpot && !p.returnsToSpot() && !options.FromContext(ctx).FeatureGates.SpotToSpotConsolidation {
		return nil
	}
	// A node over maxHourlyPrice can only be planned as several smaller ones, which may happen to be a little cheaper.
	heldBack := slices.ContainsFunc(p.emptied, func(n *node) bool { return n.nodePool.inherited || len(p.onClaims) > 1 && overMaxPrice(n) })
	skews := lo.Max(lo.Values(s.spread.growth(p.change))) > 0
	return lo.Ternary(p.returnsToSpot() || !heldBack && !skews, p, nil)
}

// goesSoon reports whether a node is likely to be removed shortly. Pods that moved there would rest, and hold it back.
// Such a node has just lost most of its pods, or would return to spot but for a Job or a pod that rests.
func (s *search) goesSoon(n *node) bool {
	dueOnSpot := n.nodePool != nil && n.nodePool.hasSpot && n.Labels()[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeOnDemand
	return len(n.pods) == 0 || s.justChanged(n) && n.used() < size(n.Allocatable())/2 ||
		dueOnSpot && (n.runsAJob() || n.resting() > 0)
}

// returnsToSpot goes by one node, since those of a batch have one capacity type.
func (p *plan) returnsToSpot() bool { return p.BuysSpot && !p.emptied[0].capacityPool.IsSpot() }

func overMaxPrice(n *node) bool {
	// Either is zero if it is missing, and then there is nothing to exceed.
	limit, _ := catalog.ParseMaxPrice(n.nodePool.class.MaxHourlyPrice)
	price, _ := strconv.ParseFloat(n.NodeClaim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
	return !limit.Allows(price)
}

// price pins the plan's new nodes to what they are to be launched as. It reports false if the shares allow none, or a
// plan that repairs nothing saves nothing.
func (s *search) price(ctx context.Context, p *plan) (bool, error) {
	for _, claim := range p.results.NewNodeClaims {
		// Core plans on the grid, whose next size can cost more than an exactly sized node that is far too large.
		exact, err := s.Resizer.ExactTypes(ctx, claim)
		if err != nil {
			return false, fmt.Errorf("finding the exact size of a replacement: %w", err)
		}
		claim.InstanceTypeOptions = slices.Concat(claim.InstanceTypeOptions, exact)
	}
	var feasible bool
	p.Outcome, feasible = savings.Move{
		Old: lo.Map(p.emptied, func(n *node, _ int) savings.Old { return savings.Old{NodeClaim: n.NodeClaim, Price: n.Price} }),
		New: p.results.NewNodeClaims, AnyPrice: p.aim != lowerBill, ShapeRanks: ranksOf(p.emptied),
		NodePools: lo.MapValues(s.nodePools, func(pool *nodePool, _ string) savings.NodePool { return pool.limits }),
		Pick: func(claim *scheduling.NodeClaim, pools []unavailable.Key) unavailable.Key {
			added := func(pool unavailable.Key) []part {
				return lo.FlatMap(p.onClaims[claim], func(pod *pod, _ int) []part { return s.spread.partsIn(pool, pod.workload) })
			}
			over := func(pool unavailable.Key) int {
				return lo.Sum(lo.MapToSlice(lo.CountValues(added(pool)), func(part part, pods int) int {
					return lo.Clamp(s.spread.counts[part]+p.change[part]+pods-part.limit(), 0, pods)
				}))
			}
			best := slices.MinFunc(pools, func(a, b unavailable.Key) int { return over(a) - over(b) })
			p.change.add(added(best), 1)
			return best
		},
	}.Pin()
	return feasible, nil
}

// ranksOf leaves out the nodes whose NodeClass has no order of shapes.
func ranksOf(nodes []*node) placement.ShapeRanks {
	return lo.FilterMap(nodes, func(n *node, _ int) (placement.ShapeRank, bool) {
		return n.rank, len(n.nodePool.class.ShapePreference.Order) > 0
	})
}

func byKind(nodes []*node) [][]*node {
	type kind struct {
		nodePool     *nodePool
		capacityType string
		rank         int
	}
	return lo.PartitionBy(nodes, func(n *node) kind { return kind{n.nodePool, n.Labels()[karpv1.CapacityTypeLabelKey], n.rank.Rank()} })
}

// mayQueue reports whether new nodes can be launched for all of these while some still wait for their budget. A
// DrainGroup may keep them waiting for hours, and a share would count them against their own replacements.
func (s *search) mayQueue(nodes []*node) bool {
	return !slices.ContainsFunc(nodes, func(n *node) bool { return s.view.Member(n.Candidate) || n.nodePool.limits.Shares.Bind() })
}

// batches splits nodes into those that one plan can empty.
func (s *search) batches(nodes []*node) (all [][]*node) {
	for len(nodes) > 0 {
		batch := nodes
		if !s.mayQueue(nodes) {
			batch = s.admit(nodes)
		}
		all, nodes = append(all, batch), lo.Without(nodes[1:], batch...)
	}
	return all
}
