package resolve

import (
	"errors"
	"fmt"
	"slices"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// UnreadableImage is an image that a NodeClass would use, and that OCI would not describe. It rules out only the
// machines that have no other image.
type UnreadableImage struct {
	ID  string
	Err error
	// variant is zero if the hardware that the image is for is not known.
	variant variant
}

func (u UnreadableImage) warning() string {
	return fmt.Sprintf("shapes that need image %s are not launched: %s", u.ID, oci.Explain(u.Err))
}

// UnreadableImageFor returns an image that could not be read and that the machine may need, or nil.
func (c *Class) UnreadableImageFor(m catalog.Machine) *UnreadableImage {
	for i, u := range c.UnreadableImages {
		if u.variant == (variant{}) || u.variant == (variant{m.Shape.Arch, m.Shape.GPUVendor}) {
			return &c.UnreadableImages[i]
		}
	}
	return nil
}

// KeepsImage reports whether a node of the instance type may keep its image. If the image that a new node would get
// cannot be read, there is nothing to compare with, so the node is not treated as drifted.
func (c *Class) KeepsImage(instanceType, imageID string) bool {
	if slices.Contains(IDs(c.Images), imageID) || slices.Contains(c.YoungImages, imageID) || slices.Contains(c.toleratedImages, imageID) {
		return true
	}
	if len(c.UnreadableImages) == 0 {
		return false
	}
	if slices.ContainsFunc(c.UnreadableImages, func(u UnreadableImage) bool { return u.ID == imageID }) {
		return true
	}
	m, offered := c.MachineNamed(instanceType)
	return offered && c.ImageFor(m) == nil && c.UnreadableImageFor(m) != nil
}

// skipImage notes an image as unreadable if the error is OCI's. It reports false for any other, which is a mistake in
// the NodeClass.
func (c *Class) skipImage(id string, v variant, err error) bool {
	if _, fromOCI := errors.AsType[*oci.Error](err); !fromOCI {
		return false
	}
	if !slices.ContainsFunc(c.UnreadableImages, func(u UnreadableImage) bool { return u.ID == id }) {
		c.UnreadableImages = append(c.UnreadableImages, UnreadableImage{ID: id, Err: err, variant: v})
	}
	return true
}

// shareOrRecall is share, but falls back on the last good answer while OCI is throttling or failing. An image hardly
// ever changes, so a bad moment should not take its shapes out of use.
func shareOrRecall[V any](r *Resolver, key string, get func() (V, error)) (V, error) {
	value, err := share(r, key, get)
	if err == nil {
		r.lastGood.SetDefault(key, value)
	} else if found, _ := r.lastGood.Get(key); oci.IsTransient(err) {
		if last, ok := found.(V); ok {
			return last, nil
		}
	}
	return value, err
}
