package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

const (
	// supportedSkew is how many minor versions Kubernetes lets a kubelet be behind the API server.
	supportedSkew = 3
	// mostAncestors bounds the calls that follow one image to its origin.
	mostAncestors = 5
)

// origin is what is known of the node software on a selected image.
type origin struct {
	// kubernetes is nil if nothing shows that the image has OKE's software.
	kubernetes *version.Version
	// family, os and build are zero unless the image, or one that it was derived from, is named as an OKE image.
	family v1alpha1.ImageFamily
	os     osRelease
	build  int
	// unmodified is true for an image as Oracle published it. Any other may have had software added or replaced.
	unmodified bool
}

type imageSeverity int

const (
	// mayWork is for a doubt that only a launch can settle.
	mayWork imageSeverity = iota
	// unsupported is for a kubelet that is newer than the API server. Its node may join, and may then misbehave.
	unsupported
	// cannotJoin is for an image that has no kubelet, and nothing to install one.
	cannotJoin
)

// checkImages returns an error for selected images that must not be launched, and warnings for the doubtful ones.
//
// An image that the NodeClass already uses gets only a warning, so that a NodeClass with working nodes never stops
// launching. The exception is a NodeClass of which no node can ever have joined. No image is left out of the
// selection, because that would drift its nodes.
func (r *Resolver) checkImages(ctx context.Context, c *Class) (warnings []string, err error) {
	if len(c.Spec.Image.SelectorTerms) == 0 {
		return nil, nil
	}
	if osVersion(c) != "" {
		warnings = append(warnings, "image.osVersion has no effect beside image.selectorTerms: remove one of them")
	}
	var refuse bool
	var useless int
	var refusals []string
	for _, image := range c.Images {
		severity, problem := judgeImage(r.originOf(ctx, image.Image), c.Spec, c.Cluster.Version)
		if problem == "" {
			continue
		}
		message := fmt.Sprintf("image %q %s", image.Name, problem)
		warnings = append(warnings, message)
		if severity != mayWork {
			refusals = append(refusals, message)
			refuse = refuse || !slices.Contains(c.imagesInUse, image.ID)
		}
		if severity == cannotJoin {
			useless++
		}
	}
	if refuse || useless == len(c.Images) {
		return nil, errors.New(strings.Join(refusals, "; "))
	}
	return warnings, nil
}

// originOf follows an image back through those that it was derived from. If one of them cannot be read, the search
// stops there. The result is then less certain, which can lead to a warning but never to a refusal.
func (r *Resolver) originOf(ctx context.Context, image oci.Image) origin {
	for depth := 0; ; depth++ {
		if name, ok := parseImageName(image.Name); ok {
			return origin{kubernetes: name.kubernetes, family: name.family, os: name.os, build: name.build, unmodified: depth == 0}
		}
		// OKE puts this tag on its images.
		if tagged, err := version.ParseGeneric(image.FreeformTags["k8s_version"]); err == nil {
			return origin{kubernetes: tagged}
		}
		if image.BaseImageID == "" || depth == mostAncestors {
			return origin{unmodified: depth == 0 && image.Platform && !strings.Contains(image.Name, "OKE")}
		}
		var err error
		if image, err = r.image(ctx, image.BaseImageID); err != nil {
			return origin{}
		}
	}
}

// judgeImage returns a reason to doubt that an image makes a working node, or "" if there is none.
func judgeImage(o origin, spec *v1alpha1.OCINodeClassSpec, cluster *version.Version) (imageSeverity, string) {
	custom := spec.Image.Family == v1alpha1.ImageFamilyCustom
	const selectOKE = "select an OKE image or one that is derived from it, or remove image.selectorTerms"
	switch {
	case o.kubernetes == nil && custom:
		return mayWork, ""
	case o.kubernetes == nil && o.unmodified && strings.TrimSpace(spec.UserData) == "":
		return cannotJoin, "is a platform image without OKE's software, so its instances cannot join the cluster: " + selectOKE
	case o.kubernetes == nil:
		return mayWork, "is not known to have OKE's software, so its instances join only if it has, or if userData installs it: if they do not, " + selectOKE
	case o.kubernetes.Minor() > cluster.Minor():
		severity := lo.Ternary(o.unmodified && !custom, unsupported, mayWork)
		return severity, fmt.Sprintf("was built for Kubernetes %s, which is newer than the cluster's %s, and a kubelet may not be ahead of the API server: upgrade the cluster first, or select an image for its version", o.kubernetes, cluster)
	case cluster.Minor()-o.kubernetes.Minor() > supportedSkew:
		return mayWork, fmt.Sprintf("was built for Kubernetes %s, which is more than %d minor versions behind the cluster's %s: select a newer image", o.kubernetes, supportedSkew, cluster)
	case !custom && o.family != "" && o.family != spec.Image.Family:
		return mayWork, fmt.Sprintf("is an %s image, which joins the cluster by another command: set image.family to %[1]s", o.family)
	case !custom && o.build == ruledOutBuild:
		return mayWork, fmt.Sprintf("is of OKE's build %d, which Oracle rules out for self-managed nodes: select another", o.build)
	default:
		return mayWork, ""
	}
}
