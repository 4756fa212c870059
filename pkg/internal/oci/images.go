package oci

import (
	"context"
	"time"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// Image is a boot image.
type Image struct {
	Resource
	BaseImageID string
	Created     time.Time
	SizeMB      int64
	Usable      bool
	// OS and OSVersion are such as "Oracle Linux" and "8". Both may be "Custom".
	OS, OSVersion string
	// Platform is true for an image that Oracle offers to every tenancy, and that is therefore in no compartment.
	Platform bool
}

func imageFrom(in core.Image) Image {
	return Image{
		Resource:    resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags),
		BaseImageID: lo.FromPtr(in.BaseImageId),
		OS:          lo.FromPtr(in.OperatingSystem),
		OSVersion:   lo.FromPtr(in.OperatingSystemVersion),
		Created:     timeFrom(in.TimeCreated),
		SizeMB:      lo.FromPtr(in.SizeInMBs),
		Platform:    lo.FromPtr(in.CompartmentId) == "",
		Usable:      in.LifecycleState == core.ImageLifecycleStateAvailable || in.LifecycleState == core.ImageLifecycleStateExporting,
	}
}

// Images lists a compartment's images, and Oracle's platform images.
func (c *Client) Images(ctx context.Context, compartmentID string) ([]Image, error) {
	return list(func(page *string) ([]Image, *string, error) {
		resp, err := call(ctx, c, c.compute.ListImages, core.ListImagesRequest{CompartmentId: &compartmentID, Page: page})
		return convert(resp.Items, imageFrom), resp.OpcNextPage, err
	})
}

// Image reads one image.
func (c *Client) Image(ctx context.Context, id string) (Image, error) {
	resp, err := call(ctx, c, c.compute.GetImage, core.GetImageRequest{ImageId: &id})
	return imageFrom(resp.Image), err
}

// ImageFit is a shape that an image runs on, and the sizes of it.
type ImageFit struct {
	Shape           string
	OCPUs, MemoryGB Range
}

// ImageFits lists the shapes that an image runs on.
func (c *Client) ImageFits(ctx context.Context, id string) ([]ImageFit, error) {
	return list(func(page *string) ([]ImageFit, *string, error) {
		resp, err := call(ctx, c, c.compute.ListImageShapeCompatibilityEntries, core.ListImageShapeCompatibilityEntriesRequest{ImageId: &id, Page: page})
		return convert(resp.Items, func(in core.ImageShapeCompatibilitySummary) ImageFit {
			ocpus, memory := lo.FromPtr(in.OcpuConstraints), lo.FromPtr(in.MemoryConstraints)
			return ImageFit{
				Shape:    lo.FromPtr(in.Shape),
				OCPUs:    Range{lo.FromPtr(ocpus.Min), lo.FromPtr(ocpus.Max)},
				MemoryGB: Range{lo.FromPtr(memory.MinInGBs), lo.FromPtr(memory.MaxInGBs)},
			}
		}), resp.OpcNextPage, err
	})
}
