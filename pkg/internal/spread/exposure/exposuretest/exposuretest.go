// Package exposuretest builds the pods and NodeClaims that tests of exposure need.
package exposuretest

import (
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Claim returns the NodeClaim of a registered node of the NodePool "general".
func Claim(node, shape, zone, capacityType string) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "claim-" + node, Labels: map[string]string{
			v1alpha1.LabelInstanceShape: shape, corev1.LabelTopologyZone: zone, karpv1.CapacityTypeLabelKey: capacityType,
			karpv1.NodePoolLabelKey: "general",
		}},
		Spec:   karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "default"}},
		Status: karpv1.NodeClaimStatus{NodeName: node},
	}
}

// Pods returns the pods of one controller in the namespace "shop": one that runs on each of the nodes, or that is
// pending where the node is "".
func Pods(kind, controller string, nodes ...string) []corev1.Pod {
	return lo.Map(nodes, func(node string, i int) corev1.Pod {
		return corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: fmt.Sprint(controller, "-", i),
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: controller, Controller: new(true)}},
			},
			Spec:   corev1.PodSpec{NodeName: node},
			Status: corev1.PodStatus{Phase: lo.Ternary(node == "", corev1.PodPending, corev1.PodRunning)},
		}
	})
}

// Deployment is Pods for the ReplicaSet of a Deployment that has the given hash.
func Deployment(name, hash string, nodes ...string) []corev1.Pod {
	pods := Pods("ReplicaSet", name+"-"+hash, nodes...)
	for i := range pods {
		pods[i].Labels = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	}
	return pods
}
