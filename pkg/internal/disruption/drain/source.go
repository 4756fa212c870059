package drain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

// Taint is on a node while it is evacuated, with the reason as its value. Core's own taint would not do, since core
// strips it from nodes that it is not disrupting.
var Taint = corev1.Taint{Key: v1alpha1.TaintEvacuating, Effect: corev1.TaintEffectNoSchedule}

// balancerLead is how long before its deadline a node is taken out of load balancers, if it still has pods. Doing it
// at the notice would leave a load balancer with no backend at all when every node gets its notice at once.
const balancerLead = 30 * time.Second

// source is a node that is being evacuated.
type source struct {
	Record
	// claim is the cache's own, and is replaced in each round.
	claim *karpv1.NodeClaim
	// marked says that core has been told that the node is going.
	marked bool
	// replacements has the provider IDs of a voluntary evacuation's new nodes.
	replacements      []string
	replacementsReady bool
	// progressed is when the evacuation was first seen, its replacements joined or became ready, or a pod was last evicted.
	progressed time.Time
	// moves has the pods that were left in this round. It is empty while a voluntary evacuation's replacements boot.
	moves []move
}

// needsCore reports whether core should make room for the node's pods. It should not for a node that is consolidated
// onto nodes which Karpenter does not manage: to keep the pods spread, it would launch a node in its place.
func (s *source) needsCore() bool { return !s.Voluntary() || s.Replacements > 0 }

// explain names the claim in an error. It drops a conflict, after which the next round tries again with a newer copy.
func (s *source) explain(err error) error {
	if client.IgnoreNotFound(err) == nil || apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("evacuating NodeClaim %s: %w", s.claim.Name, err)
}

// movesOf returns those of the node's pods that have to leave it.
func (s *source) movesOf(pods []*corev1.Pod, clk clock.Clock) []move {
	return lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (move, bool) {
		m := move{pod: pod, source: s}
		if !s.Voluntary() {
			m.evictBy = lo.Earliest(lo.Latest(EvictBy(pod, s.Deadline), s.ForceFrom), s.Deadline.Add(-margin))
			m.stays = IsLeftToFinish(pod, clk)
		}
		// The successor of a pod that tolerates the taint could land on this very node. So such a pod goes only at its
		// eviction deadline, and a successor that lands here ends with the node.
		if podutils.ToleratesDisruptedNoScheduleTaint(pod) {
			m.stays = true
			return m, !s.Voluntary() && pod.CreationTimestamp.Time.Before(lo.Latest(m.evictBy, s.Since).Truncate(time.Second))
		}
		return m, true
	})
}

// tendSources looks after each node that has a record, and returns the pods that should move now.
func (e *Mover) tendSources(ctx context.Context, claims []*karpv1.NodeClaim, owners *workloads) ([]move, error) {
	e.trackSources(claims)
	sources := lo.Values(e.sources)
	errs := loop.InParallel(ctx, callTimeout, sources, func(ctx context.Context, s *source) error {
		return s.explain(e.tend(ctx, s, claims))
	})
	moves := lo.FlatMap(sources, func(s *source, _ int) []move { return s.moves })
	for i := range moves {
		moves[i].workload = owners.ownerOf(ctx, moves[i].pod).workload
	}
	return moves, errors.Join(append(errs, e.markSources(ctx))...)
}

// trackSources brings the sources in line with the claims' records. Once a claim is deleted, core drains what is left.
func (e *Mover) trackSources(claims []*karpv1.NodeClaim) {
	before := e.sources
	e.sources = map[string]*source{}
	for _, claim := range claims {
		id := claim.Status.ProviderID
		record, evacuating := Of(claim)
		s := before[id]
		switch {
		case !claim.DeletionTimestamp.IsZero():
		case evacuating:
			s = lo.CoalesceOrEmpty(s, &source{progressed: e.Clock.Now()})
			s.Record, s.claim, s.moves = record, claim, nil
			e.sources[id] = s
		case s != nil:
			// The evacuation was cancelled. The node controller takes the taint away.
			if s.marked {
				e.Cluster.UnmarkForDeletion(id)
			}
			e.Cluster.MarkUnconsolidated()
		}
	}
}

