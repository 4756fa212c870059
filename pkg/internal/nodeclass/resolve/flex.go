package resolve

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// FitsExactly reports whether the class launches sizes that are not on its grid.
func (c *Class) FitsExactly() bool { return c.Spec.Flex.Fit == v1alpha1.FitExact }

// MachineNamed returns the machine of an instance type's name, whether or not its size is on the grid. It reports false
// if the class lacks the shape or the baseline, or if OCI does not sell that size.
func (c *Class) MachineNamed(name string) (catalog.Machine, bool) {
	shapeName, size := catalog.SplitName(name)
	shape, listed := lo.Find(c.Shapes, func(s Shape) bool { return s.Name == shapeName })
	if !listed {
		return catalog.Machine{}, false
	}
	m, sold := shape.SizedWithBaseline(int(size.OCPUs), int(size.MemoryGB), size.Baseline)
	hasBaseline := m.Baseline == "" || slices.ContainsFunc(shape.Machines, func(other catalog.Machine) bool { return other.Baseline == m.Baseline })
	return m, sold && hasBaseline && m.Name() == name
}

// checkFlex reports the mistakes in flex, as the user wrote it.
func checkFlex(written v1alpha1.Flex, c *Class) error {
	// A size that is merely too small for the huge pages, volumes or VNICs is no mistake in flex.
	machines := lo.FlatMap(c.Shapes, func(s Shape, _ int) []catalog.Machine {
		if s.LargeEnough == nil {
			return s.Machines
		}
		anySize := *s.Shape
		anySize.LargeEnough = nil
		return anySize.Machines(c.Spec.Flex)
	})
	switch {
	case len(written.Sizes) == 0:
		return checkGrid(written, machines)
	case len(written.OCPUs)+len(written.MemoryPerVCPU)+len(written.Baselines) > 0:
		return errors.New("flex.sizes takes the place of the grid: remove it, or else flex.ocpus, flex.memoryPerVCPU and flex.baselines")
	case written.Fit == v1alpha1.FitExact:
		return errors.New("flex.sizes names the only sizes to launch, and flex.fit: Exact would launch others: remove one of the two")
	default:
		return checkSizes(written.Sizes, machines)
	}
}

// checkGrid reports each value that the user wrote and that makes no size of any shape.
func checkGrid(written v1alpha1.Flex, machines []catalog.Machine) error {
	machines = lo.Filter(machines, func(m catalog.Machine, _ int) bool { return m.Shape.Flex != nil && m.NVMes == 0 })
	var errs []error
	for _, ocpus := range written.OCPUs {
		if !slices.ContainsFunc(machines, func(m catalog.Machine) bool { return m.OCPUs == int(ocpus) }) {
			errs = append(errs, fmt.Errorf("flex.ocpus has %d, and no shape on offer comes with that many OCPUs and any of flex.memoryPerVCPU: remove it", ocpus))
		}
	}
	for _, perVCPU := range written.MemoryPerVCPU {
		if !slices.ContainsFunc(machines, func(m catalog.Machine) bool { return m.MemoryGB == int(perVCPU)*m.VCPUs() }) {
			errs = append(errs, fmt.Errorf("flex.memoryPerVCPU has %d, and no shape on offer comes with that many GB for each vCPU: remove it (OCI allows 1 to 64 GB for each OCPU)", perVCPU))
		}
	}
	return errors.Join(errs...)
}

// checkSizes reports each listed size that no shape comes in.
func checkSizes(written []v1alpha1.FlexSize, machines []catalog.Machine) error {
	offered := map[v1alpha1.FlexSize]bool{}
	for _, m := range machines {
		if m.Shape.Flex != nil {
			offered[v1alpha1.FlexSize{OCPUs: int32(m.OCPUs), MemoryGB: int32(m.MemoryGB), Baseline: m.Baseline}] = true
		}
	}
	var errs []error
	for _, size := range lo.Uniq(written) {
		switch {
		case offered[size]:
		case size.Baseline == "":
			errs = append(errs, fmt.Errorf("flex.sizes has %d OCPUs with %d GB, and no shape on offer comes in that size: correct or remove it (OCI allows 1 to 64 GB for each OCPU)", size.OCPUs, size.MemoryGB))
		default:
			errs = append(errs, fmt.Errorf("flex.sizes has %d OCPUs with %d GB at %s, and no shape on offer is burstable in that size: correct or remove it (a burstable size also needs launchOptions.networkType to be PARAVIRTUALIZED or unset)", size.OCPUs, size.MemoryGB, size.Baseline))
		}
	}
	return errors.Join(errs...)
}
