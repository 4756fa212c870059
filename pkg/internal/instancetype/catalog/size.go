package catalog

import (
	"cmp"
	"regexp"
	"strconv"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

var sizedName = regexp.MustCompile(`^(.+\.Flex)-(\d{1,4})-(\d{1,5})(?:-(1_\d))?$`)

// SplitName is the reverse of Machine.Name. The size is zero for a fixed shape.
func SplitName(instanceType string) (shape string, size v1alpha1.FlexSize) {
	parts := sizedName.FindStringSubmatch(instanceType)
	if parts == nil {
		return instanceType, size
	}
	// The pattern admits only short numbers, so these cannot fail.
	ocpus, _ := strconv.ParseInt(parts[2], 10, 32)
	memoryGB, _ := strconv.ParseInt(parts[3], 10, 32)
	size = v1alpha1.FlexSize{OCPUs: int32(ocpus), MemoryGB: int32(memoryGB)}
	if parts[4] != "" {
		size.Baseline = v1alpha1.Baseline("BASELINE_" + parts[4])
	}
	return parts[1], size
}

// Resizable reports whether OCI sells the shape with any whole number of OCPUs and GB within its limits.
func (s *Shape) Resizable() bool { return s.Flex != nil && !s.denseIO() }

// Contains reports whether the other machine has the same shape and baseline, and no more OCPUs or memory.
func (m Machine) Contains(other Machine) bool {
	return m.Shape == other.Shape && m.Baseline == other.Baseline && m.OCPUs >= other.OCPUs && m.MemoryGB >= other.MemoryGB
}

// CompareSizes orders machines by their OCPUs, and then by their memory.
func CompareSizes(a, b Machine) int { return cmp.Or(a.OCPUs-b.OCPUs, a.MemoryGB-b.MemoryGB) }
