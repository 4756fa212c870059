package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// source is a node that is being evacuated. It is in one of three modes: it may be cancelled, it has an announced
// deadline, or its claim is deleted and it must finish.
type source struct {
	Record
	// claim is the cache's own, and is replaced in each round.
	claim *karpv1.NodeClaim
	// marked says that core has been told that the node is going.
	marked bool
	// roomless is since when one of its pods could have moved and fitted nowhere, or zero.
	roomless time.Time
	// replacements has the provider IDs of a voluntary evacuation's new nodes.
	replacements      []string
	replacementsReady bool
	// progressed is when the evacuation was first seen, its replacements joined or became ready, or a pod of one of its
	// workloads last moved.
	progressed time.Time
	// moves has the pods that were left in this round. It is empty while a voluntary evacuation's replacements boot.
	moves []move
}

func (s *source) mustFinish() bool  { return !s.claim.DeletionTimestamp.IsZero() }
func (s *source) cancellable() bool { return !s.mustFinish() && s.Voluntary() }
func (s *source) announced() bool   { return !s.mustFinish() && !s.Voluntary() }

// planned reports whether consolidation began the evacuation. It has launched all the nodes that the pods are to get.
func (s *source) planned() bool { return s.cancellable() && !s.ByCore }

// IsLeaving reports whether the claim is being evacuated or deleted.
func IsLeaving(claim *karpv1.NodeClaim) bool {
	_, evacuating := Of(claim)
	return evacuating || !claim.DeletionTimestamp.IsZero()
}

// evacuationOf returns the claim's stored Record, or the one that its deletion amounts to.
func evacuationOf(claim *karpv1.NodeClaim) (Record, bool) {
	if claim.DeletionTimestamp.IsZero() {
		return Of(claim)
	}
	return deletionOf(claim, claim.DeletionTimestamp.Time), awaitsDrain(claim)
}

// awaitsDrain reports whether the claim's node has worked, and core has not begun to drain it.
func awaitsDrain(claim *karpv1.NodeClaim) bool {
	conditions := claim.StatusConditions(status.WithObservedOnly())
	return conditions.IsTrue(karpv1.ConditionTypeInitialized) && conditions.Get(karpv1.ConditionTypeDrained) == nil
}

// deletionOf has the deadline at which core's drain would force pods off, if there is one.
func deletionOf(claim *karpv1.NodeClaim, deleted time.Time) Record {
	stored, _ := Of(claim)
	r := Record{Reason: cmp.Or(stored.Reason, disruptionReason(claim), "Deleted"), Since: deleted}
	if lifetime := claim.Spec.ExpireAfter.Duration; r.Reason == "Deleted" && lifetime != nil && !deleted.Before(claim.CreationTimestamp.Add(*lifetime)) {
		r.Reason = "Expired"
	}
	if end, err := time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]); err == nil {
		r.Deadline = end
	} else if grace := claim.Spec.TerminationGracePeriod; grace != nil {
		r.Deadline = deleted.Add(grace.Duration)
	}
	return r
}

// disruptionReason is why core's disruption loop chose the claim, or "" if it did not.
func disruptionReason(claim *karpv1.NodeClaim) string {
	if chosen := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDisruptionReason); chosen.IsTrue() {
		return chosen.Reason
	}
	return ""
}

// explain names the claim in an error. It drops a conflict, after which the next round tries again with a newer copy.
func (s *source) explain(err error) error {
	if client.IgnoreNotFound(err) == nil || apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("evacuating NodeClaim %s: %w", s.claim.Name, err)
}

// inspect reads the source's node and pods, and sets its moves. It reports whether the node is still busy with them,
// or can be left to core. The node is nil if there is none.
func (s *source) inspect(ctx context.Context, kube client.Client, clk clock.Clock, margin time.Duration) (node *corev1.Node, busy bool, err error) {
	node, pods, err := podsOn(ctx, kube, s.claim)
	pastDeadline := !s.Deadline.IsZero() && !clk.Now().Before(s.Deadline)
	if err != nil || node == nil || s.mustFinish() && (pastDeadline || isBroken(s.claim, node)) {
		return node, false, err
	}
	s.moves = lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (move, bool) { return s.moveOf(pod, clk, margin) })
	// As in core's drain, pods such as the cluster's DNS go once the others have stopped.
	if !s.announced() && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return goesBeforeCritical(pod, clk) }) {
		for i, m := range s.moves {
			s.moves[i].stays = m.stays || isCritical(m.pod)
		}
	}
	// Core's drain overlooks these pods, and would end the instance during their grace period.
	stopping := slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		unwatched := isReleased(pod) && !podutils.IsStuckTerminating(pod, clk) || s.announced() && podutils.ToleratesDisruptedNoScheduleTaint(pod)
		return unwatched && podutils.IsTerminating(pod) && !podutils.IsTerminal(pod)
	})
	return node, len(s.moves) > 0 || stopping && !pastDeadline, nil
}

func isCritical(pod *corev1.Pod) bool {
	return pod.Spec.PriorityClassName == "system-cluster-critical" || pod.Spec.PriorityClassName == "system-node-critical"
}

func goesBeforeCritical(pod *corev1.Pod, clk clock.Clock) bool {
	running := podutils.IsWaitingEviction(pod, clk) || isReleased(pod) && !podutils.IsTerminal(pod) && !podutils.IsStuckTerminating(pod, clk)
	return running && !isCritical(pod) && !podutils.IsOwnedByDaemonSet(pod)
}

// isBroken reports whether the node is dead or under repair. Its pods serve no one, so they should go at once.
func isBroken(claim *karpv1.NodeClaim, node *corev1.Node) bool {
	return nodeutils.GetCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue || disruptionReason(claim) == string(karpv1.DisruptionReasonUnhealthy)
}

// moveOf reports false for a pod that need not leave the node.
func (s *source) moveOf(pod *corev1.Pod, clk clock.Clock, margin time.Duration) (move, bool) {
	if !podutils.IsActive(pod) || !podutils.IsReschedulable(pod) && !isReleased(pod) {
		return move{}, false
	}
	m := move{pod: pod, source: s, stays: podutils.IsDoNotDisruptActive(pod, clk, nil) || s.announced() && RunsOnce(pod)}
	if !s.Deadline.IsZero() {
		m.evictBy = lo.Earliest(lo.Latest(EvictBy(pod, s.Deadline).Add(-margin), s.ForceFrom), s.Deadline.Add(-margin))
	}
	// The successor of a pod that tolerates the taint could land on this very node. So such a pod goes only at an
	// announced eviction deadline, and a successor that lands here ends with the node.
	if podutils.ToleratesDisruptedNoScheduleTaint(pod) && !isReleased(pod) {
		m.stays = true
		return m, s.announced() && pod.CreationTimestamp.Time.Before(lo.Latest(m.evictBy, s.Since).Truncate(time.Second))
	}
	return m, true
}

// podsOn returns the claim's node and all of its pods, which are the cache's own. The node is nil if there is none.
func podsOn(ctx context.Context, kube client.Client, claim *karpv1.NodeClaim) (*corev1.Node, []*corev1.Pod, error) {
	node := &corev1.Node{}
	if claim.Status.NodeName == "" {
		return nil, nil, nil
	}
	// A node is named for its address, which another instance may have been given by now.
	if err := kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node); err != nil || node.Spec.ProviderID != claim.Status.ProviderID {
		return nil, nil, client.IgnoreNotFound(err)
	}
	var pods corev1.PodList
	err := kube.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node.Name}, client.UnsafeDisableDeepCopy)
	return node, lo.ToSlicePtr(pods.Items), err
}
