package v1alpha1

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WithDefaults returns a copy of the spec in which every field that has a default is set, apart from image.minAge.
//
// The defaults live here rather than in the CRD, so that they also apply to a manifest that is read from a file.
func (in *OCINodeClassSpec) WithDefaults() *OCINodeClassSpec {
	out := in.DeepCopy()
	out.Image.Family = cmp.Or(out.Image.Family, ImageFamilyOracleLinux)
	if len(out.Flex.OCPUs) == 0 && len(out.Flex.Sizes) == 0 {
		out.Flex.OCPUs = []int32{1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64}
	}
	if len(out.Flex.MemoryPerVCPU) == 0 && len(out.Flex.Sizes) == 0 {
		out.Flex.MemoryPerVCPU = []int32{2, 4, 8, 16}
	}
	out.BootVolume.Size = cmp.Or(out.BootVolume.Size, new(resource.MustParse("50Gi")))
	out.BootVolume.VPUsPerGB = cmp.Or(out.BootVolume.VPUsPerGB, 10)
	for i := range out.BlockVolumes {
		out.BlockVolumes[i].VPUsPerGB = cmp.Or(out.BlockVolumes[i].VPUsPerGB, new(int32(10)))
	}
	for i := range out.PodNetwork.VNICs {
		out.PodNetwork.VNICs[i].IPCount = cmp.Or(out.PodNetwork.VNICs[i].IPCount, 32)
	}
	out.Platform.SMT = cmp.Or(out.Platform.SMT, new(true))
	for i := range out.AgentPlugins {
		out.AgentPlugins[i].Enabled = cmp.Or(out.AgentPlugins[i].Enabled, new(true))
	}
	out.Spot.PriceTolerancePercent = cmp.Or(out.Spot.PriceTolerancePercent, new(int32(30)))
	out.Spot.MaxPercent = cmp.Or(out.Spot.MaxPercent, new(int32(100)))
	out.Spot.MaxPoolPercent = cmp.Or(out.Spot.MaxPoolPercent, new(int32(100)))
	out.Standby.MaxAge = cmp.Or(out.Standby.MaxAge, &metav1.Duration{Duration: 7 * 24 * time.Hour})
	out.Disruption.Maintenance = cmp.Or(out.Disruption.Maintenance, PolicyReplace)
	out.Disruption.Drift = cmp.Or(out.Disruption.Drift, PolicyReplace)
	out.Disruption.DrainBefore = cmp.Or(out.Disruption.DrainBefore, &metav1.Duration{Duration: 30 * time.Minute})
	return out
}

// SizeGB is the size in OCI's GB, which are GiB, rounded up. It is 0 if no size is set.
func (in BootVolume) SizeGB() int64 {
	if in.Size == nil {
		return 0
	}
	const gib = 1 << 30
	return (in.Size.Value() + gib - 1) / gib
}
