package instancetype

import (
	"fmt"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// OverMaxPrice is the cause for an offering that costs more than the class's maxHourlyPrice. It has no end. The offering
// stays listed, so its nodes keep their price and do not drift.
const OverMaxPrice unavailable.Cause = "OverMaxPrice"

// tooDear returns the capacity types in which the machine costs more than the class allows.
func (c *Catalog) tooDear(m catalog.Machine, locations []*Location) []string {
	if c.Class.MaxPrice == 0 {
		return nil
	}
	var capacityTypes []string
	for i, location := range locations {
		isFirstOfItsType := i == 0 || location.CapacityType != locations[i-1].CapacityType
		if isFirstOfItsType && !c.Class.MaxPrice.Allows(c.Prices.Billed(m, location.CapacityType)) {
			capacityTypes = append(capacityTypes, location.CapacityType)
		}
	}
	return capacityTypes
}

func (c *Catalog) overMaxPrice() unavailable.Obstacle {
	message := fmt.Sprintf("it costs more than the NodeClass's maxHourlyPrice of %s", c.Class.Spec.MaxHourlyPrice)
	return unavailable.Obstacle{Reason: unavailable.Reason{Cause: OverMaxPrice, Message: message}}
}
