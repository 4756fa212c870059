package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// roomForDaemonSets moves pods off the nodes that have too little room left for the pod of a DaemonSet.
func (s *search) roomForDaemonSets(ctx context.Context) *plan {
	needs, names := map[string]corev1.ResourceList{}, []string{}
	for _, daemon := range s.unscheduled {
		terms := podrules.RequiredTerms(daemon.Spec.Affinity)
		if !podutils.IsOwnedByDaemonSet(daemon) || !podutils.FailedToSchedule(daemon) || len(terms) == 0 || len(terms[0].MatchFields) == 0 {
			continue
		}
		host, owner := lo.FirstOrEmpty(terms[0].MatchFields[0].Values), lo.FromPtr(metav1.GetControllerOfNoCopy(daemon))
		needs[host] = resources.Merge(needs[host], resources.RequestsForPods(daemon))
		if name := "DaemonSet " + daemon.Namespace + "/" + owner.Name; !slices.Contains(names, name) {
			// Core reads what a DaemonSet's pods request only once a minute, and would plan new nodes that are too small again.
			s.err = cmp.Or(s.err, s.Cluster.UpdateDaemonSet(ctx, &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: daemon.Namespace, Name: owner.Name, UID: owner.UID}}))
			names = append(names, name)
		}
	}
	g := goal{aim: roomForDaemonSet, purpose: "to make room for " + some(names), takes: func(n *node) bool { return needs[n.Name()] == nil }}
	for _, n := range s.nodes {
		if needs[n.Name()] == nil || !n.open || n.nodePool.filling || s.busy.Has(n.name) {
			continue
		}
		if pods, enough := s.freeing(n, needs[n.Name()]); enough {
			g.thinned = append(g.thinned, pods...)
		} else if n.mayGo && len(n.pods) > 0 && !n.nodePool.inherited && !n.runsAJob() && lo.EveryBy(n.pods, s.canMove) {
			g.emptied = append(g.emptied, n)
		}
	}
	g.emptied = s.admit(g.emptied)
	return s.planFor(ctx, g)
}

// freeing returns few pods whose going leaves the node that much room, and reports whether there are such. It takes
// pods that were just moved only if it must, and never those that were just moved to free room.
func (s *search) freeing(n *node, needed corev1.ResourceList) (chosen []*pod, enough bool) {
	pods := lo.Reject(n.pods, func(p *pod, _ int) bool {
		return p.protected || drain.RunsOnce(p.Pod) || s.moving.Has(p.workload.UID) || p.rests && p.movedFor == drain.CauseDaemonSet
	})
	suffice := func(pods []*pod) bool {
		return resources.Fits(needed, lo.Reduce(pods, func(room corev1.ResourceList, p *pod, _ int) corev1.ResourceList {
			return resources.Merge(room, p.requests)
		}, n.Available()))
	}
	// The pods that are least fit to move are spared first: those that rest, and then the smallest, since it takes many of them.
	slices.SortStableFunc(pods, func(a, b *pod) int {
		return cmp.Or(lo.Ternary(b.rests, 1, 0)-lo.Ternary(a.rests, 1, 0), cmp.Compare(size(a.requests), size(b.requests)))
	})
	chosen = pods
	for _, p := range pods {
		if fewer := lo.Without(chosen, p); suffice(fewer) {
			chosen = fewer
		}
	}
	return chosen, suffice(chosen)
}

// withinShares replaces a spot node that puts its NodePool over a share. A NodePool's first spot node may be over it.
func (s *search) withinShares(ctx context.Context) *plan {
	for _, n := range s.nodes {
		if !s.canEmpty(n) || n.runsAJob() || n.nodePool.inherited || !n.nodePool.limits.Shares.Exceeds(n.nodePool.limits.Fleet, n.capacityPool) {
			continue
		}
		first := lo.CountBy(n.nodePool.nodes, func(n *node) bool { return n.capacityPool.IsSpot() && !n.leaving }) == 1
		if first && n.nodePool.limits.Shares.Allow(placement.Fleet{}, n.capacityPool, 0) {
			continue
		}
		if p := s.planFor(ctx, goal{aim: sharesOfSpot, purpose: "to keep to the NodePool's shares of spot", emptied: []*node{n}}); p != nil {
			return p
		}
	}
	return nil
}

// betterShapes carries out shapePreference.moveBack. Only a launch shows whether OCI has capacity, so a better shape is
// tried whenever it is not marked as unavailable. If the launch fails, the move is cancelled before any pod has gone.
func (s *search) betterShapes(ctx context.Context) *plan {
	for _, kind := range byKind(lo.Filter(s.nodes, func(n *node, _ int) bool { return s.mayMoveBack(n) && s.canEmpty(n) })) {
		first := kind[0]
		p := s.planFor(ctx, goal{
			aim: preferredShape, purpose: "for a preferred shape", emptied: s.admit(lo.Slice(kind, 0, mostAtOnce)),
			takes: func(n *node) bool {
				return n.nodePool == first.nodePool && first.rank.Prefers(n.Labels()[v1alpha1.LabelInstanceShape])
			},
			hidden: first.rank.AllButStepsUp(first.nodePool.Name),
		})
		if p != nil {
			return p
		}
	}
	return nil
}

