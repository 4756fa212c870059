package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

// AvoidTaint outweighs kube-scheduler's preference for the emptiest node, and keeps no pod from running.
var AvoidTaint = corev1.Taint{Key: v1alpha1.TaintAvoid, Effect: corev1.TaintEffectPreferNoSchedule}

const (
	// mostRivals is the most nodes that are tainted for one wave. With more, room is not scarce enough to be worth it.
	mostRivals = 50
	// successorTimeout is how long a wave waits for the successors of the last to be scheduled.
	successorTimeout = 5 * time.Second
)

// wave is the pods that were last sent to one destination.
type wave struct {
	moves []move
	sent  time.Time
}

// hasLanded reports whether the last wave's successors have been scheduled, or are waited for no longer.
func (e *Mover) hasLanded(ctx context.Context, owners *workloads) bool {
	gone := lo.Map(podsOf(e.lastWave.moves), uidOf)
	return lo.EveryBy(e.lastWave.moves, func(m move) bool {
		// A StatefulSet makes the successor only once the pod has stopped.
		if e.Clock.Since(e.lastWave.sent) > successorTimeout+lo.Ternary(m.workload.kind == "StatefulSet", min(gracePeriod(m.pod), time.Minute), 0) {
			return true
		}
		siblings, _ := owners.siblings(ctx, m.pod)
		return owners.ownerOf(ctx, m.pod).replicas <= lo.CountBy(siblings, func(pod *corev1.Pod) bool {
			return pod.Spec.NodeName != "" && !isReleased(pod) && !slices.Contains(gone, pod.UID)
		})
	})
}

// steer returns those of the chosen pods that may go now. Pods with a route go to one destination at a time, and only
// once every other node that has room for them bears AvoidTaint. So do the origins, to keep new pods off them.
func (e *Mover) steer(ctx context.Context, chosen []move, origins sets.Set[string]) ([]move, error) {
	routed, going := lo.FilterReject(chosen, func(m move, _ int) bool { return m.to != nil })
	// Core sees no room on a tainted node, and would launch more than the pods of a preempted one need.
	// A node that is held up for long has had its room made.
	if lo.SomeBy(lo.Values(e.sources), func(s *source) bool {
		return !s.planned() && len(s.moves) > 0 && e.Clock.Since(s.progressed) < routesLast
	}) {
		_, err := e.avoid(ctx, nil)
		return chosen, err
	}
	if len(e.lastWave.moves) > 0 {
		return going, nil
	}
	if len(routed) == 0 {
		_, err := e.avoid(ctx, origins)
		return going, err
	}
	to := lo.Min(lo.Map(routed, func(m move, _ int) string { return m.to.Name }))
	routed = lo.Filter(routed, func(m move, _ int) bool { return m.to.Name == to })
	// If a taint is refused, the pods go without it.
	shown, err := e.avoid(ctx, origins.Union(e.rivalsFor(podsOf(routed))).Delete(to))
	if shown || err != nil {
		e.lastWave = wave{routed, e.Clock.Now()}
	}
	return append(going, e.lastWave.moves...), err
}

// rivalsFor names the Nodes on which kube-scheduler could put one of the pods.
func (e *Mover) rivalsFor(pods []*corev1.Pod) sets.Set[string] {
	rivals := sets.New[string]()
	for n := range e.Cluster.Nodes() {
		if n.Managed() && n.Initialized() && isStaying(n) && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
			return resources.Fits(resources.RequestsForPods(pod), n.Available()) &&
				scheduling.NewLabelRequirements(n.Labels()).IsCompatible(scheduling.NewStrictPodRequirements(pod))
		}) {
			rivals.Insert(n.Name())
		}
	}
	return lo.Ternary(len(rivals) > mostRivals, nil, rivals)
}

// avoid puts AvoidTaint on the named Nodes and takes it off all others. It reports whether the cache showed that already.
func (e *Mover) avoid(ctx context.Context, names sets.Set[string]) (bool, error) {
	var wrong []*corev1.Node
	for n := range e.Cluster.Nodes() {
		if n.Node != nil && slices.Contains(n.Node.Spec.Taints, AvoidTaint) != names.Has(n.Node.Name) {
			wrong = append(wrong, n.Node)
		}
	}
	return len(wrong) == 0, errors.Join(loop.InParallel(ctx, callTimeout, wrong, func(ctx context.Context, stored *corev1.Node) error {
		node := stored.DeepCopy()
		if node.Spec.Taints = lo.Without(node.Spec.Taints, AvoidTaint); names.Has(node.Name) {
			node.Spec.Taints = append(node.Spec.Taints, AvoidTaint)
		}
		err := e.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
		return lo.Ternary(apierrors.IsConflict(err), nil, client.IgnoreNotFound(err))
	})...)
}
