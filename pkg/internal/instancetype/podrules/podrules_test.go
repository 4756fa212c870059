package podrules_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

func TestOnlyTheReplicasOfAReplicaSetOrAJobCountAsOne(t *testing.T) {
	for kind, want := range map[string]int{"ReplicaSet": 1, "Job": 1, "StatefulSet": 3} {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: kind, UID: "owner", Controller: new(true)}}}}
		if got := len(podrules.Distinct([]corev1.Pod{pod, pod, pod}, func(*corev1.Pod) bool { return true })); got != want {
			t.Errorf("three pods of a %s count as %d, want %d", kind, got, want)
		}
	}
}

func TestAPreferenceAgainstANodeDoesNotKeepAPodOffIt(t *testing.T) {
	for effect, want := range map[corev1.TaintEffect]bool{corev1.TaintEffectPreferNoSchedule: true, corev1.TaintEffectNoSchedule: false} {
		if got := podrules.Tolerates(&corev1.Pod{}, []corev1.Taint{{Key: "team", Effect: effect}}); got != want {
			t.Errorf("%s: tolerated is %t", effect, got)
		}
	}
}
