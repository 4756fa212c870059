package consolidate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/consolidate/savings"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// aim is what a plan is for.
type aim int

const (
	lowerBill aim = iota
	roomForDaemonSet
	onDemandFloor
	sharesOfSpot
	preferredShape
	evenerSpread
)

// goal is what a plan is to do.
type goal struct {
	aim aim
	// purpose ends the message of its events, as in "for a preferred shape".
	purpose string
	// emptied has the nodes that go, and thinned the pods that leave nodes which stay.
	emptied []*node
	thinned []*pod
	// takes picks the running nodes that may be given pods, and hidden the offerings that may not be launched. Either may be nil.
	takes  func(*node) bool
	hidden placement.Hidden
	// strict keeps pods out of a capacity pool that has too many of their workload, even if they come from it.
	strict bool
}

func (g goal) moving() []*pod { return slices.Concat(podsOn(g.emptied), g.thinned) }

// mostTurns is how many turns the nodes that stay are thinned in. Full nodes can trade pods only through new room, and
// with four turns about a quarter of those pods need it.
const mostTurns = 4

// inTurns puts the pods of nodes that go last, and the largest first in each turn.
func (g goal) inTurns() [][]*pod {
	turns := make([][]*pod, lo.Ternary(g.aim == lowerBill || g.aim == evenerSpread, mostTurns, 1))
	for i, pods := range lo.PartitionBy(g.thinned, func(p *pod) *node { return p.node }) {
		turns[i%len(turns)] = append(turns[i%len(turns)], pods...)
	}
	return lo.Map(append(turns, podsOn(g.emptied)), func(turn []*pod, _ int) []*pod {
		return slices.SortedStableFunc(slices.Values(turn), func(a, b *pod) int {
			return cmp.Or(cmp.Compare(size(b.requests), size(a.requests)), strings.Compare(a.workload.Name, b.workload.Name))
		})
	})
}

// plan is where a goal's pods would go.
type plan struct {
	goal
	savings.Outcome
	results scheduling.Results
	// turns has the pods in the order in which they move. Each turn can use the room that the earlier ones leave.
	turns [][]*pod
	// onNodes has the pods that go to running nodes, and onClaims those of each new one.
	onNodes  map[*pod]*node
	onClaims map[*scheduling.NodeClaim][]*pod
	change   tally
	// failed has the pods that it cannot move as it should. Only a plan without any can be carried out.
	failed []*pod
}

// planFor returns a plan for as much of the goal as can be done, or nil.
func (s *search) planFor(ctx context.Context, g goal) *plan {
	const mostTries = 3
	for range mostTries {
		p := s.simulate(ctx, g)
		if p == nil || len(p.failed) == 0 {
			return p
		}
		g.emptied, g.thinned = lo.Reject(g.emptied, func(n *node, _ int) bool { return lo.Some(n.pods, p.failed) }), lo.Without(g.thinned, p.failed...)
	}
	return nil
}

// simulate returns nil if the goal cannot be met at all, or the search is out of time.
func (s *search) simulate(ctx context.Context, g goal) *plan {
	if len(g.emptied)+len(g.thinned) == 0 || s.Clock.Now().After(s.deadline) {
		return nil
	}
	p := &plan{goal: g, turns: g.inTurns(), onNodes: map[*pod]*node{}, onClaims: map[*scheduling.NodeClaim][]*pod{}, change: s.spread.without(g.moving())}
	ctx = placement.ForVoluntaryMove(ctx, g.hidden)
	err, feasible := s.pack(ctx, p), true
	if err == nil && len(p.failed) == 0 {
		feasible, err = s.price(ctx, p)
	}
	s.err = cmp.Or(s.err, err)
	return lo.Ternary(err == nil && feasible, p, nil)
}

