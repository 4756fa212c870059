package oci

import (
	"cmp"
	"context"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/identity"
	"github.com/samber/lo"
)

// Shape is what ListShapes says of one shape.
type Shape struct {
	Name      string
	Processor string
	// OCPUs, MemoryGB and VNICs mean nothing on a flexible shape.
	OCPUs, MemoryGB, VNICs int
	GPUs                   int
	GPUDescription         string
	LocalDiskGB            int
	AlwaysFree             bool
	Baselines              []string
	LimitNames             []string
	Platform               Platform
	// Flex is nil for a shape of fixed size.
	Flex *FlexLimits
}

// FlexLimits bound the sizes of a flexible shape. Sizes beyond one socket are "extended memory" VMs.
type FlexLimits struct {
	OCPUs, MemoryGB, MemoryPerOCPU, VNICs Range
	SocketOCPUs, SocketMemoryGB           int
	VNICsPerOCPU                          int
}

// Range includes both ends. A Max of 0 is no limit.
type Range struct{ Min, Max int }

// Has reports whether n is in the range.
func (r Range) Has(n int) bool { return n >= r.Min && (r.Max == 0 || n <= r.Max) }

// Domains lists the full names of the region's availability domains, such as Uocm:PHX-AD-1.
func (c *Client) Domains(ctx context.Context, compartmentID string) ([]string, error) {
	resp, err := call(ctx, c, c.identity.ListAvailabilityDomains, identity.ListAvailabilityDomainsRequest{CompartmentId: &compartmentID})
	return convert(resp.Items, func(d identity.AvailabilityDomain) string { return lo.FromPtr(d.Name) }), err
}

// Shapes lists the shapes on offer in one availability domain.
func (c *Client) Shapes(ctx context.Context, compartmentID, domain string) ([]Shape, error) {
	shapes, err := list(func(page *string) ([]Shape, *string, error) {
		resp, err := call(ctx, c, c.compute.ListShapes, core.ListShapesRequest{
			CompartmentId: &compartmentID, AvailabilityDomain: &domain, Page: page,
		})
		return convert(resp.Items, shapeFrom), resp.OpcNextPage, err
	})
	return lo.UniqBy(shapes, func(s Shape) string { return s.Name }), err
}

func shapeFrom(in core.Shape) Shape {
	out := Shape{
		Name:           lo.FromPtr(in.Shape),
		Processor:      lo.FromPtr(in.ProcessorDescription),
		OCPUs:          whole(in.Ocpus),
		MemoryGB:       whole(in.MemoryInGBs),
		VNICs:          lo.FromPtr(in.MaxVnicAttachments),
		GPUs:           lo.FromPtr(in.Gpus),
		GPUDescription: lo.FromPtr(in.GpuDescription),
		LocalDiskGB:    whole(in.LocalDisksTotalSizeInGBs),
		AlwaysFree:     in.BillingType == core.ShapeBillingTypeAlwaysFree,
		Baselines:      convert(in.BaselineOcpuUtilizations, func(b core.ShapeBaselineOcpuUtilizationsEnum) string { return string(b) }),
		LimitNames:     in.QuotaNames,
		Platform:       platformFrom(lo.FromPtr(in.PlatformConfigOptions)),
	}
	if in.OcpuOptions == nil || in.MemoryOptions == nil {
		return out
	}
	ocpu, memory, vnic := in.OcpuOptions, in.MemoryOptions, lo.FromPtr(in.MaxVnicAttachmentOptions)
	out.Flex = &FlexLimits{
		OCPUs:          Range{whole(ocpu.Min), whole(ocpu.Max)},
		MemoryGB:       Range{whole(memory.MinInGBs), whole(memory.MaxInGBs)},
		MemoryPerOCPU:  Range{whole(memory.MinPerOcpuInGBs), whole(memory.MaxPerOcpuInGBs)},
		VNICs:          Range{cmp.Or(lo.FromPtr(vnic.Min), 2), cmp.Or(whole(vnic.Max), 24)},
		SocketOCPUs:    cmp.Or(whole(ocpu.MaxPerNumaNode), whole(ocpu.Max)),
		SocketMemoryGB: cmp.Or(whole(memory.MaxPerNumaNodeInGBs), whole(memory.MaxInGBs)),
		VNICsPerOCPU:   cmp.Or(whole(vnic.DefaultPerOcpu), 1),
	}
	return out
}
