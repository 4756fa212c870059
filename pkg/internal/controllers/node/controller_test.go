package node

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// From registration on, core believes the node's taints, and would buy another node for a pod that they keep off.
func TestTaintsAreLiftedBeforeRegistrationAndLabelsRestoredAfterIt(t *testing.T) {
	const shape, sized = "VM.Standard.E5.Flex", "VM.Standard.E5.Flex-4-32"
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelInstanceTypeStable: sized}}}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelInstanceTypeStable: shape, corev1.LabelInstanceType: shape}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: v1alpha1.TaintPreemptible, Effect: corev1.TaintEffectNoSchedule}}},
	}
	restoreLabelsAndTaints(node, claim)
	if len(node.Spec.Taints) > 0 || node.Labels[corev1.LabelInstanceTypeStable] != shape {
		t.Errorf("before registration: taints %v, labels %v", node.Spec.Taints, node.Labels)
	}
	claim.Status.NodeName = "node"
	restoreLabelsAndTaints(node, claim)
	if node.Labels[corev1.LabelInstanceTypeStable] != sized || node.Labels[corev1.LabelInstanceType] != sized {
		t.Errorf("after registration: labels %v", node.Labels)
	}
}

func TestEvacuationTaintStaysOnlyWhileTheClaimHasItsRecord(t *testing.T) {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationEvacuation: `{"reason":"Underutilized"}`}}}
	node := &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: v1alpha1.TaintEvacuating, Value: "Underutilized", Effect: corev1.TaintEffectNoSchedule}}}}
	if restoreLabelsAndTaints(node, claim); len(node.Spec.Taints) != 1 {
		t.Error("the taint was lifted in mid-evacuation")
	}
	claim.Annotations = nil
	if restoreLabelsAndTaints(node, claim); len(node.Spec.Taints) != 0 {
		t.Error("the taint outlives an evacuation that was cancelled")
	}
}
