package spreadgroup

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

func TestNodesWithoutAGroupGetThemInTurn(t *testing.T) {
	kube := fake.NewClientBuilder().
		WithIndex(&karpv1.NodeClaim{}, "status.providerID", func(o client.Object) []string { return []string{o.(*karpv1.NodeClaim).Status.ProviderID} }).Build()
	c := NewController(kube, clocktesting.NewFakePassiveClock(time.Now()))
	registered := map[string]string{karpv1.NodePoolLabelKey: "default", v1alpha1.LabelNodeClass: "default", karpv1.NodeRegisteredLabelKey: "true"}
	for _, n := range []struct {
		name   string
		labels map[string]string
		ours   bool
		want   string
	}{
		{"first", registered, true, "a"},
		{"second", registered, true, "b"},
		{"gpu", lo.Assign(registered, map[string]string{v1alpha1.LabelInstanceGPUCount: "1"}), true, "a"},
		{"registering", map[string]string{v1alpha1.LabelNodeClass: "default"}, false, ""},
		{"unmanaged", nil, false, "a"},
		{"unmanaged with spreading off", nil, false, ""},
	} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: lo.Assign(n.labels)}, Spec: corev1.NodeSpec{ProviderID: n.name}}
		claim := &karpv1.NodeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: n.name},
			Spec:       karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: lo.Ternary(n.ours, v1alpha1.Group, "example.com")}},
			Status:     karpv1.NodeClaimStatus{ProviderID: n.name},
		}
		lo.Must0(kube.Create(t.Context(), node))
		lo.Must0(kube.Create(t.Context(), claim))
		ctx := new(options.Options).ToContext(t.Context())
		lo.Must(c.Reconcile(lo.Ternary(n.name == "unmanaged with spreading off", ctx, spread.ByDefault(ctx)), node))
		lo.Must0(kube.Get(t.Context(), client.ObjectKeyFromObject(node), node))
		lo.Must0(kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		if got := node.Labels[v1alpha1.LabelSpreadGroup]; got != n.want {
			t.Errorf("%s is in group %q, want %q", n.name, got, n.want)
		}
		if labelled := claim.Labels[v1alpha1.LabelSpreadGroup] == n.want && claim.Annotations[v1alpha1.AnnotationSpreadSince] != ""; labelled != n.ours {
			t.Errorf("the claim of %s has %v and %v", n.name, claim.Labels, claim.Annotations)
		}
	}
}
