package v1alpha1_test

import (
	"fmt"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// A stored OCINodeClass has only the fields that were written. WithDefaults gives those that apply.
func ExampleOCINodeClassSpec_WithDefaults() {
	spec := v1alpha1.OCINodeClassSpec{SubnetSelectorTerms: []v1alpha1.SelectorTerm{{Name: "workers"}}}
	fmt.Println(*spec.WithDefaults().Spot.PriceTolerancePercent)
	// Output: 30
}
