package consolidate

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coremetrics "sigs.k8s.io/karpenter/pkg/metrics"
	disruptionutils "sigs.k8s.io/karpenter/pkg/utils/disruption"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// search looks for a plan in one fleet.
type search struct {
	*Planner
	*fleet
	deadline time.Time
	// changed is false if only time has passed since the last search.
	changed bool
	// err is the first error. The search goes on, since it may concern only some nodes.
	err error
	// busy has the nodes that active plans empty or fill, and moving their workloads.
	busy   sets.Set[string]
	moving sets.Set[types.UID]
	// consolidatable has the nodes that core would let go for their price.
	consolidatable sets.Set[*node]
	// waiting has the other pods that need room: pending ones, a CapacityBuffer's, and those of nodes that are going.
	waiting []*corev1.Pod
	spread  *spreading
}

// history is what is remembered of a NodePool between passes.
type history struct {
	firstGeneration int64
	// busySince is when it was first seen to be changing, since it was last searched.
	busySince time.Time
}

// timing says whether this is a good time to plan for a NodePool.
type timing struct {
	// settled says that none of its nodes is coming, going, part of a plan, drifted, held for a pod, within consolidateAfter
	// or waiting for a cooldown to end, or that this has been awaited for long enough.
	settled bool
	// filling says that it has not settled, and pending pods wait for its nodes to boot. They would take any room that a plan made.
	filling bool
	// inherited says that an earlier release launched all of its nodes, and that nothing has happened to them since.
	// That release was content with them, and an upgrade alone must not replace one.
	inherited bool
	// hasSpot says that it could launch spot now.
	hasSpot bool
	// awaitsSpot says that it has no spot only until a cooldown ends, soon. Pods that moved now would then move again.
	awaitsSpot bool
}

// digest stands for all that a search depends on. Its timers cover what changes with time alone.
type digest struct{ state, timers uint64 }

// prepare works out what all kinds of plan need.
func (s *search) prepare(ctx context.Context) (d digest, err error) {
	s.busy, s.moving, s.consolidatable = sets.New[string](), sets.New[types.UID](), sets.New[*node]()
	for _, m := range s.active {
		s.busy, s.moving = s.busy.Union(m.nodes), s.moving.Union(m.workloads)
	}
	if s.waiting, err = s.Mover.Provisioner.GetPendingPods(ctx); err != nil {
		return d, err
	}
	state, timers := fnv.New64(), fnv.New64()
	for _, n := range s.nodes {
		if n.NodePool != nil && s.Method.ShouldDisrupt(ctx, n.Candidate) {
			s.consolidatable.Insert(n)
		}
		_, _ = fmt.Fprintln(state, n.name, n.Labels(), n.Taints(), size(n.Available()), n.leaving, n.open, n.mayGo, s.busy.Has(n.name), s.consolidatable.Has(n))
		_, _ = fmt.Fprintln(timers, s.mayMoveBack(n), n.resting())
		for _, p := range n.pods {
			if p.displaced && !s.busy.Has(n.name) {
				s.waiting = append(s.waiting, p.Pod)
			}
			_, _ = fmt.Fprintln(state, p.UID, p.protected, p.workload.Replicas)
		}
	}
	disruption.EligibleNodes.Set(float64(len(s.consolidatable)), map[string]string{coremetrics.ReasonLabel: "underutilized"})
	_, _ = fmt.Fprintln(state, len(s.unscheduled), len(s.waiting), s.budgets)

	before := s.seen
	s.seen = map[string]*history{}
	for _, name := range slices.Sorted(maps.Keys(s.nodePools)) {
		pool := s.nodePools[name]
		s.seen[name] = lo.CoalesceOrEmpty(before[name], &history{firstGeneration: pool.Generation})
		// Core skips a NodePool whose types cannot be read, and says why.
		offered, _ := s.Provider.GetInstanceTypes(placement.ForVoluntaryMove(ctx, nil), pool.NodePool)
		pool.timing = s.timingOf(pool, s.seen[name], offered)
		_, _ = fmt.Fprintln(state, pool.timing, sumOfPrices(offered), string(lo.Must(json.Marshal(pool.Spec))), string(lo.Must(json.Marshal(pool.class))))
	}
	return digest{state.Sum64(), timers.Sum64()}, nil
}

