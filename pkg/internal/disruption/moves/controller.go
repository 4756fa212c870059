package moves

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Controller only watches, so it also sees the pods that core drains and those that die with their node. A restart loses
// the moves whose successors do not run yet.
type Controller struct {
	kube    client.Client
	tracker *tracker
}

// NewController returns a Controller. causeOfRoute says why a pod is meant to leave a node that stays, or "".
func NewController(kube client.Client, clk clock.PassiveClock, causeOfRoute func(types.UID) string) *Controller {
	return &Controller{kube: kube, tracker: newTracker(clk, causeOfRoute)}
}

// MadeBy returns the move that made the pod, or the zero Move. Unlike [Of], it knows of one that is yet to be written.
func (c *Controller) MadeBy(pod *corev1.Pod) Move { return c.tracker.madeBy(pod) }

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	t := c.tracker
	claims := handler.TypedFuncs[*karpv1.NodeClaim, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*karpv1.NodeClaim], _ queue) {
			t.claimChanged(e.Object)
		},
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*karpv1.NodeClaim], _ queue) {
			t.claimChanged(e.ObjectNew)
		},
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*karpv1.NodeClaim], _ queue) { t.claimGone(e.Object) },
	}
	pods := handler.TypedFuncs[*corev1.Pod, reconcile.Request]{
		CreateFunc: func(_ context.Context, e event.TypedCreateEvent[*corev1.Pod], _ queue) { t.podAdded(e.Object) },
		DeleteFunc: func(_ context.Context, e event.TypedDeleteEvent[*corev1.Pod], _ queue) { t.podGone(e.Object) },
		UpdateFunc: func(_ context.Context, e event.TypedUpdateEvent[*corev1.Pod], q queue) {
			// After a gap in the watch, a StatefulSet's pod and its successor can come as one change.
			if e.ObjectOld.UID != e.ObjectNew.UID {
				t.podGone(e.ObjectOld)
				t.podAdded(e.ObjectNew)
			} else {
				t.podChanged(e.ObjectOld, e.ObjectNew)
			}
			if _, due := t.toWrite(e.ObjectNew); due {
				q.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(e.ObjectNew)})
			}
		},
	}
	return ctrl.NewControllerManagedBy(m).Named("pod.moves").
		WatchesRawSource(source.Kind(m.GetCache(), &karpv1.NodeClaim{}, claims)).
		WatchesRawSource(source.Kind(m.GetCache(), &corev1.Pod{}, pods)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile implements reconcile.ObjectReconciler.
func (c *Controller) Reconcile(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	move, due := c.tracker.toWrite(pod)
	if !due {
		return reconcile.Result{}, nil
	}
	stored := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationMoved, string(lo.Must(json.Marshal(move))))
	err := client.IgnoreNotFound(c.kube.Patch(ctx, pod, client.MergeFrom(stored)))
	if err != nil {
		err = fmt.Errorf("recording why pod %s moved: %w", move.Pod, err)
	}
	switch {
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		// An admission policy would refuse it again.
		c.tracker.written(pod)
		return reconcile.Result{}, reconcile.TerminalError(err)
	case err == nil:
		c.tracker.written(pod)
	}
	return reconcile.Result{}, err
}
