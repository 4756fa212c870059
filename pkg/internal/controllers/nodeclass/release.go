package nodeclass

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// release lets a deleted NodeClass go if no NodeClaim uses it, and no compartment would be forgotten with it. It
// deletes no claim: that is for their NodePool's owner.
func (c *Controller) release(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) (bool, error) {
	claims, err := c.claimsOf(ctx, nodeClass)
	if err != nil {
		return false, err
	}
	keep := func(reason, message string) (bool, error) {
		c.Recorder.Publish(events.Event{InvolvedObject: nodeClass, Type: corev1.EventTypeNormal, Reason: reason, Message: message, DedupeValues: []string{string(nodeClass.UID)}})
		return false, nil
	}
	users := lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) string { return claim.Name })
	if len(users) > 0 {
		return keep("WaitingForNodeClaims", fmt.Sprintf("Kept while %d NodeClaims use it, such as %s. Delete their NodePool, or point it at another NodeClass.",
			len(users), strings.Join(lo.Slice(users, 0, 3), ", ")))
	}
	if n := len(nodeClass.Status.StandbyNodes); n > 0 {
		return keep("WaitingForStandbyNodes", fmt.Sprintf("Kept until its %d standby nodes have been terminated.", n))
	}
	if ids := lo.Union(nodeClass.Status.CompartmentIDs, nodeClass.Status.VolumeCompartmentIDs); len(ids) > 0 {
		return keep("WaitingForInstances", fmt.Sprintf("Kept until a listing shows that none of its instances or volumes is left in %s. If the controller may no longer read that, remove the finalizer.",
			strings.Join(lo.Slice(ids, 0, 3), ", ")))
	}
	if stored := nodeClass.DeepCopy(); controllerutil.RemoveFinalizer(nodeClass, v1alpha1.TerminationFinalizer) {
		if err := c.Kube.Patch(ctx, nodeClass, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
			return false, fmt.Errorf("removing the finalizer: %w", err)
		}
	}
	return true, nil
}
