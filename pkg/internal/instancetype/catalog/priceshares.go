package catalog

import (
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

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
