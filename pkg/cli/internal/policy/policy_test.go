package policy_test

import (
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/policy"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestTheDefaultCompartmentIsPolledAlthoughNoNodeIsLaunchedThere(t *testing.T) {
	const elsewhere = "ocid1.compartment.oc1..elsewhere"
	plan := lo.Must(policy.Installation{
		Cluster: settings.Cluster{ID: "outside-oke", CompartmentID: ocisim.CompartmentID},
		Classes: []v1alpha1.OCINodeClass{{Spec: v1alpha1.OCINodeClassSpec{CompartmentID: elsewhere}}},
	}.Plan())
	for scope, want := range map[iam.Scope][]string{
		iam.NodeCompartments: {elsewhere}, iam.PolledCompartments: {elsewhere, ocisim.CompartmentID}, iam.StreamCompartment: nil,
	} {
		if got := lo.Map(plan.Targets[scope], func(target iam.Target, _ int) string { return target.Compartment }); !lo.ElementsMatch(got, want) {
			t.Errorf("%s: got %v, want %v", scope, got, want)
		}
	}
}
