// Package spreadgroup puts nodes that have no spread group into one: those from before spreading was released, and
// those that this provider does not manage. Core never plans a pod that it spreads onto a node without the label, so
// it would otherwise buy new nodes beside them while they have room.
package spreadgroup

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// Controller labels Nodes, one at a time.
type Controller struct {
	kube  client.Client
	clock clock.PassiveClock
	// dealt counts the groups given out in each NodePool, so that its nodes get them in turn.
	dealt map[string]int
}

// NewController returns a Controller.
func NewController(kube client.Client, clk clock.PassiveClock) *Controller {
	return &Controller{kube: kube, clock: clk, dealt: map[string]int{}}
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("oci.spreadgroup").
		For(&corev1.Node{}, builder.WithPredicates(predicate.NewPredicateFuncs(needsGroup))).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// needsGroup leaves out a node of this provider that has yet to register, since core then copies its claim's labels.
func needsGroup(node client.Object) bool {
	labels := node.GetLabels()
	registering := labels[v1alpha1.LabelNodeClass] != "" && labels[karpv1.NodeRegisteredLabelKey] == ""
	return labels[v1alpha1.LabelSpreadGroup] == "" && !registering
}

// Reconcile implements reconcile.ObjectReconciler.
func (c *Controller) Reconcile(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	// With spreading off, other people's nodes are left alone. The provider's own have a group either way.
	if !needsGroup(node) || node.Labels[v1alpha1.LabelNodeClass] == "" && !spread.Enabled(ctx) {
		return reconcile.Result{}, nil
	}
	group, err := c.groupFor(ctx, node)
	if err == nil {
		stored := node.DeepCopy()
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelSpreadGroup, group)
		err = c.kube.Patch(ctx, node, client.MergeFrom(stored))
	}
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, fmt.Errorf("giving the node a spread group: %w", err)
	}
	return reconcile.Result{}, nil
}

// groupFor returns the group of the node's claim, after giving it one if need be. A node without a claim gets the next.
func (c *Controller) groupFor(ctx context.Context, node *corev1.Node) (string, error) {
	if node.Spec.ProviderID == "" {
		return c.next(node), nil
	}
	claims, err := instance.Claims(ctx, c.kube, nodeclaimutils.ForProviderID(node.Spec.ProviderID))
	if err != nil {
		return "", err
	}
	if len(claims) == 0 {
		return c.next(node), nil
	}
	if group := claims[0].Labels[v1alpha1.LabelSpreadGroup]; group != "" {
		return group, nil
	}
	claim, group := claims[0].DeepCopy(), c.next(node)
	metav1.SetMetaDataLabel(&claim.ObjectMeta, v1alpha1.LabelSpreadGroup, group)
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationSpreadSince, c.clock.Now().UTC().Format(time.RFC3339))
	return group, c.kube.Patch(ctx, claim, client.MergeFrom(claims[0]))
}

func (c *Controller) next(node *corev1.Node) string {
	groups, nodePool := spread.GroupsFor(node.Labels), node.Labels[karpv1.NodePoolLabelKey]
	c.dealt[nodePool]++
	return groups[(c.dealt[nodePool]-1)%len(groups)]
}
