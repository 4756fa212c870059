package resolve

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Image is an image and the machines that it runs on.
type Image struct {
	oci.Image
	// variant is zero for an image that does not descend from an OKE image. Its list of shapes is then all there is.
	variant variant
	system  system
	fits    map[string]oci.ImageFit
}

// runs reports whether a node of the machine works with the image. OCI's own list is not enough: the plain OKE
// image lists the GPU shapes, and has no drivers for them.
func (i Image) runs(m catalog.Machine) bool {
	fit, listed := i.fits[m.Shape.Name]
	known := i.variant != variant{}
	return listed && (!m.Shape.NeedsRecentKernel() || i.system.hasRecentKernel()) && (m.Shape.Flex == nil || fit.OCPUs.Has(m.OCPUs) && fit.MemoryGB.Has(m.MemoryGB)) &&
		(!known || i.variant.arch == m.Shape.Arch && (m.Shape.GPUs == 0 || i.variant.gpu == m.Shape.GPUVendor))
}

// ImageFor returns the image to launch a machine with, or nil. A GPU image serves other machines only if no other does.
func (c *Class) ImageFor(m catalog.Machine) *Image {
	var fallback *Image
	for i := range c.Images {
		image := &c.Images[i]
		switch {
		case !image.runs(m):
		case image.variant.gpu == m.Shape.GPUVendor || image.variant.gpu == "":
			return image
		case fallback == nil:
			fallback = image
		}
	}
	if c.UnreadableImageFor(m) != nil {
		// The image that this machine should get cannot be read at present. A node launched with another image would
		// drift as soon as it could be read again, so return none.
		return nil
	}
	return fallback
}

func (c *Class) anyImageFits() bool {
	return slices.ContainsFunc(c.Shapes, func(s Shape) bool {
		return slices.ContainsFunc(s.Machines, func(m catalog.Machine) bool { return c.ImageFor(m) != nil })
	})
}

func (r *Resolver) images(ctx context.Context, c *Class) ([]Image, error) {
	find := r.followedImages
	if len(c.Spec.Image.SelectorTerms) > 0 {
		find = r.selectedImages
	}
	images, err := find(ctx, c)
	if err != nil {
		return nil, err
	}
	// An image that is too large for the boot volume only takes its own shapes out of use, unless none is left.
	fitting := lo.Filter(images, func(i Image, _ int) bool { return i.SizeMB <= c.Spec.BootVolume.SizeGB()*1024 })
	if len(fitting) == 0 {
		return nil, fmt.Errorf("image %q needs %d MiB: raise bootVolume.size", images[0].Name, images[0].SizeMB)
	}
	return fitting, nil
}

// selectedImages returns, for each term, the newest image for each kind of hardware. Terms do not displace each
// other's images, so adding one replaces no node.
func (r *Resolver) selectedImages(ctx context.Context, c *Class) ([]Image, error) {
	terms := c.Spec.Image.SelectorTerms
	f := finder[oci.Image]{
		field: "image.selectorTerms", kind: "image", usable: func(i oci.Image) bool { return i.Usable },
		get: func(ctx context.Context, id string) (oci.Image, error) {
			image, err := r.image(ctx, id)
			term := slices.IndexFunc(terms, func(term v1alpha1.SelectorTerm) bool { return term.ID == id })
			if err != nil && c.skipImage(id, variant{}, fmt.Errorf("image.selectorTerms[%d] names the image %s: %w", term, id, err)) {
				return oci.Image{}, nil
			}
			return image, err
		},
		list: func(ctx context.Context, compartmentID string) ([]oci.Image, error) {
			return r.listImages(ctx, c, compartmentID)
		},
	}
	byTerm, err := f.byTerm(ctx, c, terms)
	if err != nil {
		return nil, err
	}
	var images []Image
	for i, found := range byTerm {
		newest, err := r.applyMinAge(c, func(admit func(oci.Image) bool) ([]Image, error) {
			return r.newestOfEachKind(ctx, c, lo.Filter(found, func(image oci.Image, _ int) bool { return terms[i].ID != "" || admit(image) }))
		})
		if err != nil {
			return nil, err
		}
		images = append(images, newest...)
	}
	if len(images) == 0 {
		if len(c.UnreadableImages) > 0 {
			return nil, c.UnreadableImages[0].Err
		}
		if len(slices.Concat(byTerm...)) > 0 {
			return nil, fmt.Errorf("every image that image.selectorTerms find is younger than %s: lower image.minAge", c.Spec.Image.MinAge.Duration)
		}
		return nil, f.nothing(c, terms)
	}
	return distinct(images), nil
}

