// Package nodepool reports the mistakes in a NodePool that core's validation lets through. Such a NodePool is given
// no instance types, so without this report it would be Ready and launch nothing.
package nodepool

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

const reasonInvalid = "TemplateInvalid"

// Controller keeps the TemplateValid condition of this provider's NodePools.
type Controller struct {
	Kube     client.Client
	Recorder events.Recorder
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("nodepool.template").For(&karpv1.NodePool{}).Complete(reconcile.AsReconciler(c.Kube, c))
}

// Reconcile implements reconcile.ObjectReconciler.
func (c *Controller) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	if lo.FromPtr(pool.Spec.Template.Spec.NodeClassRef).Group != v1alpha1.Group {
		return reconcile.Result{}, nil
	}
	// This fills in core's own conditions where they are missing. That alone is no reason to write.
	conditions := pool.StatusConditions()
	stored := pool.DeepCopy()
	if mistake := bootstrap.CheckPool(pool); mistake != nil {
		message := "This NodePool launches nothing, because " + mistake.Error()
		conditions.SetFalse(v1alpha1.ConditionTemplateValid, reasonInvalid, message)
		c.Recorder.Publish(events.Event{InvolvedObject: pool, Type: corev1.EventTypeWarning, Reason: reasonInvalid, Message: message, DedupeValues: []string{string(pool.UID), message}})
	} else if err := conditions.Clear(v1alpha1.ConditionTemplateValid); err != nil {
		return reconcile.Result{}, fmt.Errorf("clearing the NodePool's condition: %w", err)
	}
	if equality.Semantic.DeepEqual(stored.Status, pool.Status) {
		return reconcile.Result{}, nil
	}
	// A conflict means that the NodePool has changed, and that change brings it here again.
	err := c.Kube.Status().Patch(ctx, pool, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, fmt.Errorf("writing the NodePool's status: %w", err)
	}
	return reconcile.Result{}, nil
}
