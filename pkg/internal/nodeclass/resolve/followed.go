package resolve

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

const (
	// defaultOracleLinux is the newest release that Oracle documents for self-managed nodes.
	defaultOracleLinux = "8"
	// ruledOutBuild is a build of OKE's images that Oracle's prerequisites for self-managed nodes exclude.
	ruledOutBuild = 878
)

// okeImage is an image that OKE offers for nodes.
type okeImage struct {
	id string
	imageName
}

// followedImages returns, for each variant, the newest OKE image for the cluster that is old enough and of the wanted
// release.
func (r *Resolver) followedImages(ctx context.Context, c *Class) ([]Image, error) {
	offered, err := r.okeImages(ctx, c)
	if err != nil {
		return nil, err
	}
	wanted, err := ofWantedRelease(c, offered)
	if err != nil {
		return nil, err
	}
	images, err := r.applyMinAge(c, func(admit func(oci.Image) bool) ([]Image, error) {
		return r.newestOfEachVariant(ctx, c, wanted, admit)
	})
	switch {
	case err != nil:
		return nil, err
	case len(images) == 0 && len(c.UnreadableImages) > 0:
		return nil, c.UnreadableImages[0].Err
	case len(images) == 0 && len(c.YoungImages) == 0:
		return nil, fmt.Errorf("OKE offers no %s image for Kubernetes %s: name an image in image.selectorTerms", c.Spec.Image.Family, c.Cluster.Version)
	case len(images) == 0:
		return nil, fmt.Errorf("OKE offers no %s image for Kubernetes %s that is at least %s old: lower image.minAge, or name an image in image.selectorTerms",
			c.Spec.Image.Family, c.Cluster.Version, c.Spec.Image.MinAge.Duration)
	}
	if osVersion(c) == "" && len(wanted) < len(offered) {
		c.toleratedImages = r.newestOfAnyRelease(ctx, c, offered, images)
	}
	return images, nil
}

func osVersion(c *Class) string { return strings.TrimSpace(c.Spec.Image.OSVersion) }

// okeImages returns the images of the class's family that may join the cluster, newest first. An earlier minor version of
// Kubernetes is among them, to stand in while a variant's images for the cluster's own are missing or too young.
func (r *Resolver) okeImages(ctx context.Context, c *Class) ([]okeImage, error) {
	clusterID := lo.Ternary(c.Cluster.OKE, c.Cluster.ID, "")
	sources, err := share(r, "node images", func() ([]oci.Resource, error) { return r.oci.NodeImages(ctx, clusterID, c.Cluster.CompartmentID) })
	if err != nil {
		return nil, fmt.Errorf("listing OKE's images: %w", err)
	}
	images := lo.FilterMap(sources, func(source oci.Resource, _ int) (okeImage, bool) {
		name, ok := parseImageName(source.Name)
		return okeImage{source.ID, name}, ok && name.family == c.Spec.Image.Family && name.mayJoin(c.Cluster.Version)
	})
	slices.SortStableFunc(images, func(a, b okeImage) int { return newestFirst(a.imageName, b.imageName) })
	return images, nil
}

// ofWantedRelease applies image.osVersion, or its default.
func ofWantedRelease(c *Class, offered []okeImage) ([]okeImage, error) {
	usable := lo.Filter(offered, func(i okeImage, _ int) bool { return i.build != ruledOutBuild })
	if version := osVersion(c); version != "" {
		wanted := lo.Filter(usable, func(i okeImage, _ int) bool { return i.os.is(version) })
		if len(wanted) == 0 && len(usable) > 0 {
			releases := slices.Sorted(slices.Values(lo.Uniq(lo.Map(usable, func(i okeImage, _ int) string { return i.os.text }))))
			return nil, fmt.Errorf("image.osVersion is %q, and OKE's %s images for Kubernetes %s are of %s: give one of those, or its major version",
				version, c.Spec.Image.Family, c.Cluster.Version, strings.Join(releases, ", "))
		}
		return wanted, nil
	}
	if c.Spec.Image.Family != v1alpha1.ImageFamilyOracleLinux {
		return usable, nil
	}
	// Hardware for which OKE has no image of the default release gets another, since a node that may work is better than none.
	hasDefault := map[variant]bool{}
	for _, image := range usable {
		hasDefault[image.variant] = hasDefault[image.variant] || image.os.is(defaultOracleLinux)
	}
	if len(usable) > 0 && !slices.Contains(lo.Values(hasDefault), true) {
		c.ImageWarnings = append(c.ImageWarnings, fmt.Sprintf("OKE offers no Oracle Linux %s image for Kubernetes %s, so nodes get %s: check that Oracle supports it for self-managed nodes, and set image.osVersion",
			defaultOracleLinux, c.Cluster.Version, usable[0].os.text))
	}
	return lo.Filter(usable, func(i okeImage, _ int) bool { return i.os.is(defaultOracleLinux) || !hasDefault[i.variant] }), nil
}

func (r *Resolver) newestOfEachVariant(ctx context.Context, c *Class, candidates []okeImage, admit func(oci.Image) bool) ([]Image, error) {
	var images []Image
	settled := map[variant]bool{}
	for _, candidate := range candidates {
		if settled[candidate.variant] {
			continue
		}
		image, err := r.image(ctx, candidate.id)
		if err == nil && (!image.Usable || !admit(image)) {
			continue
		}
		var fits map[string]oci.ImageFit
		if err != nil {
			err = fmt.Errorf("reading OKE's image %s: %w", candidate.id, err)
		} else {
			fits, err = r.fits(ctx, image)
		}
		if err == nil {
			images = append(images, Image{Image: image, variant: candidate.variant, system: system{candidate.family, candidate.os}, fits: fits})
		} else if !c.skipImage(candidate.id, candidate.variant, err) {
			return nil, err
		}
		// If the newest image cannot be read, do not use an older one instead. Nodes would be replaced to go back to
		// it, and replaced again once the newest could be read.
		settled[candidate.variant] = true
	}
	return images, nil
}

// newestOfAnyRelease returns the images that a NodeClass would use if it had no default release. Earlier versions of the
// provider launched those, and an upgrade must not replace their nodes. Such a node drifts when it would have anyway, once
// a newer image supersedes its own.
func (r *Resolver) newestOfAnyRelease(ctx context.Context, c *Class, offered []okeImage, inUse []Image) []string {
	var ids []string
	for _, ofVariant := range lo.PartitionBy(offered, func(i okeImage) variant { return i.variant }) {
		for i, candidate := range ofVariant {
			if slices.Contains(IDs(inUse), candidate.id) {
				break
			}
			image, err := r.image(ctx, candidate.id)
			if err != nil {
				// It is not known whether this image supersedes the older ones, so their nodes stay too.
				ids = append(ids, lo.FilterMap(ofVariant[i:], func(older okeImage, _ int) (string, bool) { return older.id, !older.os.is(defaultOracleLinux) })...)
				break
			}
			if ids = append(ids, candidate.id); image.Usable && r.oldEnough(c, image) {
				break
			}
		}
	}
	return ids
}
