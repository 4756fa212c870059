package hooks_test

import (
	"context"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/providertest"
)

// Tag each instance with its NodePool's cost center.
func Example() {
	mine := hooks.Hooks{
		EditLaunch: func(_ context.Context, claim *karpv1.NodeClaim, _ hooks.Offering, launch *hooks.Launch) error {
			launch.FreeformTags["cost-center"] = "cc-" + claim.Labels[karpv1.NodePoolLabelKey]
			return nil
		},
	}

	t := &testbed.ExampleT{} // In a test, this is your *testing.T.
	defer t.Done()
	env := providertest.New(t, providertest.Options{Hooks: mine})
	_, err := env.Launch("1")
	fmt.Println(env.Requests()[0].FreeformTags["cost-center"], err)
	// Output: cc-default <nil>
}
