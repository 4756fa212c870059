package instancetype

import (
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
)

// OverMaxPrice is the cause for an offering that costs more than the class's maxHourlyPrice. It has no end. The offering
// stays listed, so its nodes keep their price and do not drift.
const OverMaxPrice unavailable.Cause = "OverMaxPrice"

// tooDear returns the capacity types in which the entry costs more than the class allows.
func (c *Catalog) tooDear(e *Entry) []string {
	if c.Class.MaxPrice == 0 {
		return nil
	}
	return slices.DeleteFunc(e.Requirements.Get(karpv1.CapacityTypeLabelKey).Values(), func(capacityType string) bool {
		return c.Class.MaxPrice.Allows(c.Prices.Billed(e.Machine, capacityType))
	})
}
