package resolve

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// variant is the hardware that an image was built for.
type variant struct {
	arch string
	gpu  catalog.GPUVendor
}

// imageName is what the name of an OKE image says. OKE gives these facts in no other form.
type imageName struct {
	family     v1alpha1.ImageFamily
	variant    variant
	os         osRelease
	date       string
	kubernetes *version.Version
	build      int
}

var (
	// Such as Oracle-Linux-8.10-Gen2-GPU-2025.02.28-0-OKE-1.31.1-760.
	oracleLinuxName = regexp.MustCompile(`^Oracle-Linux-(\d{1,3}(?:\.\d+)?)((?:-[A-Za-z][A-Za-z0-9]*)*)-(\d{4}\.\d\d\.\d\d-\d+)-OKE-(\d+\.\d+\.\d+)-(\d{1,9})$`)
	// Such as ubuntu-amd64-minimal-24.04-noble-v20250604.1-OKE-1.32.1.
	ubuntuName = regexp.MustCompile(`^ubuntu-(amd64|arm64)-(?:[a-z]+-)?(\d\d\.\d\d)-[a-z]+-v(\d{8}(?:\.\d+)?)-OKE-(\d+\.\d+\.\d+)$`)

	oracleLinuxVariants = map[string]variant{
		"":                  {karpv1.ArchitectureAmd64, ""},
		"-aarch64":          {karpv1.ArchitectureArm64, ""},
		"-Gen2-GPU":         {karpv1.ArchitectureAmd64, catalog.NVIDIA},
		"-Gen2-AMD-GPU":     {karpv1.ArchitectureAmd64, catalog.AMD},
		"-aarch64-Gen2-GPU": {karpv1.ArchitectureArm64, catalog.NVIDIA},
		"-Gen2-GPU-aarch64": {karpv1.ArchitectureArm64, catalog.NVIDIA},
	}
)

// parseImageName reports false for any image that is not an OKE image of a known variant.
func parseImageName(name string) (imageName, bool) {
	var n imageName
	var release, kubernetes string
	if m := oracleLinuxName.FindStringSubmatch(name); m != nil {
		n.family, release, n.variant, n.date, kubernetes = v1alpha1.ImageFamilyOracleLinux, m[1], oracleLinuxVariants[m[2]], m[3], m[4]
		n.build, _ = strconv.Atoi(m[5])
	} else if m := ubuntuName.FindStringSubmatch(name); m != nil {
		n.family, n.variant, release, n.date, kubernetes = v1alpha1.ImageFamilyUbuntu, variant{arch: m[1]}, m[2], m[3], m[4]
	}
	n.os = parseOSRelease(release)
	var err error
	n.kubernetes, err = version.ParseGeneric(kubernetes)
	return n, err == nil && n.variant.arch != ""
}

// maxSkew is how many minor versions a kubelet may be behind the API server, on every version that OKE supports.
const maxSkew = 2

// mayJoin reports whether the image's kubelet is neither ahead of the cluster nor too far behind.
func (n imageName) mayJoin(cluster *version.Version) bool {
	return n.kubernetes.Major() == cluster.Major() && cluster.AtLeast(n.kubernetes) && cluster.Minor()-n.kubernetes.Minor() <= maxSkew
}

// newestFirst orders by Kubernetes version before anything else, since a node should match its cluster.
func newestFirst(a, b imageName) int {
	return cmp.Or(
		cmp.Compare(b.kubernetes.Minor(), a.kubernetes.Minor()), cmp.Compare(b.kubernetes.Patch(), a.kubernetes.Patch()),
		cmp.Compare(b.os.major, a.os.major), strings.Compare(b.date, a.date), cmp.Compare(b.build, a.build),
	)
}
