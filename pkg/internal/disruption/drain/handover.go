package drain

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
)

// Handover decides which of core's removals the Mover carries out. It implements coreadapter.Drainer.
type Handover struct {
	// Kube reads from the informers' cache.
	Kube           client.Client
	Clock          clock.Clock
	EvictionMargin time.Duration
}

// TakeOver turns core's deletion of a drifted claim into an evacuation that can be cancelled. Any other
// claim is deleted, and its evacuation then must finish.
func (h Handover) TakeOver(ctx context.Context, chosen *karpv1.NodeClaim) (bool, error) {
	claim, nodePool := &karpv1.NodeClaim{}, &karpv1.NodePool{}
	if err := errors.Join(
		h.Kube.Get(ctx, client.ObjectKeyFromObject(chosen), claim),
		h.Kube.Get(ctx, client.ObjectKey{Name: chosen.Labels[karpv1.NodePoolLabelKey]}, nodePool),
	); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	// A terminationGracePeriod runs from the deletion. The replacement of a static or reserved node may have to wait
	// until that node has gone. And core may just have given its own copy of the claim a termination time.
	bounded := !deletionOf(chosen, h.Clock.Now()).Deadline.IsZero()
	terminateFirst := options.FromContext(ctx).FeatureGates.TerminateFirstDrift && claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeReserved
	if bounded || terminateFirst || nodePool.Spec.Replicas != nil || !claim.DeletionTimestamp.IsZero() {
		return false, nil
	}
	record := Record{Reason: disruptionReason(claim), Since: h.Clock.Now(), ByCore: true}
	s := &source{Record: record, claim: claim}
	node, busy, err := s.inspect(ctx, h.Kube, h.Clock, h.EvictionMargin)
	if !busy || isBroken(claim, node) {
		return false, err
	}
	if record.Reason == "" {
		return false, errors.New("the cache does not show yet why the claim is disrupted")
	}
	return true, Begin(ctx, h.Kube, claim, record)
}

// Holds reports whether the Node, which is deleted or about to be, has pods for the Mover.
func (h Handover) Holds(ctx context.Context, node *corev1.Node) (bool, error) {
	claims, err := nodeutils.GetNodeClaims(ctx, h.Kube, node)
	if err != nil || len(claims) != 1 {
		return false, err
	}
	claim := claims[0]
	claim.DeletionTimestamp = cmp.Or(claim.DeletionTimestamp, new(metav1.NewTime(h.Clock.Now())))
	record, evacuating := evacuationOf(claim)
	if !evacuating {
		return false, nil
	}
	_, busy, err := (&source{Record: record, claim: claim}).inspect(ctx, h.Kube, h.Clock, h.EvictionMargin)
	return busy, err
}
