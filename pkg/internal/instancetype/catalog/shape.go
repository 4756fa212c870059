// Package catalog turns OCI's shapes into machines that can be sold to the scheduler: their sizes, names, prices
// and the resources that are left for pods. It holds the facts that ListShapes does not give, and does no I/O.
package catalog

import (
	"errors"
	"regexp"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// GPUVendor is the maker of a shape's GPUs, as the label spells it. It is empty without any.
type GPUVendor string

// The vendors.
const (
	NVIDIA GPUVendor = "nvidia"
	AMD    GPUVendor = "amd"
)

// Resource is the name of both the extended resource and OKE's taint.
func (v GPUVendor) Resource() string { return string(v) + ".com/gpu" }

// Shape is an OCI shape and what the provider knows beyond it. Each NodeClass has its own copy, with its options applied.
type Shape struct {
	oci.Shape
	Arch string
	// CPUManufacturer is a label value, or empty.
	CPUManufacturer string
	VCPUsPerOCPU    int
	GPUVendor       GPUVendor
	BareMetal       bool
	// Preemptible is a guess for a VM series that is not in the table. OCI's refusal corrects it.
	Preemptible bool
	// ChosenPlatform is what a launch asks for.
	ChosenPlatform oci.Platform
	// LargeEnough, if it is set, rules out the sizes that are too small for the NodeClass.
	LargeEnough func(Machine) bool
	series      *series
}

var (
	armProcessor = regexp.MustCompile(`(?i)ampere|grace|neoverse|\barm\b`)
	x86Processor = regexp.MustCompile(`(?i)\b(amd|intel)\b|epyc|xeon`)
	armShape     = regexp.MustCompile(`\.Standard\.A\d+\.|\.Ampere\.|\.GB\d{3}`)
	twoCoreOCPU  = regexp.MustCompile(`\.A[24]\.`)
	labelValue   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,46}[A-Za-z0-9]$`)
)

// Describe completes a shape. The error says why one is not offered.
func Describe(in oci.Shape) (*Shape, error) {
	s := &Shape{Shape: in, BareMetal: strings.HasPrefix(in.Name, "BM."), CPUManufacturer: cpuManufacturer(in.Processor), series: seriesOf(in.Name)}
	s.Preemptible = !s.BareMetal && (s.series == nil || s.series.preemptible)
	switch {
	case strings.HasSuffix(in.Name, ".Generic"):
		return nil, errors.New("OCI chooses the real shape at launch, so its price and size are not known")
	case in.AlwaysFree:
		return nil, errors.New("an Always Free shape is too small for a node, and at no cost would always be chosen")
	case !labelValue.MatchString(in.Name), (in.Flex != nil) != strings.HasSuffix(in.Name, ".Flex"):
		return nil, errors.New("its name does not follow OCI's pattern")
	case in.Flex == nil && (in.OCPUs < 1 || in.MemoryGB < 1):
		return nil, errors.New("OCI gives no size for it")
	case in.Flex != nil && s.denseIO() && denseSizes[in.Name] == nil:
		return nil, errors.New("DenseIO is sold in fixed sizes, and those of this series are not known")
	case armProcessor.MatchString(in.Processor), IsArmShape(in.Name):
		// An OCPU is one vCPU on some Arm series and two on others. For an unknown series assume one, so that a node is
		// never smaller than predicted.
		s.Arch, s.VCPUsPerOCPU = karpv1.ArchitectureArm64, lo.Ternary(twoCoreOCPU.MatchString(in.Name), 2, 1)
	case x86Processor.MatchString(in.Processor):
		s.Arch, s.VCPUsPerOCPU = karpv1.ArchitectureAmd64, 2
	default:
		return nil, errors.New("its architecture is not known")
	}
	if in.GPUs > 0 {
		switch description := strings.ToUpper(in.GPUDescription); {
		case strings.Contains(description, "NVIDIA"):
			s.GPUVendor = NVIDIA
		case strings.Contains(description, "AMD"):
			s.GPUVendor = AMD
		default:
			return nil, errors.New("the maker of its GPUs is not known")
		}
	}
	return s, nil
}

func (s *Shape) denseIO() bool { return strings.Contains(s.Name, ".DenseIO") }

// IsArmShape reports whether a shape's name alone shows it to be Arm, as with the GB200 GPU shapes.
func IsArmShape(name string) bool { return armShape.MatchString(name) }