// pack gives each pod, the largest first, the fullest running node that keeps its workload spread. Core plans new nodes for the rest.
func (s *search) pack(ctx context.Context, p *plan) error {
	pods := slices.Concat(p.turns...)
	staying := lo.Reject(s.nodes, func(n *node, _ int) bool { return n.leaving || slices.Contains(p.emptied, n) })
	states := lo.SliceToMap(staying, func(n *node) (*node, *state.StateNode) { return n, n.DeepCopy() })
	for _, pod := range p.thinned {
		resources.MergeInto(states[pod.node].Node.Status.Allocatable, pod.requests)
	}
	copies := lo.SliceToMap(pods, func(pod *pod) (*pod, *corev1.Pod) { return pod, copyToPlace(ctx, pod.Pod) })
	remaining := lo.Map(s.waiting, func(pod *corev1.Pod, _ int) *corev1.Pod { return pod.DeepCopy() })
	packing, err := s.Mover.Pack(ctx, slices.Concat(lo.Values(copies), remaining), lo.Values(states))
	if err != nil {
		return err
	}

	open, closed := lo.FilterReject(staying, func(n *node, _ int) bool {
		return n.Initialized() && !n.isDrifted() && !n.isStopgap() && !s.busy.Has(n.name) && (p.takes == nil || p.takes(n))
	})
	room := lo.SliceToMap(open, func(n *node) (*node, corev1.ResourceList) { return n, n.Available() })
	var left []*pod
	place := func(pod *pod) {
		allowed, refused := lo.FilterReject(open, func(n *node, _ int) bool {
			return n != pod.node && resources.Fits(pod.requests, room[n]) && s.spread.haveRoom(s.spread.partsOn(n, pod.workload), p.change, p.strict)
		})
		slices.SortStableFunc(allowed, func(a, b *node) int { return cmp.Compare(size(room[a]), size(room[b])) })
		if i := packing.Place(ctx, copies[pod], lo.Map(allowed, func(n *node, _ int) *state.StateNode { return states[n] })); i >= 0 {
			room[allowed[i]], p.onNodes[pod] = resources.Subtract(room[allowed[i]], pod.requests), allowed[i]
			p.change.add(s.spread.partsOn(allowed[i], pod.workload), 1)
			return
		}
		podrules.Require(copies[pod], corev1.NodeSelectorRequirement{
			Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: lo.Map(slices.Concat(closed, refused), func(n *node, _ int) string { return n.HostName() }),
		})
		left, remaining = append(left, pod), append(remaining, copies[pod])
	}
	for _, turn := range p.turns {
		for _, pod := range turn {
			place(pod)
		}
		for _, gone := range turn {
			room[gone.node] = resources.Merge(room[gone.node], gone.requests)
		}
	}
	offSpot, others := s.divideByFloors(p, left, copies)
	s.deal(p, offSpot, copies, staying)
	s.deal(p, others, copies, staying)
	if p.results, err = packing.Finish(ctx, remaining); err != nil {
		return err
	}

	own := func(placed []*corev1.Pod) []*pod {
		return lo.Intersect(left, lo.Map(placed, func(pod *corev1.Pod, _ int) *pod { return s.pods[pod.UID] }))
	}
	for _, existing := range p.results.ExistingNodes {
		for _, pod := range own(existing.Pods) {
			p.onNodes[pod] = s.byName[drain.NameOf(existing.StateNode)]
			p.change.add(s.spread.partsOn(p.onNodes[pod], pod.workload), 1)
		}
	}
	// The provisioner launches for other pods by itself. A CapacityBuffer's are not real, and the room that they lose is part of the price.
	p.results.NewNodeClaims = lo.Filter(p.results.NewNodeClaims, func(claim *scheduling.NodeClaim, _ int) bool {
		return len(own(claim.Pods)) > 0 || slices.ContainsFunc(claim.Pods, provisioning.IsVirtualPod)
	})
	for _, claim := range p.results.NewNodeClaims {
		p.onClaims[claim] = own(claim.Pods)
	}
	p.failed = lo.Without(pods, slices.Concat(lo.Keys(p.onNodes), lo.Flatten(lo.Values(p.onClaims)))...)
	return nil
}

// copyToPlace returns a copy of the pod that can be given further requirements.
func copyToPlace(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	// Core's default spread would buy a node in one spread group while another has room.
	if len(pod.Spec.TopologySpreadConstraints) == 0 && spread.Enabled(ctx) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{coreadapter.NoSpread()}
	}
	// A constraint counts only the nodes that the pod may use, and what is added must not narrow those.
	if len(pod.Spec.NodeSelector) == 0 && len(podrules.RequiredTerms(pod.Spec.Affinity)) == 0 {
		for i := range pod.Spec.TopologySpreadConstraints {
			pod.Spec.TopologySpreadConstraints[i].NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
		}
	}
	return pod
}

// deal ties the pods that need new nodes to as few spread groups as keep their workloads spread, those with the fewest
// nodes first. A workload that moves whole gets all the groups, as it does when it is first launched.
func (s *search) deal(p *plan, pods []*pod, copies map[*pod]*corev1.Pod, staying []*node) {
	nodesIn := lo.CountValuesBy(staying, func(n *node) string { return n.Labels()[v1alpha1.LabelSpreadGroup] })
	groups := slices.SortedStableFunc(slices.Values(spread.Groups), func(a, b string) int { return nodesIn[a] - nodesIn[b] })
	byWorkload := lo.GroupBy(lo.Filter(pods, func(p *pod, _ int) bool { return s.spread.applies[p.workload] }), func(p *pod) *drain.Workload { return p.workload })
	ways := lo.MapValues(byWorkload, func(own []*pod, w *drain.Workload) int {
		return lo.Ternary(len(own) >= w.Replicas, len(groups), lo.Ternary(len(own) > (part{workload: w}).limit(), 2, 1))
	})
	// If two groups are needed anyway, the first gets no pod whose workload is in one chosen zone, and the second few
	// others. Each new node then finds a cheap capacity pool that has none of its workloads.
	inZone := sets.New[*drain.Workload]()
	if lo.Max(lo.Values(ways)) > 1 {
		zone := pods[0].node.Labels()[corev1.LabelTopologyZone]
		for _, pod := range slices.Concat(lo.Without(podsOn(staying), p.thinned...), lo.Keys(p.onNodes)) {
			if cmp.Or(p.onNodes[pod], pod.node).Labels()[corev1.LabelTopologyZone] == zone {
				inZone.Insert(pod.workload)
			}
		}
	}
	for w, own := range byWorkload {
		for i, pod := range own {
			group := groups[(i%ways[w]+lo.Ternary(inZone.Has(w), 1, 0))%len(groups)]
			copies[pod].Spec.NodeSelector = lo.Assign(copies[pod].Spec.NodeSelector, map[string]string{v1alpha1.LabelSpreadGroup: group})
		}
	}
}
