package convert

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// size is one size of a flexible shape.
type size struct {
	at                            value
	shape                         string
	ocpus, memoryGB, vcpusPerOCPU int32
	// baseline is 1_8, 1_2, 1_1 or empty.
	baseline string
}

var oracleTypeName = regexp.MustCompile(`(?i)^(.+\.Flex)\.([1-9]\d{0,2})o\.([1-9]\d{0,3})g(?:\.(1_[128])b)?$`)

// parseSize reads a name such as VM.Standard.E5.Flex.2o.32g.1_1b.
func parseSize(at value, name string) (size, bool) {
	m := oracleTypeName.FindStringSubmatch(name)
	if m == nil {
		return size{}, false
	}
	return size{
		at: at, shape: m[1], ocpus: int32(lo.Must(strconv.Atoi(m[2]))), memoryGB: int32(lo.Must(strconv.Atoi(m[3]))),
		vcpusPerOCPU: lo.Ternary[int32](strings.Contains(m[1], ".A1."), 1, 2), baseline: m[4],
	}, true
}

func (s size) burstable() bool { return s.baseline != "" && s.baseline != "1_1" }

// perVCPU is rounded up, since the grid has only whole GB for each vCPU.
func (s size) perVCPU() int32 {
	vcpus := s.ocpus * s.vcpusPerOCPU
	return (s.memoryGB + vcpus - 1) / vcpus
}

// dense sizes are fixed by OCI, and no part of the grid.
func (s size) dense() bool { return strings.Contains(s.shape, ".DenseIO.") }

func (s size) offeredGB() int32 {
	return lo.Ternary(s.dense(), s.memoryGB, s.perVCPU()*s.ocpus*s.vcpusPerOCPU)
}

func (s size) name() string {
	return fmt.Sprintf("%s-%d-%d%s", s.shape, s.ocpus, s.offeredGB(), lo.Ternary(s.burstable(), "-"+s.baseline, ""))
}

func (s size) addTo(flex *v1alpha1.Flex) {
	if s.dense() {
		return
	}
	if s.offeredGB() != s.memoryGB {
		s.at.note("%d GB became %d GB, since sizes have a whole number of GB for each vCPU", s.memoryGB, s.offeredGB())
	}
	flex.OCPUs = insert(flex.OCPUs, s.ocpus)
	if s.memoryGB > 0 {
		flex.MemoryPerVCPU = insert(flex.MemoryPerVCPU, s.perVCPU())
	}
	if s.burstable() {
		flex.Baselines = insert(flex.Baselines, v1alpha1.Baseline("BASELINE_"+s.baseline))
	}
}

func insert[T int32 | v1alpha1.Baseline](sorted []T, item T) []T {
	if i, found := slices.BinarySearch(sorted, item); !found {
		return slices.Insert(sorted, i, item)
	}
	return sorted
}

// offerSizes makes a NodePool's NodeClass offer the sizes that the NodePool names. The class is nil if the input lacks it.
func (o *object) offerSizes(class *v1alpha1.OCINodeClassSpec) {
	flex := &v1alpha1.Flex{}
	if class != nil && len(o.sizes) > 0 {
		class.Flex, flex = class.WithDefaults().Flex, &class.Flex
	}
	for _, s := range o.sizes {
		if s.addTo(flex); class == nil {
			s.at.note("check that the flex of OCINodeClass %.253s offers %s, or convert both together", o.className, s.name())
		}
	}
}
