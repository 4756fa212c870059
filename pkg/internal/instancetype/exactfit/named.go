package exactfit

import (
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// isSizeLabel reports whether a label's value differs between the sizes of a shape.
func isSizeLabel(key string) bool {
	return slices.Contains([]string{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType, v1alpha1.LabelInstanceOCPUs, v1alpha1.LabelInstanceCPU, v1alpha1.LabelInstanceMemory}, key)
}

// Named returns the sizes off the grid that any of the sets of requirements names with In: by instance type, or by OCPUs,
// vCPUs or memory. Only a class with exact fit has such sizes, and only up to the largest of its grid.
func Named(c *instancetype.Catalog, all ...scheduling.Requirements) []*instancetype.Entry {
	if !c.Class.FitsExactly() {
		return nil
	}
	machines := lo.Uniq(lo.FlatMap(all, func(requirements scheduling.Requirements, _ int) []catalog.Machine { return namedBy(c, requirements) }))
	return lo.FilterMap(machines, func(m catalog.Machine, _ int) (*instancetype.Entry, bool) {
		if c.OnGrid(m.Name()) || !m.Shape.Resizable() || len(c.Containing(m)) == 0 {
			return nil, false
		}
		return c.EntryFor(m), true
	})
}

func namedBy(c *instancetype.Catalog, requirements scheduling.Requirements) []catalog.Machine {
	if names := valuesIn(requirements, corev1.LabelInstanceTypeStable); len(names) > 0 {
		return lo.FilterMap(names, func(name string, _ int) (catalog.Machine, bool) {
			if c.OnGrid(name) {
				return catalog.Machine{}, false
			}
			return c.Class.MachineNamed(name)
		})
	}
	shapes := requirements.Get(v1alpha1.LabelInstanceShape)
	return lo.FlatMap(c.Class.Shapes, func(shape resolve.Shape, _ int) []catalog.Machine {
		if !shape.Resizable() || !shapes.Has(shape.Name) {
			return nil
		}
		return namedSizes(shape.Shape, c.Class.Spec.Flex, requirements)
	})
}

// namedSizes takes from the grid whichever of OCPUs and memory the requirements do not name.
func namedSizes(shape *catalog.Shape, grid v1alpha1.Flex, requirements scheduling.Requirements) []catalog.Machine {
	ocpus := slices.Concat(countsIn(requirements, v1alpha1.LabelInstanceOCPUs, 1), countsIn(requirements, v1alpha1.LabelInstanceCPU, shape.VCPUsPerOCPU))
	memory := countsIn(requirements, v1alpha1.LabelInstanceMemory, 1024)
	if len(ocpus)+len(memory) == 0 {
		return nil
	}
	grid.OCPUs = lo.CoalesceSliceOrEmpty(ocpus, grid.OCPUs)
	for _, n := range grid.OCPUs {
		for _, memoryGB := range memory {
			for _, baseline := range append([]v1alpha1.Baseline{""}, grid.Baselines...) {
				grid.Sizes = append(grid.Sizes, v1alpha1.FlexSize{OCPUs: n, MemoryGB: memoryGB, Baseline: baseline})
			}
		}
	}
	return shape.Machines(grid)
}

func valuesIn(requirements scheduling.Requirements, key string) []string {
	if r, ok := requirements[key]; ok && r.Operator() == corev1.NodeSelectorOpIn {
		return slices.Sorted(slices.Values(r.Values()))
	}
	return nil
}

// countsIn returns the values of a label that are whole multiples of a unit, in that unit.
func countsIn(requirements scheduling.Requirements, key string, unit int) []int32 {
	return lo.FilterMap(valuesIn(requirements, key), func(value string, _ int) (int32, bool) {
		n, err := strconv.ParseInt(value, 10, 32)
		return int32(int(n) / unit), err == nil && int(n)%unit == 0
	})
}
