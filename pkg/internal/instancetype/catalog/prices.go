package catalog

import (
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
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

// MaxPrice is the most that a node may cost an hour, in USD. Zero is no limit.
type MaxPrice float64

var decimal = regexp.MustCompile(`^[0-9]*\.?[0-9]+$`)

// ParseMaxPrice reads a NodeClass's maxHourlyPrice. The API server makes the same check, but not of a file.
func ParseMaxPrice(written string) (MaxPrice, error) {
	if written == "" {
		return 0, nil
	}
	usd, err := strconv.ParseFloat(written, 64)
	if err != nil || usd <= 0 || !decimal.MatchString(written) {
		return 0, fmt.Errorf(`maxHourlyPrice is %.40q: give a positive number of US dollars with no currency sign, such as "2.50"`, written)
	}
	return MaxPrice(usd), nil
}

// Allows reports whether a price is within the limit. Unit prices are rounded, so it compares to a millionth, as a node's
// price is shown. A limit that is copied from a node then allows that node.
func (limit MaxPrice) Allows(price float64) bool { return limit == 0 || price < float64(limit)+0.5e-6 }

// PriceShares are the parts of a price that pay for each resource. What is left over pays for local disks. A resource that
// is included in the price of another has no share.
type PriceShares struct{ CPU, Memory, GPU float64 }

// PriceSharesOf splits the built-in list price of an instance. It needs no more than a node's labels give, and reports false
// for a shape whose price is not known.
func PriceSharesOf(shape string, size v1alpha1.FlexSize, gpus, localDiskGB int) (PriceShares, bool) {
	s := &Shape{Shape: oci.Shape{Name: shape, GPUs: gpus, LocalDiskGB: localDiskGB}, series: seriesOf(shape)}
	if !s.Priced() {
		return PriceShares{}, false
	}
	m := Machine{Shape: s, OCPUs: int(size.OCPUs), MemoryGB: int(size.MemoryGB), Baseline: size.Baseline}
	total := BuiltInPrices().Billed(m, karpv1.CapacityTypeOnDemand)
	if total == 0 {
		return PriceShares{}, false
	}
	return PriceShares{
		CPU:    float64(m.OCPUs) * m.ocpuShare() * s.series.ocpu.usd / total,
		Memory: float64(m.MemoryGB) * s.series.memory.usd / total,
		GPU:    float64(gpus) * s.series.gpu.usd / total,
	}, true
}

// SpotSaving returns how much more than a spot price the same instance costs on demand.
func SpotSaving(spotPrice float64) float64 { return spotPrice/spotShare - spotPrice }
