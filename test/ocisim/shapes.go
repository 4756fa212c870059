package ocisim

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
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

// Shapes returns the catalog.
func (s *Sim) Shapes() []Shape {
	defer s.lock()()
	return slices.Clone(s.shapes)
}

// AddShape adds a shape to the catalog, or replaces the one of that name.
func (s *Sim) AddShape(sh Shape) {
	defer s.lock()()
	s.shapes = append(s.shapesWithout(sh.Name), sh)
}

// RemoveShape takes a shape out of the catalog. Its instances keep running.
func (s *Sim) RemoveShape(name string) {
	defer s.lock()()
	s.shapes = s.shapesWithout(name)
}

// shapesWithout copies, because the catalog may be the slice that the caller passed in Options.
func (s *Sim) shapesWithout(name string) []Shape {
	return slices.DeleteFunc(slices.Clone(s.shapes), func(sh Shape) bool { return sh.Name == name })
}

func (s *Sim) shape(name string) (Shape, bool) {
	return find(s.shapes, func(sh Shape) bool { return sh.Name == name })
}

func find[T any](items []T, match func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, match); i >= 0 {
		return items[i], true
	}
	return item, false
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

const maxShapesFile = 16 << 20

// LoadShapes reads a ListShapes answer of at most 16 MiB, raw or as the OCI CLI prints it, and drops duplicates.
func LoadShapes(path string) ([]Shape, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading shapes: %w", err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxShapesFile+1))
	if err != nil {
		return nil, fmt.Errorf("reading shapes: %w", err)
	}
	shapes, err := parseShapes(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save the output of `oci compute shape list --all --compartment-id <OCID>`", path, err)
	}
	return shapes, nil
}

// jsonKey matches an object key. The CLI writes memoryInGBs as memory-in-gbs, and encoding/json ignores case.
var jsonKey = regexp.MustCompile(`"[\w-]+"\s*:`)

func parseShapes(data []byte) ([]Shape, error) {
	if len(data) > maxShapesFile {
		return nil, errors.New("the file is larger than 16 MiB")
	}
	data = jsonKey.ReplaceAllFunc(bytes.TrimSpace(toUTF8(data)), func(key []byte) []byte { return bytes.ReplaceAll(key, []byte("-"), nil) })
	var answer struct{ Data []Shape }
	var into any = &answer
	if bytes.HasPrefix(data, []byte("[")) {
		into = &answer.Data
	}
	if err := json.Unmarshal(data, into); err != nil {
		return nil, fmt.Errorf("not a ListShapes answer: %w", err)
	}
	var shapes []Shape
	seen := map[string]bool{}
	for i, sh := range answer.Data {
		if sh.Name == "" {
			return nil, fmt.Errorf("entry %d has no shape name", i+1)
		}
		if !seen[sh.Name] {
			seen[sh.Name] = true
			shapes = append(shapes, sh)
		}
	}
	if len(shapes) == 0 {
		return nil, errors.New("the file lists no shapes")
	}
	return shapes, nil
}

// toUTF8 drops a byte order mark and decodes the UTF-16 that PowerShell's > writes.
func toUTF8(data []byte) []byte {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
		return data
	case data[0] == 0xff && data[1] == 0xfe, data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0:
		order = binary.BigEndian
	}
	if order != nil {
		units := make([]uint16, len(data)/2)
		for i := range units {
			units[i] = order.Uint16(data[2*i:])
		}
		data = []byte(string(utf16.Decode(units)))
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF"))
}
