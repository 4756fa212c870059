package cloudprovider_test

import (
	"fmt"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/providertest"
)

// Keep launches out of a pool that you know to be in trouble.
func ExampleUnavailableOfferings() {
	t := &testbed.ExampleT{} // In a test, this is your *testing.T.
	defer t.Done()
	cache := providertest.New(t, providertest.Options{}).CloudProvider.UnavailableOfferings()

	pool := cloudprovider.Pool{Shape: "VM.Standard.E4.Flex", Zone: "PHX-AD-1", CapacityType: "spot"}
	if err := cache.Mark(pool, "our other cluster is losing these nodes", time.Hour); err != nil {
		panic(err)
	}
	for _, mark := range cache.Marks(pool) {
		fmt.Printf("%s: %s\n", mark.Cause, mark.Message)
	}
	// Output: External: our other cluster is losing these nodes
}