// listImages adds the OKE images that the terms name, which are in a compartment of Oracle's.
func (r *Resolver) listImages(ctx context.Context, c *Class, compartmentID string) ([]oci.Image, error) {
	images, err := r.oci.Images(ctx, compartmentID)
	if err != nil {
		return nil, err
	}
	for _, term := range c.Spec.Image.SelectorTerms {
		name, ok := parseImageName(term.Name)
		if !ok || slices.ContainsFunc(images, func(i oci.Image) bool { return i.Name == term.Name }) {
			continue
		}
		offered, err := share(r, "all node images", func() ([]oci.Resource, error) { return r.oci.NodeImages(ctx, "", c.Cluster.CompartmentID) })
		if err != nil {
			return nil, err
		}
		if source, ok := lo.Find(offered, func(s oci.Resource) bool { return s.Name == term.Name }); ok {
			image, err := r.image(ctx, source.ID)
			if err == nil {
				images = append(images, image)
			} else if !c.skipImage(source.ID, name.variant, fmt.Errorf("reading OKE's image %q: %w", term.Name, err)) {
				return nil, err
			}
		}
	}
	return images, nil
}

func (r *Resolver) newestOfEachKind(ctx context.Context, c *Class, found []oci.Image) ([]Image, error) {
	type kind struct {
		variant variant
		arm     bool
	}
	slices.SortStableFunc(found, func(a, b oci.Image) int { return b.Created.Compare(a.Created) })
	var newest []Image
	seen := map[kind]bool{}
	// settled has the variants whose newest image cannot be read. No older one stands in for it.
	settled := map[variant]bool{}
	for _, candidate := range found {
		v, err := r.variantOf(ctx, c, candidate)
		if err == nil && settled[v] {
			continue
		}
		var fits map[string]oci.ImageFit
		if err == nil {
			fits, err = r.fits(ctx, candidate)
		}
		if err != nil {
			if !c.skipImage(candidate.ID, v, err) {
				return nil, err
			}
			settled[v] = v != variant{}
			continue
		}
		if k := (kind{v, lo.SomeBy(lo.Keys(fits), catalog.IsArmShape)}); !seen[k] {
			seen[k] = true
			newest = append(newest, Image{Image: candidate, variant: v, system: r.systemOf(ctx, c, candidate), fits: fits})
		}
	}
	return newest, nil
}

// variantOf follows a derived image to its base. Only Oracle Linux is judged so: other families may well have
// had drivers added, and have no GPU variant to derive from.
func (r *Resolver) variantOf(ctx context.Context, c *Class, image oci.Image) (variant, error) {
	if c.Spec.Image.Family != v1alpha1.ImageFamilyOracleLinux {
		return variant{}, nil
	}
	name, ok := parseImageName(image.Name)
	if !ok && image.BaseImageID != "" {
		base, err := r.image(ctx, image.BaseImageID)
		if err != nil && !oci.Is(err, oci.NotFound) {
			return variant{}, fmt.Errorf("reading the base of image %q: %w", image.Name, err)
		}
		name, ok = parseImageName(base.Name)
	}
	if !ok {
		return variant{}, nil
	}
	if name.family != c.Spec.Image.Family {
		return variant{}, fmt.Errorf("image %q is an %s image: set image.family to %s", image.Name, name.family, name.family)
	}
	return name.variant, nil
}

// systemOf goes by the OKE image from which an image descends, or else by OCI's description of it.
func (r *Resolver) systemOf(ctx context.Context, c *Class, image oci.Image) system {
	switch o := r.originOf(ctx, image); {
	case o.family != "":
		return system{o.family, o.os}
	case image.OS == "Oracle Linux":
		return system{v1alpha1.ImageFamilyOracleLinux, parseOSRelease(image.OSVersion)}
	case image.OS == "Canonical Ubuntu":
		return system{v1alpha1.ImageFamilyUbuntu, parseOSRelease(image.OSVersion)}
	default:
		return system{family: c.Spec.Image.Family}
	}
}

func (r *Resolver) image(ctx context.Context, id string) (oci.Image, error) {
	return shareOrRecall(r, "image "+id, func() (oci.Image, error) { return r.oci.Image(ctx, id) })
}

func (r *Resolver) fits(ctx context.Context, image oci.Image) (map[string]oci.ImageFit, error) {
	fits, err := shareOrRecall(r, "fits "+image.ID, func() ([]oci.ImageFit, error) { return r.oci.ImageFits(ctx, image.ID) })
	if err != nil {
		return nil, fmt.Errorf("listing the shapes of image %q: %w", image.Name, err)
	}
	return lo.KeyBy(fits, func(fit oci.ImageFit) string { return fit.Shape }), nil
}