// mayMoveBack leaves a reserved node, which is paid for, and waits for a job, whose lost work a better shape is not worth.
func (s *search) mayMoveBack(n *node) bool {
	return n.rank.Rank() > 0 && n.nodePool.class.ShapePreference.MoveBack && n.Labels()[karpv1.CapacityTypeLabelKey] != karpv1.CapacityTypeReserved &&
		!s.Clock.Now().Before(attemptsOf(n.NodeClaim).next(s.Timing)) && !n.runsAJob()
}

// spreadable returns the pods that may be moved to spread their workloads.
func (s *search) spreadable() []*pod {
	return lo.Filter(podsOn(s.nodes), func(p *pod, _ int) bool {
		return s.spread.applies[p.workload] && s.canMove(p) && !p.node.nodePool.inherited && s.spread.steady[p.workload]
	})
}

// evenSpread moves the pods of which one node, or one spot capacity pool, has too many.
func (s *search) evenSpread(ctx context.Context) *plan {
	pods := s.withoutHopeless(s.spreadable())
	// kube-scheduler gives the first node to be ready all the pods that fit, and core would soon remove the others.
	crowded, isEmpty := s.spread.surplus(pods, tally{}, onOneNode), func(n *node) bool { return len(n.pods) == 0 }
	thin := func(pods []*pod, takes func(*node) bool, strict bool) *plan {
		return s.thin(ctx, goal{aim: evenerSpread, purpose: "to spread", thinned: pods, takes: takes, strict: strict})
	}
	if slices.ContainsFunc(s.nodes, isEmpty) {
		if p := thin(crowded, isEmpty, false); p != nil && len(p.onNodes) == len(crowded) {
			return p
		}
	}
	pods = lo.Filter(pods, func(p *pod, _ int) bool { return p.node.nodePool.settled && !p.node.nodePool.awaitsSpot })
	change := tally{}
	crowded = s.spread.surplus(pods, change, onOneNode)
	if p := thin(slices.Concat(crowded, s.spread.surplus(lo.Without(pods, crowded...), change, inOnePool)), nil, true); p != nil {
		return p
	}
	return thin(crowded, nil, false)
}

// thin returns a plan for those of the goal's pods whose workloads it spreads better with each pod that it moves.
func (s *search) thin(ctx context.Context, g goal) *plan {
	p := s.planFor(ctx, g)
	if p == nil {
		return nil
	}
	growth, moved := s.spread.growth(p.change), lo.CountValuesBy(p.thinned, func(p *pod) *drain.Workload { return p.workload })
	if g.thinned = lo.Filter(p.thinned, func(p *pod, _ int) bool { return -growth[p.workload] >= moved[p.workload] }); len(g.thinned) < len(p.thinned) {
		return s.thin(ctx, g)
	}
	p.purpose += " " + some(lo.Map(lo.Keys(moved), func(w *drain.Workload, _ int) string { return w.Name }))
	return p
}

// withoutHopeless leaves out the workloads whose newest pod was moved to spread them, and is where there are too many.
// So it does those with such a pod that could not be moved.
func (s *search) withoutHopeless(pods []*pod) []*pod {
	tried := lo.Filter(podsOn(s.nodes), func(p *pod, _ int) bool {
		newer := func(other *corev1.Pod) bool { return other.CreationTimestamp.After(p.CreationTimestamp.Time) }
		return p.movedFor == drain.CauseSpreading && (lo.HasKey(s.stayed, p.UID) || !slices.ContainsFunc(p.workload.Pods, newer)) &&
			s.spread.steady[p.workload] && !s.moving.Has(p.workload.UID) && !p.node.leaving
	})
	hopeless := lo.KeyBy(s.spread.surplus(tried, tally{}, func(p part) bool { return !onAnySpot(p) }), func(p *pod) *drain.Workload { return p.workload })
	return lo.Filter(pods, func(p *pod, _ int) bool {
		if stuck := hopeless[p.workload]; stuck != nil {
			s.Mover.Publish(stuck.Pod, corev1.EventTypeWarning, "NotSpreading", fmt.Sprintf(
				"Moving this pod did not spread %s, so no more of its pods are moved for that. Give it topologySpreadConstraints of its own", p.workload.Name))
		}
		return hopeless[p.workload] == nil
	})
}

// some names the first few things, and counts the rest.
func some(names []string) string {
	const mostNamed = 3
	slices.Sort(names)
	if len(names) > mostNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
	}
	return strings.Join(names, ", ")
}
