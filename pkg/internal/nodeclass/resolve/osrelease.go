package resolve

import (
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// osRelease is the version of an operating system, such as 8.10 or 24.04.
type osRelease struct {
	text  string
	major int
}

// parseOSRelease gives a major of 0 to text that does not begin with a number.
func parseOSRelease(text string) osRelease {
	major, _, _ := strings.Cut(text, ".")
	number, _ := strconv.Atoi(major)
	return osRelease{text, number}
}

// is reports whether the release is the given version or, if that is a major version, belongs to it.
func (r osRelease) is(version string) bool { return strings.HasPrefix(r.text+".", version+".") }

// system is the operating system of an image. Its release is zero if that is not known.
type system struct {
	family  v1alpha1.ImageFamily
	release osRelease
}

// hasRecentKernel is what catalog.Shape.NeedsRecentKernel asks for.
func (s system) hasRecentKernel() bool {
	return s.release.major >= lo.Ternary(s.family == v1alpha1.ImageFamilyUbuntu, 24, 9)
}

func (s system) layout() catalog.DiskLayout {
	switch {
	case s.family == v1alpha1.ImageFamilyUbuntu:
		return catalog.UbuntuLayout
	case s.release.major >= 9:
		return catalog.OracleLinux9Layout
	default:
		return catalog.OracleLinux8Layout
	}
}

// NodeFor returns the class's configuration of a node, with the disk layout of the image that the machine gets.
func (c *Class) NodeFor(m catalog.Machine) catalog.NodeConfig {
	node := c.Node
	if image := c.ImageFor(m); image != nil {
		node.Layout = image.system.layout()
	}
	return node
}
