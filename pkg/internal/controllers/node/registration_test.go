package node_test

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/node"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestRegistrationWaitsUntilAnUndeclaredTaintOfOKEIsLifted(t *testing.T) {
	f := testbed.New(t, ocisim.Options{ADs: 1})
	f.Ready()
	hook := node.RegistrationHook{Controller: f.NewNodeController(testbed.NothingPlanned)}
	taints := []corev1.Taint{{Key: "amd.com/gpu", Effect: corev1.TaintEffectNoSchedule}}
	for _, declared := range []bool{false, true} {
		claim, _ := f.Launch("1")
		claim.Spec.Taints = lo.Ternary(declared, taints, nil)
		f.Must(f.Kube.Update(t.Context(), claim))
		joined := f.Join(claim)
		joined.Spec.Taints = taints
		f.Must(f.Kube.Update(t.Context(), joined))

		first, second := lo.Must(hook.Registered(t.Context(), claim)), lo.Must(hook.Registered(t.Context(), claim))
		if lo.IsEmpty(first) != declared || !lo.IsEmpty(second) {
			t.Errorf("with the taint declared %t, the hook gave %+v and then %+v", declared, first, second)
		}
	}
}
