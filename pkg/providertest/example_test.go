package providertest_test

import (
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/providertest"
)

// With all spot exhausted, a launch tries each zone once and then falls back to on-demand.
func Example() {
	t := &testbed.ExampleT{} // In a test, this is your *testing.T.
	defer t.Done()
	env := providertest.New(t, providertest.Options{})
	env.SetCapacity(providertest.Pools{CapacityType: "spot"}, 0)

	claim, err := env.Launch("1", providertest.In(v1alpha1.LabelInstanceShape, "VM.Standard.E4.Flex"))
	fmt.Println(claim.Labels[karpv1.CapacityTypeLabelKey], len(env.Requests()), err)
	// Output: on-demand 4 <nil>
}
