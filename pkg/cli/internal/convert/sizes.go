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
	v1alpha1.FlexSize
	at    value
	shape string
}

var oracleTypeName = regexp.MustCompile(`(?i)^(.+\.Flex)\.([1-9]\d{0,2})o\.([1-9]\d{0,3})g(?:\.(1_[128])b)?$`)

// parseSize reads a name such as VM.Standard.E5.Flex.2o.32g.1_1b.
func parseSize(at value, name string) (size, bool) {
	m := oracleTypeName.FindStringSubmatch(name)
	if m == nil {
		return size{}, false
	}
	return size{at: at, shape: m[1], FlexSize: v1alpha1.FlexSize{
		OCPUs: int32(lo.Must(strconv.Atoi(m[2]))), MemoryGB: int32(lo.Must(strconv.Atoi(m[3]))), Baseline: baselineOf(m[4]),
	}}, true
}

// baselineOf turns a share such as 1_8 into a baseline. A full share is not burstable, and has none.
func baselineOf(share string) v1alpha1.Baseline {
	return v1alpha1.Baseline(lo.Ternary(share == "" || share == "1_1", "", "BASELINE_"+share))
}

// isBareFlexShape finds a flexible shape's name without a size. The other providers' nodes have that as their instance type.
func isBareFlexShape(name string) bool { return strings.HasSuffix(name, ".Flex") }

func (s size) name() string {
	return fmt.Sprintf("%s-%d-%d%s", s.shape, s.OCPUs, s.MemoryGB, strings.Replace(string(s.Baseline), "BASELINE_", "-", 1))
}

// usualGBPerOCPU is what OCI gives E3, E4 and Standard3 when a launch names no memory.
const usualGBPerOCPU = 16

func oracleSizes(list value) []v1alpha1.FlexSize {
	return lo.Uniq(lo.Map(list.items(), func(config value, _ int) v1alpha1.FlexSize {
		share := strings.TrimPrefix(config.get("baselineOcpuUtilization").oneOf("BASELINE_1_1", "BASELINE_1_2", "BASELINE_1_8"), "BASELINE_")
		s := v1alpha1.FlexSize{OCPUs: lo.FromPtr(config.need("ocpus").number(1024)), MemoryGB: lo.FromPtr(config.get("memoryInGbs").number(1 << 14)), Baseline: baselineOf(share)}
		if s.OCPUs == 0 {
			config.fail("needs at least 1 in ocpus")
		}
		if s.MemoryGB == 0 {
			// Oracle's provider takes the shape's default, and scales it down by the baseline.
			s.MemoryGB = s.OCPUs * usualGBPerOCPU / lo.ValueOr(map[string]int32{"1_2": 2, "1_8": 8}, share, 1)
			config.note("has no memoryInGbs, so each shape had its own default. All now get %d GB, as E4 did: correct flex.sizes if you use others", s.MemoryGB)
		}
		return s
	}))
}

// namesOf returns the instance types that a bare flexible shape stands for. It is empty if the sizes are not known.
func (o *object) namesOf(shape string) []string {
	if o.nodeClass == nil || !o.nodeClass.listsSizes {
		return nil
	}
	return lo.Map(o.nodeClass.class.Flex.Sizes, func(s v1alpha1.FlexSize, _ int) string { return size{FlexSize: s, shape: shape}.name() })
}

// offerSizes has a NodePool's NodeClass offer the sizes that the NodePool names, if the old one can have offered them.
func (o *object) offerSizes() {
	for _, s := range o.sizes {
		switch class := o.nodeClass; {
		case class == nil:
			s.at.note("check that the flex of OCINodeClass %.253s offers %s, or convert both together", o.className, s.name())
		case !class.listsSizes:
			class.class.Flex.Sizes = lo.Union(class.class.Flex.Sizes, []v1alpha1.FlexSize{s.FlexSize})
		case !slices.Contains(class.class.Flex.Sizes, s.FlexSize):
			s.at.note("%s is not among the shapeConfigs of OCINodeClass %.253s, so it was not offered, and still is not: add it to flex.sizes if you want it", s.name(), o.className)
		}
	}
}

// noteBorrowedSizes warns a NodePool that names no size, if its NodeClass has only those that other NodePools name.
func (o *object) noteBorrowedSizes() {
	if class := o.nodeClass; class != nil && !class.listsSizes && len(class.class.Flex.Sizes) > 0 && len(o.sizes) == 0 {
		o.root().get("spec").note("names no size, and now gets only the %d that other NodePools name: add the old chart's sizes to the flex.sizes of OCINodeClass %.253s",
			len(class.class.Flex.Sizes), o.className)
	}
}
