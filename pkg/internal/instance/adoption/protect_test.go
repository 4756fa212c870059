package adoption_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
)

func TestCopyOfANodeStaysRecognisableInAnotherCluster(t *testing.T) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	claim := &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{NodeName: "node"}}
	adoption.Protect(node, claim, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "first"}})

	// A restore, or the garbage collector after it, drops the owners that do not exist in the second cluster.
	node.OwnerReferences = nil
	adoption.Protect(node, claim, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "second"}})
	if !instance.CopiedFromAnotherCluster(node, "second") || instance.CopiedFromAnotherCluster(node, "first") {
		t.Error("the second cluster would take the Node for proof that the first cluster's instance is its own")
	}
}
