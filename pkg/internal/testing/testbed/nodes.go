package testbed

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Join does what core does when a launched claim's node comes up and works, and returns the Node.
func (f *Fixture) Join(claim *karpv1.NodeClaim) *corev1.Node {
	f.t.Helper()
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(claim), claim))
	name := "node-of-" + claim.Name
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(name), Finalizers: []string{karpv1.TerminationFinalizer}, Annotations: lo.Assign(claim.Annotations),
			Labels: lo.Assign(claim.Labels, map[string]string{v1alpha1.LabelNodeClass: claim.Spec.NodeClassRef.Name, karpv1.NodeRegisteredLabelKey: "true"}),
		},
		Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
	}
	f.Must(f.Kube.Create(f.t.Context(), nodeclaimutils.UpdateNodeOwnerReferences(claim, node)))
	claim.Status.NodeName = name
	for _, condition := range []string{karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized} {
		claim.StatusConditions().SetTrue(condition)
	}
	f.Must(f.Kube.Update(f.t.Context(), claim))
	return node
}

// NothingPlanned stands in for core's note of the NodeClaim that a pod was planned for.
func NothingPlanned(types.NamespacedName) string { return "" }

// ReconcileNode runs the provider's node controller on a stored Node, and updates the given copy.
func (f *Fixture) ReconcileNode(node *corev1.Node) {
	f.t.Helper()
	f.Must(f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(node), node))
	_, err := f.NewNodeController(NothingPlanned).Reconcile(f.t.Context(), node)
	f.Must(err)
}

// StoredClaims returns every claim.
func (f *Fixture) StoredClaims() []*karpv1.NodeClaim {
	f.t.Helper()
	var list karpv1.NodeClaimList
	f.Must(f.Kube.List(f.t.Context(), &list))
	return lo.ToSlicePtr(list.Items)
}
