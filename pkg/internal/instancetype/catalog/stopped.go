package catalog

import (
	"regexp"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// The list prices of block storage, in USD a month for each GB, and for each performance unit of each GB.
const (
	storagePerGB, storagePerVPU = 0.0255, 0.0017
	hoursPerMonth               = 744
)

// OCI bills DenseIO shapes and the other GPUs while they are stopped. Bare metal is left out because it starts no faster
// than it boots.
var standbyShape = regexp.MustCompile(`^VM\.(Standard|Optimized|GPU\.A10\.)`)

// CanStandBy reports whether an instance of the shape is worth keeping stopped.
func CanStandBy(shape string) bool { return standbyShape.MatchString(shape) }

// StoppedPrice is what the volumes of one instance cost, in USD an hour. The spec must have its defaults.
func StoppedPrice(spec *v1alpha1.OCINodeClassSpec) float64 {
	monthly := func(gb int64, vpus int32) float64 { return float64(gb) * (storagePerGB + float64(vpus)*storagePerVPU) }
	total := monthly(spec.BootVolume.SizeGB(), spec.BootVolume.VPUsPerGB)
	for _, v := range spec.BlockVolumes {
		total += monthly(v.SizeGB(), *v.VPUsPerGB)
	}
	return total / hoursPerMonth
}
