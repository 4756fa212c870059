package catalog

import (
	"math"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	spotShare = 0.5
	// An idle reservation is billed at 85%, so using it adds only the rest. That is the price that core must see,
	// or consolidation would leave a paid reservation empty in order to buy spot.
	reservedShare = 0.15
	// A shape that is missing from the price table gets these unit prices. They rank it after every priced shape, and
	// still make its smaller sizes cheaper than its larger ones.
	unknownPerOCPU, unknownPerGB = 1024, 128
)

// Prices are unit prices in USD an hour. A value never changes.
type Prices struct {
	byPart map[string]float64
	adjust Adjustment
}

// Adjustment gives what a machine really costs as a capacity type, from its list price.
type Adjustment func(m Machine, capacityType string, list float64) float64

// Adjusted returns the prices with an adjustment, which may be nil.
func (p *Prices) Adjusted(adjust Adjustment) *Prices {
	return &Prices{byPart: p.byPart, adjust: adjust}
}

// BuiltInPrices returns the table that ships with the provider.
func BuiltInPrices() *Prices {
	p := &Prices{byPart: map[string]float64{}}
	for _, s := range allSeries {
		for _, item := range []part{s.ocpu, s.memory, s.nvmeTB, s.gpu} {
			if item.number != "" {
				p.byPart[item.number] = item.usd
			}
		}
	}
	return p
}

// Priced reports whether the shape's price is known.
func (s *Shape) Priced() bool { return s.series != nil }

// Billed is what OCI charges for an hour of the machine, without its volumes.
func (p *Prices) Billed(m Machine, capacityType string) float64 {
	list := p.total(m, lo.Ternary(capacityType == karpv1.CapacityTypeSpot, spotShare, 1))
	if p.adjust != nil {
		return p.adjust(m, capacityType, list)
	}
	return list
}

// Marginal is what launching the machine adds to the bill for each hour.
func (p *Prices) Marginal(m Machine, capacityType string) float64 {
	if capacityType == karpv1.CapacityTypeReserved {
		return p.total(m, reservedShare) * (p.Billed(m, capacityType) / p.total(m, 1))
	}
	return p.Billed(m, capacityType)
}

func (p *Prices) total(m Machine, share float64) float64 {
	// Each unit price is rounded to a binary fraction, so that all sums are exact. Otherwise two small nodes could
	// come out a hair dearer than one of their joint size, and consolidation would swap them for no gain.
	unit := func(usd float64) float64 { return math.Round(usd*share*(1<<32)) / (1 << 32) }
	ocpus, memory := float64(m.OCPUs)*m.ocpuShare(), float64(m.MemoryGB)
	s := m.Shape.series
	if s == nil {
		return ocpus*unit(unknownPerOCPU) + memory*unit(unknownPerGB)
	}
	return ocpus*unit(p.byPart[s.ocpu.number]) +
		memory*unit(p.byPart[s.memory.number]) +
		float64(m.LocalDiskGB())*unit(p.byPart[s.nvmeTB.number]/1000) +
		float64(m.Shape.GPUs)*unit(p.byPart[s.gpu.number])
}
