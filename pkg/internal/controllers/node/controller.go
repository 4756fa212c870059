// Package node undoes what OKE does to a new node behind Karpenter's back, learns the node's real resources, lets
// its planned pods on first, takes the taint off a node whose evacuation was cancelled, and prepares each node to outlive its claim.
package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/awslabs/operatorpkg/reasonable"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Controller reconciles the Nodes of the provider's claims.
type Controller struct {
	Kube      client.Client
	Clock     clock.PassiveClock
	Offerings *instancetype.Builder
	Planned   PlannedPods
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("node.oke").
		For(&corev1.Node{}).
		Watches(&karpv1.NodeClaim{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
			if claim, ok := o.(*karpv1.NodeClaim); ok && claim.Status.NodeName != "" {
				return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: claim.Status.NodeName}}}
			}
			return nil
		})).
		WithOptions(controller.Options{MaxConcurrentReconciles: 20, RateLimiter: reasonable.RateLimiter()}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile implements reconcile.ObjectReconciler.
func (c *Controller) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	if node.Spec.ProviderID == "" || !node.DeletionTimestamp.IsZero() {
		return reconcile.Result{}, nil
	}
	claims, err := instance.Claims(ctx, c.Kube, nodeclaimutils.ForProviderID(node.Spec.ProviderID))
	if err != nil || len(claims) != 1 {
		return reconcile.Result{}, err
	}
	if o, ok := observe(node, claims[0]); ok {
		c.Offerings.Observe(o, c.Clock.Now())
	}
	system, err := instance.SystemNamespace(ctx, c.Kube)
	if err != nil {
		return reconcile.Result{}, err
	}
	stored := node.DeepCopy()
	restoreLabelsAndTaints(node, claims[0])
	adoption.Protect(node, claims[0], system)
	again, err := c.Planned.open(ctx, node, claims[0])
	if err != nil {
		return reconcile.Result{}, err
	}
	if equality.Semantic.DeepEqual(stored, node) {
		return reconcile.Result{RequeueAfter: again}, nil
	}
	// The patch brings the node back here. After a conflict, the change that caused it does.
	err = c.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return reconcile.Result{}, fmt.Errorf("updating the node's labels, taints and owners: %w", err)
	}
	return reconcile.Result{}, nil
}

// okeTaints are those that OKE may add unasked. Core cannot simulate them, so the pod that a node was bought for
// would not run on it. Whoever wants one declares it in the NodePool.
var okeTaints = []string{v1alpha1.TaintPreemptible, catalog.NVIDIA.Resource(), catalog.AMD.Resource()}

func restoreLabelsAndTaints(node *corev1.Node, claim *karpv1.NodeClaim) {
	// The cloud controller manager writes the bare shape, for which core has no price and so consolidates nothing.
	// It also keeps copying the beta label onto the stable one, so both must be right. Core's registration sets
	// both, and a patch ahead of it would only make it start again.
	if name := claim.Labels[corev1.LabelInstanceTypeStable]; name != "" && claim.Status.NodeName != "" {
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelInstanceTypeStable, name)
		metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelInstanceType, name)
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
		if taint.MatchTaint(&drain.Taint) {
			return !drain.IsLeaving(claim)
		}
		return addedByOKE(taint, claim)
	})
}

func addedByOKE(taint corev1.Taint, claim *karpv1.NodeClaim) bool {
	declared := func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
	return slices.Contains(okeTaints, taint.Key) && taint.Effect == corev1.TaintEffectNoSchedule &&
		!slices.ContainsFunc(claim.Spec.Taints, declared) && !slices.ContainsFunc(claim.Spec.StartupTaints, declared)
}

func observe(node *corev1.Node, claim *karpv1.NodeClaim) (instancetype.Observation, bool) {
	record, ok := placement.RecordOf(claim)
	return instancetype.Observation{
		ClassHash: record.ClassHash, ImageID: record.ImageID, InstanceType: record.InstanceType,
		Capacity: node.Status.Capacity, Allocatable: node.Status.Allocatable, Promised: claim.Status.Capacity,
	}, ok
}