func (e *Mover) tend(ctx context.Context, s *source, claims []*karpv1.NodeClaim) error {
	node, pods, err := e.read(ctx, s.claim)
	if err != nil {
		return err
	}
	if s.Voluntary() {
		ready, obstacle := e.reviewVoluntary(s, node, pods, claims)
		if obstacle != "" {
			return e.cancel(ctx, s, obstacle)
		}
		// A replacement is empty until the pods arrive, and core does not remove a node that is nominated.
		for _, id := range s.replacements {
			e.Cluster.NominateNodeForPod(ctx, id)
		}
		if !ready {
			return e.taint(ctx, s, node)
		}
	}
	if s.moves = s.movesOf(pods, e.Clock); len(s.moves) == 0 {
		if stopping, err := e.stoppingUnwatched(ctx, s, node); stopping || err != nil {
			return err
		}
		return e.finish(ctx, s)
	}
	// No pod is evicted while its successor could still be scheduled here.
	if err := e.taint(ctx, s, node); err != nil {
		s.moves = lo.Map(s.moves, func(m move, _ int) move { m.stays = true; return m })
		return err
	}
	return nil
}

// read returns the claim's node, or nil if it has none, and the pods on it that have yet to be evicted.
func (e Core) read(ctx context.Context, claim *karpv1.NodeClaim) (*corev1.Node, []*corev1.Pod, error) {
	if claim.Status.NodeName == "" {
		return nil, nil, nil
	}
	node := &corev1.Node{}
	// A node is named for its address, which another instance may have been given by now.
	if err := e.Kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node); err != nil || node.Spec.ProviderID != claim.Status.ProviderID {
		return nil, nil, client.IgnoreNotFound(err)
	}
	pods, err := nodeutils.GetPods(ctx, e.Kube, node.Name)
	return node, lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) && podutils.IsReschedulable(pod) }), err
}

// stoppingUnwatched reports whether a pod that tolerates every taint is still using its grace period. Core's drain
// overlooks such a pod, and would end the instance under it.
func (e *Mover) stoppingUnwatched(ctx context.Context, s *source, node *corev1.Node) (bool, error) {
	if node == nil || !e.Clock.Now().Before(s.Deadline) {
		return false, nil
	}
	pods, err := nodeutils.GetPods(ctx, e.Kube, node.Name)
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return podutils.IsTerminating(pod) && !podutils.IsTerminal(pod) && podutils.ToleratesDisruptedNoScheduleTaint(pod)
	}), err
}

// taint keeps new pods off the node, and takes it out of load balancers when its deadline is near.
func (e Core) taint(ctx context.Context, s *source, node *corev1.Node) error {
	if node == nil {
		return nil
	}
	stored := node.DeepCopy()
	taint := corev1.Taint{Key: Taint.Key, Value: s.Reason, Effect: Taint.Effect}
	if !slices.Contains(node.Spec.Taints, taint) {
		node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&Taint) }), taint)
	}
	if !s.Voluntary() && s.Deadline.Sub(e.Clock.Now()) <= balancerLead && !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "karpenter")
	}
	if equality.Semantic.DeepEqual(node.Spec.Taints, stored.Spec.Taints) && maps.Equal(node.Labels, stored.Labels) {
		return nil
	}
	// The patch replaces the whole list, so without the lock it could undo someone else's taint.
	return e.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

// finish deletes the claim. Core then waits for the pods to stop and their volumes to detach, and ends the instance.
func (e *Mover) finish(ctx context.Context, s *source) error {
	if err := e.Kube.Delete(ctx, s.claim.DeepCopy(), client.Preconditions{UID: &s.claim.UID, ResourceVersion: &s.claim.ResourceVersion}); err != nil {
		return err
	}
	if s.Voluntary() {
		countDisrupted(s)
	}
	return nil
}

// markSources tells core which nodes are going, so that it counts their pods as needing room and the nodes as giving
// none. The mark is in memory only, and core clears it when a command of its own for the node fails.
func (e *Mover) markSources(ctx context.Context) error {
	if len(e.sources) == 0 {
		return nil
	}
	var unmarked []*source
	for n := range e.Cluster.Nodes() {
		if s := e.sources[n.ProviderID()]; s != nil && len(s.moves) > 0 && s.needsCore() && !n.MarkedForDeletion() {
			unmarked = append(unmarked, s)
		}
	}
	nodePools := sets.New[string]()
	for _, s := range unmarked {
		e.Cluster.MarkForDeletion(s.claim.Status.ProviderID)
		s.marked, e.lastSimulation.simulated = true, time.Time{}
		nodePools.Insert(s.claim.Labels[karpv1.NodePoolLabelKey])
	}
	return e.refillStatic(ctx, sets.List(nodePools))
}
