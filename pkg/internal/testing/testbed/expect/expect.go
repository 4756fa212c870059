// Package expect has the checks that the tests of several packages share.
package expect

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// Equal fails the test unless the values are equal.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Says fails the test unless the text has all of the words.
func Says(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not say %q", text, word)
		}
	}
}

// NoCapacity ends the test unless the error tells core that there is no capacity.
func NoCapacity(t *testing.T, err error) {
	t.Helper()
	if !core.IsInsufficientCapacityError(err) {
		t.Fatalf("want an insufficient-capacity error, got %v", err)
	}
}

// JoinsAsPredicted boots an instance, and checks its Node against the claim's prediction.
func JoinsAsPredicted(t *testing.T, f *testbed.Fixture, claim *karpv1.NodeClaim, instance ocisim.Instance) *corev1.Node {
	t.Helper()
	name := claim.Labels[corev1.LabelInstanceTypeStable]
	node, err := nodes.Boot(f.Sim, instance.ID)
	if err != nil {
		t.Fatalf("%s does not join: %v", name, err)
	}
	Equal(t, name+" architecture", claim.Labels[corev1.LabelArchStable], node.Labels[corev1.LabelArchStable])
	for resource, predicted := range claim.Status.Allocatable {
		actual := node.Status.Allocatable[resource]
		if ratio := predicted.AsApproximateFloat64() / actual.AsApproximateFloat64(); !(ratio <= 1 && ratio >= 0.97) {
			t.Errorf("%s: predicted %s of %s, and the kubelet has %s", name, &predicted, resource, &actual)
		}
	}
	return node
}
