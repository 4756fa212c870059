package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Machine is a shape in one size: what Karpenter calls an instance type.
type Machine struct {
	Shape    *Shape
	OCPUs    int
	MemoryGB int
	// NVMes is set only where a launch must ask for the disks.
	NVMes    int
	Baseline v1alpha1.Baseline
}

// nvmeGB is the size of each disk of a flexible DenseIO shape.
const nvmeGB = 6800

type denseSize struct{ ocpus, memoryGB, nvmes int }

// denseSizes are the only sizes in which OCI sells these shapes, whatever ranges ListShapes gives.
var denseSizes = map[string][]denseSize{
	"VM.DenseIO.E4.Flex": {{8, 128, 1}, {16, 256, 2}, {32, 512, 4}},
	"VM.DenseIO.E5.Flex": {{8, 96, 1}, {16, 192, 2}, {24, 288, 3}, {32, 384, 4}, {40, 480, 5}, {48, 576, 6}},
}

// Machines returns the sizes of the shape: those of the list or the grid that are within its limits, or else its fixed ones.
func (s *Shape) Machines(flex v1alpha1.Flex) []Machine {
	if s.Flex == nil {
		m, offered := s.Sized(0, 0)
		return lo.Ternary(offered, []Machine{m}, nil)
	}
	if s.denseIO() {
		return lo.FilterMap(denseSizes[s.Name], func(d denseSize, _ int) (Machine, bool) {
			m, sold := s.Sized(d.ocpus, d.memoryGB)
			return m, sold && (len(flex.Sizes) == 0 || slices.Contains(flex.Sizes, v1alpha1.FlexSize{OCPUs: int32(d.ocpus), MemoryGB: int32(d.memoryGB)}))
		})
	}
	sizes := flex.Sizes
	if len(sizes) == 0 {
		sizes = s.grid(flex)
	}
	return lo.Uniq(lo.FilterMap(sizes, func(size v1alpha1.FlexSize, _ int) (Machine, bool) {
		return s.SizedWithBaseline(int(size.OCPUs), int(size.MemoryGB), size.Baseline)
	}))
}

// grid returns every size of the grid, whether or not OCI sells the shape in it.
func (s *Shape) grid(flex v1alpha1.Flex) []v1alpha1.FlexSize {
	var sizes []v1alpha1.FlexSize
	for _, ocpus := range flex.OCPUs {
		for _, perVCPU := range flex.MemoryPerVCPU {
			for _, baseline := range append([]v1alpha1.Baseline{""}, flex.Baselines...) {
				sizes = append(sizes, v1alpha1.FlexSize{OCPUs: ocpus, MemoryGB: ocpus * perVCPU * int32(s.VCPUsPerOCPU), Baseline: baseline})
			}
		}
	}
	return sizes
}

// SizedWithBaseline is Sized for a size that is burstable, unless the baseline is empty.
func (s *Shape) SizedWithBaseline(ocpus, memoryGB int, baseline v1alpha1.Baseline) (Machine, bool) {
	m, sold := s.Sized(ocpus, memoryGB)
	m.Baseline = baseline
	return m, sold && (baseline == "" || m.canBurst(baseline) && m.largeEnough())
}

// Sized returns the shape in one size, if OCI sells that and it is large enough. A fixed shape ignores the arguments.
func (s *Shape) Sized(ocpus, memoryGB int) (Machine, bool) {
	if s.Flex == nil {
		m := Machine{Shape: s, OCPUs: s.OCPUs, MemoryGB: s.MemoryGB}
		return m, m.largeEnough()
	}
	m := Machine{Shape: s, OCPUs: ocpus, MemoryGB: memoryGB}
	ratio := s.Flex.MemoryPerOCPU
	ok := ocpus > 0 && s.Flex.OCPUs.Has(ocpus) && s.Flex.MemoryGB.Has(memoryGB) &&
		memoryGB >= ratio.Min*ocpus && (ratio.Max == 0 || memoryGB <= ratio.Max*ocpus)
	if s.denseIO() {
		size, sold := lo.Find(denseSizes[s.Name], func(d denseSize) bool { return d.ocpus == ocpus && d.memoryGB == memoryGB })
		m.NVMes, ok = size.nvmes, ok && sold
	}
	return m, ok && m.largeEnough()
}

func (m Machine) largeEnough() bool { return m.Shape.LargeEnough == nil || m.Shape.LargeEnough(m) }

// Name is the instance type's name. It must never change: core replaces a node whose type has vanished.
func (m Machine) Name() string {
	if m.Shape.Flex == nil {
		return m.Shape.Name
	}
	name := fmt.Sprintf("%s-%d-%d", m.Shape.Name, m.OCPUs, m.MemoryGB)
	if m.Baseline != "" {
		name += "-" + strings.TrimPrefix(string(m.Baseline), "BASELINE_")
	}
	return name
}

// VCPUs is the number of CPUs that the guest sees.
func (m Machine) VCPUs() int { return m.OCPUs * m.Shape.VCPUsPerOCPU }

// LocalDiskGB is the total size of the local NVMe disks.
func (m Machine) LocalDiskGB() int {
	if m.Shape.Flex != nil {
		return m.NVMes * nvmeGB
	}
	return m.Shape.LocalDiskGB
}

// VNICs is how many network interfaces this size can have.
func (m Machine) VNICs() int {
	if f := m.Shape.Flex; f != nil {
		return min(max(m.OCPUs*f.VNICsPerOCPU, f.VNICs.Min), f.VNICs.Max)
	}
	return m.Shape.VNICs
}

// Preemptible reports whether this size is sold as spot.
func (m Machine) Preemptible() bool {
	return m.Shape.Preemptible && m.Baseline == "" && !m.extendedMemory()
}

func (m Machine) extendedMemory() bool {
	f := m.Shape.Flex
	return f != nil && (m.OCPUs > f.SocketOCPUs || m.MemoryGB > f.SocketMemoryGB)
}

func (m Machine) canBurst(baseline v1alpha1.Baseline) bool {
	mostGB := lo.Ternary(m.Shape.Name == "VM.Standard3.Flex", 384, 768)
	return slices.Contains(m.Shape.Baselines, string(baseline)) && m.MemoryGB <= mostGB && !m.extendedMemory()
}

// ocpuShare is the part of each OCPU that is billed.
func (m Machine) ocpuShare() float64 {
	switch m.Baseline {
	case v1alpha1.BaselineEighth:
		return 0.125
	case v1alpha1.BaselineHalf:
		return 0.5
	default:
		return 1
	}
}

var sixteenVolumes = regexp.MustCompile(`^VM\.(Standard\.(E3|E4|A1)\.Flex|Standard3\.Flex|Optimized3\.Flex|Standard2\.8|DenseIO2\.8|Standard\.E2\.8)$`)

// VolumeLimit is how many block volumes can be attached. The CSI driver claims 32 everywhere, but
// paravirtualized attachments stop earlier on some shapes, and at four for each eighth of an OCPU of baseline.
func (m Machine) VolumeLimit() int {
	limit := lo.Ternary(sixteenVolumes.MatchString(m.Shape.Name), 16, 32)
	return min(limit, int(32*m.ocpuShare()*float64(m.OCPUs)))
}
