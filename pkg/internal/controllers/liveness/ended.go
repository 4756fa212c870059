package liveness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

// loss works out why a claim's instance has ended, and marks its capacity pool as unavailable. It reports false if the claim is going
// already, or if the answer is not in yet.
func (c *Controller) loss(ctx context.Context, claim *karpv1.NodeClaim, ended oci.Instance) (instance.Loss, bool) {
	loss := instance.Loss{Claim: claim, Deadline: c.Clock.Now()}
	if !claim.DeletionTimestamp.IsZero() {
		return loss, false
	}
	if noticed(claim) {
		// Whether OCI shows an instance as terminating during its notice is not known, so the evacuation goes on until
		// the instance has really ended.
		loss.Reason, loss.Message = "InstanceEnded", "The instance ended before its evacuation had finished."
		return loss, ended.State == oci.Terminated
	}
	if !is(claim, karpv1.ConditionTypeRegistered) {
		outcome, err := c.Cloud.LaunchOutcome(ctx, ended, claim.Annotations[v1alpha1.AnnotationWorkRequestID])
		if ended.State != oci.Terminated && (oci.IsTransient(err) || err == nil && !outcome.Finished) {
			return loss, false
		}
		if err != nil || !outcome.Finished {
			// Unless the offering becomes unavailable, the next claim would be the same launch.
			outcome.Failure = &oci.Error{Op: "LaunchInstance", Class: oci.Failed, Message: "the instance ended before it joined, and its work request gave no reason"}
		}
		record, recorded := placement.RecordOf(claim)
		if class := c.Classes.Await(ctx, claim.Spec.NodeClassRef.Name, 0); outcome.Failure != nil && recorded && class != nil {
			reason := launch.ReportFailure(c.Unavailable, class, record, outcome.Failure)
			loss.Reason, loss.Message = "LaunchFailed", fmt.Sprintf("OCI accepted %s, and then failed it: %s (%s)", record, reason.Cause, reason.Message)
			if outcome.Failure.Class == oci.Failed {
				c.Joins.Failed(class, record, "OCI failed the launch: "+reason.Message)
			}
			return loss, true
		}
	}
	loss.Reason, loss.Message = "InstanceEnded", "The instance was terminated from outside Karpenter."
	if ended.Preemptible {
		loss.Reason, loss.Message = instance.ReasonPreempted, "The instance ended without a notice. "+c.Reclaimer.StartCooldown(claim, "poll")
	}
	return loss, true
}

// noticed reports whether the claim is being evacuated ahead of the announced end of its instance.
func noticed(claim *karpv1.NodeClaim) bool {
	record, evacuating := drain.Of(claim)
	return evacuating && !record.Voluntary()
}

// freePods lets the pods and volumes of terminated instances move at once. No kubelet is left to confirm that the
// pods have stopped, so Kubernetes would keep them for minutes, and a StatefulSet would wait as long.
func (c *Controller) freePods(ctx context.Context, dead []*karpv1.NodeClaim) error {
	return errors.Join(loop.InParallel(ctx, instance.ListTimeout, dead, func(ctx context.Context, claim *karpv1.NodeClaim) error {
		name := claim.Status.NodeName
		if name == "" {
			return nil
		}
		// Others are writing to a node that has just died, and there may be no next round for it.
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return c.freeNode(ctx, name, claim.Status.ProviderID) })
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("freeing the pods of node %s: %w", name, err)
		}
		return nil
	})...)
}

func (c *Controller) freeNode(ctx context.Context, name, providerID string) error {
	// A node is named for its address, which a new instance may have been given by now. So read it afresh.
	node := &corev1.Node{}
	if err := c.Live.Get(ctx, client.ObjectKey{Name: name}, node); err != nil || node.Spec.ProviderID != providerID {
		return err
	}
	// This taint makes Kubernetes detach the node's volumes without waiting for them to be unmounted.
	if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }) {
		stored := node.DeepCopy()
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute})
		if err := c.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	var pods corev1.PodList
	if err := c.Kube.List(ctx, &pods, client.MatchingFields{"spec.nodeName": name}); err != nil {
		return err
	}
	var errs []error
	for i := range pods.Items {
		// A DaemonSet's pod would only come back, and a finished one is a record that its Job needs.
		if pod := &pods.Items[i]; !podutils.IsOwnedByDaemonSet(pod) && !podutils.IsTerminal(pod) {
			errs = append(errs, client.IgnoreNotFound(c.Kube.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})))
		}
	}
	return errors.Join(errs...)
}
