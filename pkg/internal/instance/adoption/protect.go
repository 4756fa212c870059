package adoption

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// Protect changes a registered Node so that it can outlive its claim and be adopted. The caller stores the change.
func Protect(node *corev1.Node, claim *karpv1.NodeClaim, system *corev1.Namespace) {
	if claim.Status.NodeName != node.Name || !claim.DeletionTimestamp.IsZero() || instance.CopiedFromAnotherCluster(node, system.UID) {
		return
	}
	// Core does not register a claim that was restored with its status, and so never makes that one an owner.
	nodeclaimutils.UpdateNodeOwnerReferences(claim, node)
	// Kubernetes deletes an object once all of its owners are gone, and core makes the claim a Node's only owner.
	if !slices.ContainsFunc(node.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == system.UID }) {
		node.OwnerReferences = append(node.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: system.Name, UID: system.UID})
	}
	keepTaints(node)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationClusterUID, string(system.UID))
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationNodeClaimName, claim.Name)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationNodeClaimBackup, backUp(claim))
	if launch := claim.Annotations[v1alpha1.AnnotationLaunch]; launch != "" {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationLaunch, launch)
	}
}

// keepTaints stops core from putting a claim's startup taints back when it registers the Node a second time. Whatever
// removed them when the node started may never do so again.
func keepTaints(node *corev1.Node) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, karpv1.NodeDoNotSyncTaintsLabelKey, "true")
}
