package main

import (
	"testing"

	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/providertest"
)

func TestWithoutSpotANodeIsADiscountedOnDemandOneOutsideTheFirstZone(t *testing.T) {
	env := providertest.New(t, providertest.Options{
		Hooks:    companyHooks,
		Decorate: func(p *cloudprovider.CloudProvider) core.CloudProvider { return certifiedOnly{p} },
	})
	env.SetCapacity(providertest.Pools{CapacityType: "spot"}, 0)

	shapes := providertest.In(v1alpha1.LabelInstanceShape, "VM.Standard.E4.Flex", "VM.Standard.E5.Flex", "VM.Standard.E6.Flex")
	if _, err := env.Launch("1", shapes); err != nil {
		t.Fatal(err)
	}

	requests := env.Requests()
	for _, r := range requests {
		if r.Shape == "VM.Standard.E6.Flex" || r.Zone == "PHX-AD-1" || r.FreeformTags["cost-center"] != "cc-default" {
			t.Errorf("a launch asked for %s in %s, with the tags %v", r.Shape, r.Zone, r.FreeformTags)
		}
	}
	if last := requests[len(requests)-1]; last.Shape != "VM.Standard.E5.Flex" || last.CapacityType != "on-demand" {
		t.Errorf("the node is %s %s", last.CapacityType, last.Shape)
	}
}
