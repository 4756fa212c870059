package coreadapter

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/node/termination"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	controllerutils "sigs.k8s.io/karpenter/pkg/utils/controller"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
)

// Drainer moves a node's pods in place of core's drain, which would evict them all at once.
type Drainer interface {
	// TakeOver is asked when core's disruption queue is about to delete a claim. If it reports true, the claim stays.
	TakeOver(context.Context, *karpv1.NodeClaim) (bool, error)
	// Holds reports whether core must not drain the Node yet. Once that ends, the Drainer deletes the Node.
	Holds(context.Context, *corev1.Node) (bool, error)
}

// WithDrainer is a client for core's controllers that leaves two of their deletions to a Drainer.
type WithDrainer struct {
	client.Client
	Drainer Drainer
}

// Delete implements client.Writer. Core's queue takes a claim that stays for deleted, and leaves its node marked.
func (c WithDrainer) Delete(ctx context.Context, object client.Object, opts ...client.DeleteOption) error {
	var stays bool
	var err error
	switch object := object.(type) {
	case *karpv1.NodeClaim:
		if injection.GetControllerName(ctx) == new(disruption.Queue).Name() {
			stays, err = c.Drainer.TakeOver(ctx, object)
		}
	case *corev1.Node:
		// Core deletes the Node of a deleted claim at once, which takes it out of load balancers while its pods serve.
		stays, err = c.Drainer.Holds(ctx, object)
	}
	if stays || err != nil {
		return err
	}
	return c.Client.Delete(ctx, object, opts...)
}

// HoldTermination keeps core from draining a Node that someone else has deleted, for as long as the Drainer holds it.
func (all Controllers) HoldTermination(kube client.Client, provider cloudprovider.CloudProvider, drainer Drainer) error {
	core, err := Find[*termination.Controller](all)
	if err != nil {
		return err
	}
	return Replace[*termination.Controller](all, heldTermination{core, kube, provider, drainer})
}

type heldTermination struct {
	core     *termination.Controller
	kube     client.Client
	provider cloudprovider.CloudProvider
	drainer  Drainer
}

// Register uses the name, the concurrency and the pauses of core's controller.
func (t heldTermination) Register(ctx context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named(t.core.Name()).
		For(&corev1.Node{}, builder.WithPredicates(nodeutils.IsManagedPredicateFuncs(t.provider))).
		WithOptions(controller.Options{
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, 10*time.Second),
			MaxConcurrentReconciles: controllerutils.LinearScaleReconciles(controllerutils.CPUCount(ctx), 100, 5000),
		}).
		Complete(reconcile.AsReconciler(m.GetClient(), t))
}

func (t heldTermination) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	if node.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, nil
	}
	switch held, err := t.drainer.Holds(ctx, node); {
	case err != nil:
		return reconcile.Result{}, err
	case !held:
		return t.core.Reconcile(ctx, node)
	}
	// Deleting the claim is core's first step too. It starts the terminationGracePeriod, and the launch of a replacement.
	claim, err := nodeutils.NodeClaimForNode(ctx, t.kube, node)
	if err == nil && claim.DeletionTimestamp.IsZero() {
		err = client.IgnoreNotFound(t.kube.Delete(ctx, claim))
	}
	if err != nil {
		return reconcile.Result{}, fmt.Errorf("deleting the node's NodeClaim: %w", err)
	}
	return reconcile.Result{RequeueAfter: time.Second}, nil
}
