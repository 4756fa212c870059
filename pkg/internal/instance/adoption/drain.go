package adoption

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Drain has core evict the Node's pods and then remove the Node. Core does that for a deleted Node that has its
// finalizer and a NodeClass's label, with or without a claim, and waits for PodDisruptionBudgets and do-not-disrupt.
func (a Adopter) Drain(ctx context.Context, node *corev1.Node) error {
	if !node.DeletionTimestamp.IsZero() {
		return nil
	}
	stored := node
	node = node.DeepCopy()
	controllerutil.AddFinalizer(node, karpv1.TerminationFinalizer)
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelNodeClass, cmp.Or(node.Labels[v1alpha1.LabelNodeClass], "unknown"))
	err := a.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	if err == nil {
		err = a.Kube.Delete(ctx, node, client.Preconditions{UID: &node.UID})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("starting the drain of node %s: %w", node.Name, err)
	}
	return nil
}

// DrainFirst is asked before a claim's instance is terminated, and reports whether that must wait for a drain. Core
// skips the drain for a claim that has not registered, and a restored one can be deleted in that state.
func (a Adopter) DrainFirst(ctx context.Context, claim *karpv1.NodeClaim) (bool, error) {
	conditions := claim.DeepCopy().StatusConditions()
	// This is core's last step before it ends an instance. It is false if the time for volumes to detach has run out.
	detached := conditions.Get(karpv1.ConditionTypeVolumesDetached)
	if claim.Status.ProviderID == "" || conditions.IsTrue(karpv1.ConditionTypeRegistered) || detached.IsTrue() || detached.IsFalse() {
		return false, nil
	}
	var nodes corev1.NodeList
	if err := a.Kube.List(ctx, &nodes, client.MatchingFields{"spec.providerID": claim.Status.ProviderID}); err != nil {
		return false, fmt.Errorf("listing Nodes: %w", err)
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; node.Labels[karpv1.NodeRegisteredLabelKey] == "true" {
			return true, a.Drain(ctx, node)
		}
	}
	return false, nil
}
