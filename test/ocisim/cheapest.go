package ocisim

import (
	"slices"
	"strings"

	"github.com/samber/lo"
)

// CheapestHourlyCost returns the list price of exactly so many vCPUs and so much memory, on the cheapest of the allowed
// shapes and capacity types that has room at present. If none has, it is the cheapest on-demand price. Only flexible
// standard and optimized shapes are priced in that way, so without one of them the result is zero.
func (s *Sim) CheapestHourlyCost(vcpus, memoryGB float64, allowed func(Shape) bool) float64 {
	defer s.lock()()
	var available, onDemand []float64
	for _, shape := range s.shapes {
		for _, parts := range billedParts {
			if !shape.Flexible || parts.nvme != "" || !strings.Contains(shape.Name, parts.series) || !allowed(shape) {
				continue
			}
			cost := vcpus/float64(shape.VCPUsPerOCPU())*s.priceOf(parts.ocpu) + memoryGB*s.priceOf(parts.memory)
			onDemand = append(onDemand, cost)
			if shape.Preemptible() && s.hasRoom(shape, Spot) {
				available = append(available, cost*spotShare)
			} else if s.hasRoom(shape, OnDemand) {
				available = append(available, cost)
			}
		}
	}
	return lo.Min(lo.CoalesceSliceOrEmpty(available, onDemand))
}

// hasRoom reports whether one OCPU of the shape could be launched anywhere.
func (s *Sim) hasRoom(shape Shape, capacityType CapacityType) bool {
	return slices.ContainsFunc(lo.RangeFrom(1, s.ads), func(ad int) bool {
		faultDomain, _ := s.findRoom(&instance{Instance: Instance{Shape: shape.Name, AD: ad, CapacityType: capacityType, OCPUs: 1}})
		return shape.offeredIn(ad) && faultDomain != 0
	})
}