// sumOfPrices changes when a price does, or an offering comes or goes. Whole numbers add up the same in any order.
func sumOfPrices(offered []*cloudprovider.InstanceType) int64 {
	return lo.SumBy(offered, func(t *cloudprovider.InstanceType) int64 {
		return lo.SumBy(t.Offerings.Launchable(), func(o *cloudprovider.Offering) int64 { return 1 + int64(o.Price*1e6) })
	})
}

func (s *search) timingOf(pool *nodePool, seen *history, offered []*cloudprovider.InstanceType) timing {
	allowed, cooldownEnd := instancetype.ConstraintsOf(pool.NodePool), s.Unavailable.View().FirstCooldownEnd()
	spotIsDue := !cooldownEnd.IsZero() && cooldownEnd.Sub(s.Clock.Now()) <= s.Timing.RestAfterMove && allowed.Allows(karpv1.CapacityTypeSpot)
	changing := slices.ContainsFunc(pool.nodes, func(n *node) bool {
		emptied := len(n.pods) == 0 && n.mayGo && pool.Spec.Disruption.ConsolidateAfter.Duration != nil && !s.Cluster.HasBufferPods(n.ProviderID())
		return s.busy.Has(n.name) || n.leaving || emptied || n.mayGo && n.isDrifted() || !n.Initialized() ||
			n.Nominated(s.Clock) || s.justChanged(n) || spotIsDue && !n.capacityPool.IsSpot()
	})
	if !changing || seen.busySince.IsZero() {
		seen.busySince = s.Clock.Now()
	}
	requirements, settled := allowed.All(), !changing || s.Clock.Since(seen.busySince) >= s.Timing.RestAfterMove/3
	hasSpot := slices.ContainsFunc(offered, func(t *cloudprovider.InstanceType) bool {
		return t.Name != placement.PlaceholderType && t.Requirements.Intersects(requirements) == nil &&
			t.Offerings.Launchable().Compatible(requirements).HasCompatible(cloudprovider.SpotRequirement)
	})
	return timing{
		settled: settled,
		filling: !settled && slices.ContainsFunc(s.unscheduled, podutils.IsProvisionable) && !lo.EveryBy(pool.nodes, (*node).Initialized),
		inherited: pool.Generation == seen.firstGeneration && lo.EveryBy(pool.nodes, func(n *node) bool {
			record, launched := placement.RecordOf(n.NodeClaim)
			earlier := launched && record.ClusterUID == "" || n.NodeClaim.Annotations[v1alpha1.AnnotationSpreadSince] != ""
			return earlier && !n.NodeClaim.Status.LastPodEventTime.After(s.Started)
		}),
		hasSpot: hasSpot, awaitsSpot: spotIsDue && !hasSpot,
	}
}

// justChanged reports whether a pod has come to the node or left it within its consolidateAfter.
func (s *search) justChanged(n *node) bool {
	return n.nodePool != nil && disruptionutils.IsUnderConsolidateAfter(n.nodePool.NodePool, n.NodeClaim, s.Clock)
}

// canMove reports whether the pod may be moved by choice.
func (s *search) canMove(p *pod) bool {
	return p.node.open && !p.node.nodePool.filling && !p.protected && !p.rests && !s.moving.Has(p.workload.UID) && !s.busy.Has(p.node.name)
}

// canEmpty reports whether the node may be removed by choice. One without pods is left to core.
func (s *search) canEmpty(n *node) bool {
	return n.mayGo && len(n.pods) > 0 && n.nodePool.settled && lo.EveryBy(n.pods, s.canMove) && (n.capacityPool.IsSpot() || !n.nodePool.awaitsSpot)
}
