package consolidate

import (
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// part is those of a workload's pods that can be lost together: the ones on a node, in a spot capacity pool, or on any spot.
type part struct {
	workload *drain.Workload
	node     *node
	pool     unavailable.Key
	// floor is set for the last kind: how many of the workload's pods must not be on spot.
	floor int
}

// limit is how many pods the part may have.
func (p part) limit() int {
	return lo.Ternary(p.floor > 0, p.workload.Replicas-p.floor, (p.workload.Replicas+1)/2)
}

// tally counts the pods of each part, or what a plan changes in that.
type tally map[part]int

func (t tally) add(parts []part, pods int) {
	for _, p := range parts {
		t[p] += pods
	}
}

// spreading is how the workloads are spread over the fleet.
type spreading struct {
	// applies has the workloads that get the default spread, and steady those that no rollout or scaling is changing.
	applies, steady map[*drain.Workload]bool
	floors          map[*drain.Workload]int
	counts          tally
}

func (s *search) spreadingOf(ctx context.Context) *spreading {
	all := &spreading{applies: map[*drain.Workload]bool{}, steady: map[*drain.Workload]bool{}, floors: map[*drain.Workload]int{}, counts: tally{}}
	yielding := spread.Yielding{Kube: s.Kube, Provider: s.Provider, Cluster: s.Cluster, Consolidating: placement.MovesByChoice}
	ctx = placement.ForVoluntaryMove(ctx, nil)
	staying := podsOn(lo.Reject(s.nodes, func(n *node, _ int) bool { return n.leaving }))
	for w, pods := range lo.GroupBy(staying, func(p *pod) *drain.Workload { return p.workload }) {
		all.steady[w], all.floors[w] = w.IsSteady(), floorOf(w, pods)
		all.applies[w] = spread.Enabled(ctx) && w.Replicas > 1 && len(pods[0].Spec.TopologySpreadConstraints) == 0 &&
			!slices.ContainsFunc(pods, func(p *pod) bool { return spread.Packs(p.node.Labels()) }) && !yielding.YieldsTo(ctx, pods[0].Pod)
		for _, p := range pods {
			all.counts.add(all.partsOn(p.node, w), 1)
		}
	}
	return all
}

// partsOn returns the parts that a workload's pod on the node would belong to.
func (s *spreading) partsOn(n *node, w *drain.Workload) []part {
	if n.nodePool == nil {
		return nil
	}
	return append(s.partsIn(n.capacityPool, w), lo.Ternary(s.applies[w], []part{{workload: w, node: n}}, nil)...)
}

// partsIn is partsOn for a node that is yet to be launched.
func (s *spreading) partsIn(pool unavailable.Key, w *drain.Workload) (parts []part) {
	if pool.IsSpot() && s.applies[w] {
		parts = append(parts, part{workload: w, pool: pool})
	}
	if pool.IsSpot() && s.floors[w] > 0 {
		parts = append(parts, part{workload: w, floor: s.floors[w]})
	}
	return parts
}

// without returns the change that taking the pods off their nodes makes.
func (s *spreading) without(pods []*pod) tally {
	change := tally{}
	for _, p := range pods {
		change.add(s.partsOn(p.node, p.workload), -1)
	}
	return change
}

// haveRoom reports whether each of the parts can take another pod. One that is over its limit already may get back
// as many as it loses, unless strict is set. Otherwise nothing could move in a NodePool that has one capacity pool.
func (s *spreading) haveRoom(parts []part, change tally, strict bool) bool {
	return lo.EveryBy(parts, func(p part) bool { return s.counts[p]+change[p] < p.limit() || change[p] < 0 && !strict })
}

// growth returns how many more pods are over a limit after the change, by workload.
func (s *spreading) growth(change tally) map[*drain.Workload]int {
	growth := map[*drain.Workload]int{}
	for p, added := range change {
		growth[p.workload] += max(0, s.counts[p]+added-p.limit()) - max(0, s.counts[p]-p.limit())
	}
	return growth
}

// surplus returns those of the pods that must move for the chosen parts to be within their limits, and adds them to the change.
func (s *spreading) surplus(pods []*pod, change tally, chosen func(part) bool) []*pod {
	return lo.Filter(pods, func(p *pod, _ int) bool {
		parts := s.partsOn(p.node, p.workload)
		over := slices.ContainsFunc(parts, func(part part) bool { return chosen(part) && s.counts[part]+change[part] > part.limit() })
		if over {
			change.add(parts, -1)
		}
		return over
	})
}

func onOneNode(p part) bool { return p.node != nil }
func inOnePool(p part) bool { return p.pool.IsSpot() }
func onAnySpot(p part) bool { return p.floor > 0 }
