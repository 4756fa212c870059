package resolve

import (
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// hasDefaultMinAge reports whether image.minAge is one that the user may never have chosen. Such a one delays new
// images, but must neither take a NodeClass back to an older image nor stop it from launching.
func (c *Class) hasDefaultMinAge() bool {
	return c.Spec.Image.MinAge.Duration == v1alpha1.DefaultImageMinAge
}

// applyMinAge picks among the images that are old enough. Under the default, hardware that has no such image gets its
// newest. pick returns, for each kind of hardware, the newest of the images that it is told to admit.
func (r *Resolver) applyMinAge(c *Class, pick func(admit func(oci.Image) bool) ([]Image, error)) ([]Image, error) {
	aged, err := pick(func(image oci.Image) bool { return r.oldEnough(c, image) })
	if err != nil || !c.hasDefaultMinAge() || len(c.YoungImages) == 0 {
		return aged, err
	}
	newest, err := pick(func(oci.Image) bool { return true })
	return append(aged, lo.Reject(newest, func(young Image, _ int) bool {
		return slices.ContainsFunc(aged, young.servesSameHardware) ||
			slices.ContainsFunc(c.UnreadableImages, func(u UnreadableImage) bool { return u.variant == young.variant })
	})...), err
}

func (i Image) servesSameHardware(other Image) bool {
	return i.variant == other.variant && lo.Some(lo.Keys(i.fits), lo.Keys(other.fits))
}

// oldEnough reports whether image.minAge allows an image. If not, it records the image in c.YoungImages.
func (r *Resolver) oldEnough(c *Class, image oci.Image) bool {
	minAge := c.Spec.Image.MinAge.Duration
	if minAge == 0 || r.clock.Since(image.Created) >= minAge || c.hasDefaultMinAge() && slices.Contains(c.imagesInUse, image.ID) {
		return true
	}
	c.YoungImages = append(c.YoungImages, image.ID)
	return false
}
