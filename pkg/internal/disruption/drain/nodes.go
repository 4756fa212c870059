package drain

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

// Taint is on a node while it is evacuated, with the reason as its value. Core's own taint would not do, since core
// strips it from nodes that it is not disrupting.
var Taint = corev1.Taint{Key: v1alpha1.TaintEvacuating, Effect: corev1.TaintEffectNoSchedule}

// balancerLead is how long before its deadline a node is taken out of load balancers, if it still has pods. Doing it
// at the notice would leave a load balancer with no backend at all when every node gets its notice at once.
const balancerLead = 30 * time.Second

// tendSources looks after each node that is being evacuated, and returns the pods that should move now.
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

// trackSources brings the sources in line with the claims.
func (e *Mover) trackSources(claims []*karpv1.NodeClaim) {
	before := e.sources
	e.sources = map[string]*source{}
	for _, claim := range claims {
		id := claim.Status.ProviderID
		record, evacuating := evacuationOf(claim)
		s := before[id]
		switch {
		case evacuating:
			s = lo.CoalesceOrEmpty(s, &source{progressed: e.Clock.Now()})
			s.Record, s.claim, s.moves, s.marked = record, claim, nil, s.marked || record.ByCore
			e.sources[id] = s
		case s != nil && claim.DeletionTimestamp.IsZero():
			// The evacuation was cancelled. The node controller takes the taint away.
			if s.marked {
				e.Cluster.UnmarkForDeletion(id)
			}
			e.Cluster.MarkUnconsolidated()
		}
	}
}

func (e *Mover) tend(ctx context.Context, s *source, claims []*karpv1.NodeClaim) error {
	node, busy, err := s.inspect(ctx, e.Kube, e.Clock, e.EvictionMargin)
	if err != nil {
		return err
	}
	if s.cancellable() {
		ready, obstacle := e.reviewVoluntary(s, node, claims)
		if obstacle != "" {
			defer func() { s.moves = nil }()
			return e.cancel(ctx, s, obstacle)
		}
		// A replacement is empty until the pods arrive, and core does not remove a node that is nominated.
		for _, id := range s.replacements {
			e.Cluster.NominateNodeForPod(ctx, id)
		}
		if !ready {
			s.moves, busy = nil, true
		}
	}
	if !busy {
		return e.finish(ctx, s, node)
	}
	// No pod moves while its successor could still be scheduled here.
	if err := e.taint(ctx, s, node); err != nil {
		s.moves = lo.Map(s.moves, func(m move, _ int) move { m.stays = true; return m })
		return err
	}
	return nil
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
	// Other programs know a departing node by core's taint, which core does not strip once the claim is deleted.
	if s.mustFinish() && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&karpv1.DisruptedNoScheduleTaint) }) {
		node.Spec.Taints = append(node.Spec.Taints, karpv1.DisruptedNoScheduleTaint)
	}
	if !s.Deadline.IsZero() && s.Deadline.Sub(e.Clock.Now()) <= balancerLead && !metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers) {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "karpenter")
	}
	if equality.Semantic.DeepEqual(node.Spec.Taints, stored.Spec.Taints) && maps.Equal(node.Labels, stored.Labels) {
		return nil
	}
	// The patch replaces the whole list, so without the lock it could undo someone else's taint.
	return e.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

// finish leaves the node to core, which waits for its pods to stop, evicts those of DaemonSets, waits for volumes to
// detach, and ends the instance.
func (e *Mover) finish(ctx context.Context, s *source, node *corev1.Node) error {
	if s.mustFinish() {
		if node == nil || !node.DeletionTimestamp.IsZero() {
			return nil
		}
		return e.Kube.Delete(ctx, node, client.Preconditions{UID: &node.UID})
	}
	if err := e.Kube.Delete(ctx, s.claim.DeepCopy(), client.Preconditions{UID: &s.claim.UID, ResourceVersion: &s.claim.ResourceVersion}); err != nil {
		return err
	}
	if s.Voluntary() && !s.ByCore {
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
		if s := e.sources[n.ProviderID()]; s != nil && len(s.moves) > 0 && !s.planned() && !n.MarkedForDeletion() {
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
