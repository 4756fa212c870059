package ocisim

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// Shape is one entry of a ListShapes answer.
type Shape struct {
	Name             string            `json:"shape"`
	Processor        string            `json:"processorDescription,omitempty"`
	OCPUs            float64           `json:"ocpus,omitempty"`
	MemoryGB         float64           `json:"memoryInGBs,omitempty"`
	BandwidthGbps    float64           `json:"networkingBandwidthInGbps,omitempty"`
	MaxVNICs         int               `json:"maxVnicAttachments,omitempty"`
	GPUs             int               `json:"gpus,omitempty"`
	GPUDescription   string            `json:"gpuDescription,omitempty"`
	LocalDisks       int               `json:"localDisks,omitempty"`
	LocalDisksGB     float64           `json:"localDisksTotalSizeInGBs,omitempty"`
	LocalDiskKind    string            `json:"localDiskDescription,omitempty"`
	BillingType      string            `json:"billingType,omitempty"`
	QuotaNames       []string          `json:"quotaNames"`
	Baselines        []string          `json:"baselineOcpuUtilizations"`
	Flexible         bool              `json:"isFlexible"`
	OCPUOptions      *OCPUOptions      `json:"ocpuOptions"`
	MemoryOptions    *MemoryOptions    `json:"memoryOptions"`
	VNICOptions      *VNICOptions      `json:"maxVnicAttachmentOptions"`
	BandwidthOptions *BandwidthOptions `json:"networkingBandwidthOptions"`
	PlatformOptions  *PlatformOptions  `json:"platformConfigOptions"`
	// ADs confines the shape to some availability domains. Empty means all.
	ADs []int `json:"-"`
}

// OCPUOptions is the OCPU range of a flexible shape.
type OCPUOptions struct {
	Min          float64 `json:"min"`
	Max          float64 `json:"max"`
	MaxPerSocket float64 `json:"maxPerNumaNode,omitempty"`
}

// MemoryOptions is the memory range of a flexible shape, in GB.
type MemoryOptions struct {
	Min            float64 `json:"minInGBs"`
	Max            float64 `json:"maxInGBs"`
	DefaultPerOCPU float64 `json:"defaultPerOcpuInGBs,omitempty"`
	MinPerOCPU     float64 `json:"minPerOcpuInGBs"`
	MaxPerOCPU     float64 `json:"maxPerOcpuInGBs"`
	MaxPerSocket   float64 `json:"maxPerNumaNodeInGBs,omitempty"`
}

// VNICOptions says how the VNIC limit of a flexible shape grows with its OCPUs.
type VNICOptions struct {
	Min     int     `json:"min"`
	Max     float64 `json:"max"`
	PerOCPU float64 `json:"defaultPerOcpu,omitempty"`
}

// BandwidthOptions says how the bandwidth of a flexible shape grows with its OCPUs, in Gbps.
type BandwidthOptions struct {
	Min     float64 `json:"minInGbps"`
	Max     float64 `json:"maxInGbps"`
	PerOCPU float64 `json:"defaultPerOcpuInGbps,omitempty"`
}

var (
	armShape         = regexp.MustCompile(`\.Standard\.(A\d+|Ampere)\.|\.GPU\.GB\d`)
	oneThreadShape   = regexp.MustCompile(`\.Standard\.(A1|Ampere)\.|\.GPU\.GB\d`)
	preemptibleShape = regexp.MustCompile(`^VM\.((Standard[12]|Standard\.(B1|E2)|DenseIO[12]|GPU[23])\.\d+|(Standard3|Optimized3|Standard\.(E[3-6]|A[14]))\.Flex)$`)
)

// Arch returns amd64 or arm64.
func (sh Shape) Arch() string {
	if armShape.MatchString(sh.Name) {
		return "arm64"
	}
	return "amd64"
}

// VCPUsPerOCPU returns how many CPUs a guest sees for each OCPU.
func (sh Shape) VCPUsPerOCPU() int {
	if oneThreadShape.MatchString(sh.Name) {
		return 1
	}
	return 2
}

// GPUVendor returns the maker of the shape's GPUs, or nothing.
func (sh Shape) GPUVendor() GPUVendor {
	switch {
	case sh.GPUs == 0:
		return ""
	case strings.Contains(sh.GPUDescription, "AMD"):
		return AMD
	}
	return NVIDIA
}

// Preemptible reports whether OCI sells the shape as preemptible.
func (sh Shape) Preemptible() bool { return preemptibleShape.MatchString(sh.Name) }

func (sh Shape) vnics(ocpus float64) int {
	if o := sh.VNICOptions; o != nil {
		return max(o.Min, int(min(o.Max, ocpus*max(o.PerOCPU, 1))))
	}
	return sh.MaxVNICs
}

func (sh Shape) offeredIn(ad int) bool { return len(sh.ADs) == 0 || slices.Contains(sh.ADs, ad) }

func (s *Sim) shape(name string) (Shape, bool) {
	return lo.Find(s.shapes, func(sh Shape) bool { return sh.Name == name })
}

func (s *Sim) listShapes(c *call) reply {
	only := s.adNumber(c.query.Get("availabilityDomain"))
	image, found := s.image(c.query.Get("imageId"))
	if c.query.Has("availabilityDomain") && only == 0 || c.query.Has("imageId") && !found {
		return notFound()
	}
	var shapes []Shape
	for ad := 1; ad <= s.ads; ad++ {
		for _, sh := range s.shapes {
			if admits(only, ad) && sh.offeredIn(ad) && c.wants("shape", sh.Name) && (!found || image.fits(sh)) {
				shapes = append(shapes, sh)
			}
		}
	}
	return list(s, c, shapes)
}
