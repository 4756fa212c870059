package nodeclass

import (
	"context"

	"github.com/samber/lo"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drift"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// planRollouts updates the status, which IsDrifted obeys. Core asks that again for each claim when the status changes.
// Like IsDrifted it goes by the last good reading, and without one it leaves the status alone.
func (c *Controller) planRollouts(nodeClass *v1alpha1.OCINodeClass, claims []*karpv1.NodeClaim) []drift.Rollout {
	class := c.Classes.Get(nodeClass.Name)
	if class == nil {
		return nil
	}
	rollouts := drift.Plan(class, nodeClass.Status.Rollouts, claims)
	nodeClass.Status.Rollouts = lo.Map(rollouts, func(r drift.Rollout, _ int) v1alpha1.Rollout { return r.Rollout })
	return rollouts
}

func (c *Controller) claimsOf(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) ([]*karpv1.NodeClaim, error) {
	claims, err := instance.Claims(ctx, c.Kube)
	return lo.Filter(claims, func(claim *karpv1.NodeClaim, _ int) bool { return claim.Spec.NodeClassRef.Name == nodeClass.Name }), err
}

// followClaims has a NodeClass reconciled when one of its claims changes, since the claim may prove a rollout or need one.
func followClaims() handler.EventHandler {
	type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
	enqueue := func(object client.Object, q queue) {
		if claim, ok := object.(*karpv1.NodeClaim); ok && instance.IsOurs(claim) {
			q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}}, settle)
		}
	}
	return handler.Funcs{
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { enqueue(e.ObjectNew, q) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { enqueue(e.Object, q) },
	}
}
