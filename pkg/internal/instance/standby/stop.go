package standby

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// ReasonUsed is why a node that was being prepared is given up.
const ReasonUsed = "a pod that tolerates its taint has run on it"

// PreparedFor returns the NodePool of a claim that is launched only to become a standby node, and "" for any other claim.
func PreparedFor(claim *karpv1.NodeClaim) string {
	// A NodePool's template could copy the annotation to claims that run pods.
	if claim.Labels[karpv1.NodePoolLabelKey] != "" {
		return ""
	}
	return claim.Annotations[v1alpha1.AnnotationStandbyFor]
}

// HasRunPods reports whether the claim's node has any pod, even a finished one, that is not a DaemonSet's or a static one.
func (k *Keeper) HasRunPods(ctx context.Context, claim *karpv1.NodeClaim) (bool, error) {
	if claim.Status.NodeName == "" {
		return false, nil
	}
	var pods corev1.PodList
	if err := k.Kube.List(ctx, &pods, client.MatchingFields{"spec.nodeName": claim.Status.NodeName}, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("listing the pods of node %s: %w", claim.Status.NodeName, err)
	}
	return slices.ContainsFunc(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod) bool {
		return !podutils.IsOwnedByDaemonSet(pod) && !podutils.IsOwnedByNode(pod)
	}), nil
}

// StopInstead is asked before a claim's instance is terminated. If that is recorded as a standby node, it stops the
// instance and reports true. Once the instance has stopped it returns instance.ErrGone, so that core removes the Node and the claim.
func (k *Keeper) StopInstead(ctx context.Context, claim *karpv1.NodeClaim) (bool, error) {
	if PreparedFor(claim) == "" {
		return false, nil
	}
	class := &v1alpha1.OCINodeClass{}
	if err := k.Live.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading OCINodeClass %s: %w", claim.Spec.NodeClassRef.Name, err)
	}
	node, recorded := lo.Find(class.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool { return node.InstanceID == claim.Status.ProviderID })
	switch {
	case !recorded || node.State == v1alpha1.StandbyTerminating:
		return false, nil
	case node.State != v1alpha1.StandbyStopping:
		// Core has asked once more from a stale cache. The instance may be another claim's by now.
		return true, instance.ErrGone
	}
	switch used, err := k.HasRunPods(ctx, claim); {
	case err != nil:
		return false, err
	case used:
		return false, k.Discard(ctx, class.Name, node, ReasonUsed)
	}
	switch found, err := k.Inventory.Read(ctx, node.InstanceID); {
	case errors.Is(err, instance.ErrGone), err == nil && found.State.Ended():
		return false, nil
	case err != nil:
		return false, err
	case found.State == oci.Stopped:
		return true, instance.ErrGone
	case found.State != oci.Running:
		return true, nil
	}
	err := k.Cloud.Stop(ctx, node.InstanceID, "stop-"+string(claim.UID))
	if err != nil && !oci.IsTransient(err) {
		return false, k.Discard(ctx, class.Name, node, "OCI refused to stop it: "+oci.Explain(err))
	}
	return true, err
}
