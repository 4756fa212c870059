// Package cordon keeps new pods off the nodes that are due to go under the Cordon policy, and notes when such a node
// has emptied. The disruption loop then removes it.
package cordon

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// Core strips its own taint from nodes that it is not disrupting, and spec.unschedulable belongs to people.
var taint = corev1.Taint{Key: v1alpha1.TaintCordoned, Effect: corev1.TaintEffectNoSchedule}

// Controller owns the provider's taint and the empty-since annotation.
type Controller struct {
	Kube     client.Client
	Clock    clock.Clock
	Recorder events.Recorder
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).
		Named("oci.cordon").
		For(&karpv1.NodeClaim{}).
		Watches(&v1alpha1.OCINodeClass{}, nodeclaimutils.NodeClassEventHandler(c.Kube), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, node client.Object) []reconcile.Request {
			return c.claimsOfCordoned(ctx, node.(*corev1.Node))
		})).
		Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, pod client.Object) []reconcile.Request {
			var node corev1.Node
			if c.Kube.Get(ctx, client.ObjectKey{Name: pod.(*corev1.Pod).Spec.NodeName}, &node, client.UnsafeDisableDeepCopy) != nil {
				return nil
			}
			return c.claimsOfCordoned(ctx, &node)
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 10}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// claimsOfCordoned spares the controller the churn of all other nodes. An update is mapped both before and after the
// change, so the removal of the taint gets through.
func (c *Controller) claimsOfCordoned(ctx context.Context, node *corev1.Node) []reconcile.Request {
	if !slices.ContainsFunc(node.Spec.Taints, isOurs) {
		return nil
	}
	claims, _ := nodeutils.GetNodeClaims(ctx, c.Kube, node)
	return lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) reconcile.Request {
		return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(claim)}
	})
}

// Reconcile cordons or releases a claim's node.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	if !instance.IsOurs(claim) || claim.Status.NodeName == "" || !claim.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, nil
	}
	policies, err := advisory.ReadPolicies(ctx, c.Kube)
	if err != nil {
		return reconcile.Result{}, err
	}
	reason := policies.CordonReason(claim)
	switch err := c.apply(ctx, claim, reason); {
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	case err != nil || reason == "":
		return reconcile.Result{}, client.IgnoreNotFound(err)
	default:
		// No event marks the moment at which a terminating pod counts as stuck.
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	}
}

func (c *Controller) apply(ctx context.Context, claim *karpv1.NodeClaim, reason cloudprovider.DriftReason) error {
	if err := c.setTaint(ctx, claim, reason); err != nil {
		return err
	}
	empty := false
	if reason != "" {
		pods, err := nodeutils.GetPods(ctx, c.Kube, claim.Status.NodeName)
		if err != nil {
			return fmt.Errorf("listing the node's pods: %w", err)
		}
		empty = !slices.ContainsFunc(pods, c.isWork)
	}
	return c.setEmpty(ctx, claim, empty)
}

// isWork differs from core's test in counting a pod that is shutting down, which may be finishing its job.
func (c *Controller) isWork(pod *corev1.Pod) bool {
	return !podutils.IsTerminal(pod) && !podutils.IsStuckTerminating(pod, c.Clock) &&
		!podutils.IsOwnedByDaemonSet(pod) && !podutils.IsOwnedByNode(pod)
}

func (c *Controller) setTaint(ctx context.Context, claim *karpv1.NodeClaim, reason cloudprovider.DriftReason) error {
	node := &corev1.Node{}
	if err := c.Kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node); err != nil {
		return fmt.Errorf("reading the node: %w", err)
	}
	if slices.ContainsFunc(node.Spec.Taints, isOurs) == (reason != "") {
		return nil
	}
	stored := node.DeepCopy()
	event := events.Event{InvolvedObject: node, Type: corev1.EventTypeNormal}
	if reason != "" {
		node.Spec.Taints = append(node.Spec.Taints, taint)
		event.Reason, event.Message = "Cordoned", fmt.Sprintf("Takes no new pods (%s), and goes once it is empty", reason)
	} else {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isOurs)
		event.Reason, event.Message = "Uncordoned", "No longer due to go under the Cordon policy"
	}
	// The patch replaces the whole list, so without the lock it could undo someone else's taint.
	if err := c.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing the node's taints: %w", err)
	}
	c.Recorder.Publish(event)
	return nil
}

func (c *Controller) setEmpty(ctx context.Context, claim *karpv1.NodeClaim, empty bool) error {
	stored := claim.DeepCopy()
	if !empty {
		delete(claim.Annotations, v1alpha1.AnnotationEmptySince)
	} else if _, err := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationEmptySince]); err != nil {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationEmptySince, c.Clock.Now().UTC().Format(time.RFC3339))
	}
	if maps.Equal(stored.Annotations, claim.Annotations) {
		return nil
	}
	if err := c.Kube.Patch(ctx, claim, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("noting whether the node is empty: %w", err)
	}
	return nil
}

func isOurs(t corev1.Taint) bool { return t.MatchTaint(&taint) }
