package ocisim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
)

// GPUVendor is the maker of a GPU.
type GPUVendor string

// The GPU vendors.
const (
	NVIDIA GPUVendor = "nvidia"
	AMD    GPUVendor = "amd"
)

// Image describes an image. What it holds is read from its name, as Oracle writes names, or from its base image.
type Image struct {
	ID, Name string
	// CompartmentID defaults to Oracle's for an image named as an OKE image, and else to the cluster's.
	CompartmentID string
	// Platform marks one of Oracle's plain images, which every compartment lists.
	Platform    bool
	BaseImageID string
	Created     time.Time
	SizeMB      int
	// Without lists shapes that the image does not support although their architecture fits.
	Without      []string
	FreeformTags map[string]string
	DefinedTags  DefinedTags

	// origin is the name of the image that this one was first derived from.
	origin string
}

var okeImageName = regexp.MustCompile(`-OKE-(\d+\.\d+\.\d+)`)

// KubernetesVersion returns the kubelet's version without a "v", or nothing if the image is no OKE image.
func (im Image) KubernetesVersion() string {
	if m := okeImageName.FindStringSubmatch(im.origin); m != nil {
		return m[1]
	}
	return ""
}

// Ubuntu reports whether the image is Ubuntu rather than Oracle Linux.
func (im Image) Ubuntu() bool { return strings.Contains(strings.ToLower(im.origin), "ubuntu") }

var oracleLinuxRelease = regexp.MustCompile(`^Oracle-Linux-(\d+)`)

// OracleLinux returns the major release of Oracle Linux: 8 unless the name gives another, and 0 for Ubuntu.
func (im Image) OracleLinux() int {
	if im.Ubuntu() {
		return 0
	}
	if m := oracleLinuxRelease.FindStringSubmatch(im.origin); m != nil {
		return lo.Must(strconv.Atoi(m[1]))
	}
	return 8
}

// Arch returns amd64 or arm64.
func (im Image) Arch() string {
	if strings.Contains(im.origin, "aarch64") || strings.Contains(im.origin, "arm64") {
		return "arm64"
	}
	return "amd64"
}

// GPUVendor returns whose drivers the image has, or nothing.
func (im Image) GPUVendor() GPUVendor {
	switch {
	case strings.Contains(im.origin, "-AMD-GPU"):
		return AMD
	case strings.Contains(im.origin, "-GPU"):
		return NVIDIA
	}
	return ""
}

// fits follows real compatibility lists, in which the plain x86 image admits GPU shapes that it has no driver for.
func (im Image) fits(sh Shape) bool {
	return im.Arch() == sh.Arch() && admits(im.GPUVendor(), sh.GPUVendor()) && !slices.Contains(im.Without, sh.Name)
}

func (s *Sim) addDefaultImages() {
	var major, minor, patch int
	_, _ = fmt.Sscanf(s.cluster.Version, "v%d.%d.%d", &major, &minor, &patch) // A strange version only gives strange image names.
	version := func(minor, patch int) string { return fmt.Sprintf("%d.%d.%d", major, minor, patch) }
	daysAgo := func(days int) time.Time { return time.Now().AddDate(0, 0, -days) }
	// The order is neither by date nor by version, since OCI promises none.
	s.AddOKEImages(version(minor, patch), daysAgo(40))
	s.AddOKEImages(version(minor+1, 1), daysAgo(2))
	s.AddOKEImages(version(minor, patch), daysAgo(5))
	s.AddOracleLinuxImages("9.7", version(minor, patch), daysAgo(5))
	s.AddOKEImages(version(minor-1, 1), daysAgo(3))
	old := len(s.images)
	s.AddOKEImages(version(minor, patch), daysAgo(200))
	for i := old; i < len(s.images); i++ {
		s.images[i].Without = []string{"VM.Standard.A2.Flex", "VM.Standard.A4.Flex"}
	}
	if patch > 0 {
		// This one catches a search for the version as a substring.
		s.AddOKEImages(version(minor, patch*10), daysAgo(4))
	}
	for _, name := range []string{"Oracle-Linux-8.10-%s-0", "Oracle-Linux-8.10-aarch64-%s-0", "Oracle-Linux-8.10-Gen2-GPU-%s-0", "Canonical-Ubuntu-24.04-%s-0"} {
		s.AddImage(Image{Name: fmt.Sprintf(name, daysAgo(1).Format("2006.01.02")), Platform: true, Created: daysAgo(1)})
	}
}

// AddOKEImages publishes one build of every variant of the OKE image for a Kubernetes version, and returns
// their OCIDs: Oracle Linux 8 for x86, Arm, NVIDIA and AMD, then Ubuntu for x86 and Arm.
func (s *Sim) AddOKEImages(version string, built time.Time) []string {
	return s.addOKEImages(version, built, 0)
}

// addOKEImages raises the build numbers by revision.
func (s *Sim) addOKEImages(version string, built time.Time, revision int) []string {
	version = strings.TrimPrefix(version, "v")
	built = built.UTC()
	ids := s.addOracleLinuxImages("8.10", version, built, revision)
	for _, arch := range []string{"amd64", "arm64"} {
		name := fmt.Sprintf("ubuntu-%s-minimal-24.04-noble-v%s.%d-OKE-%s", arch, built.Format("20060102"), 1+revision, version)
		ids = append(ids, s.AddImage(Image{Name: name, Created: built}))
	}
	return ids
}

// PublishImages is AddOKEImages for the cluster's version, with a build of that age. Its numbers are above those of
// any earlier build of the same day.
func (s *Sim) PublishImages(age time.Duration) []string {
	return s.addOKEImages(s.Cluster().Version, time.Now().Add(-age), len(s.Images()))
}

// AddOracleLinuxImages is AddOKEImages for one release of Oracle Linux, such as 9.7, and without Ubuntu.
func (s *Sim) AddOracleLinuxImages(release, version string, built time.Time) []string {
	return s.addOracleLinuxImages(release, version, built, 0)
}

func (s *Sim) addOracleLinuxImages(release, version string, built time.Time, revision int) []string {
	var ids []string
	for _, variant := range []string{"", "-aarch64", "-Gen2-GPU", "-Gen2-AMD-GPU"} {
		build := built.Unix()/86400 - 19400 + int64(revision)
		name := fmt.Sprintf("Oracle-Linux-%s%s-%s-0-OKE-%s-%d", release, variant, built.UTC().Format("2006.01.02"), strings.TrimPrefix(version, "v"), build)
		ids = append(ids, s.AddImage(Image{Name: name, Created: built}))
	}
	return ids
}

// AddImage adds an image, or replaces the one with that ID, and returns its OCID.
func (s *Sim) AddImage(im Image) string {
	defer s.lock()()
	base, _ := s.image(im.BaseImageID)
	im.ID, im.origin = cmp.Or(im.ID, s.newID("image")), cmp.Or(base.origin, im.Name)
	im.Created, im.SizeMB = cmp.Or(im.Created, time.Now()), cmp.Or(im.SizeMB, 47719)
	if im.CompartmentID == "" && okeImageName.MatchString(im.Name) {
		im.CompartmentID = OKEImageCompartmentID
		if im.FreeformTags == nil {
			im.FreeformTags = map[string]string{"k8s_version": "v" + im.KubernetesVersion()}
		}
	}
	if !im.Platform {
		im.CompartmentID = cmp.Or(im.CompartmentID, CompartmentID)
	}
	s.images = append(slices.DeleteFunc(s.images, func(o Image) bool { return o.ID == im.ID }), im)
	return im.ID
}

// Images returns all images.
func (s *Sim) Images() []Image {
	defer s.lock()()
	return slices.Clone(s.images)
}

// Image returns one image.
func (s *Sim) Image(id string) (Image, bool) {
	defer s.lock()()
	return s.image(id)
}

func (s *Sim) image(id string) (Image, bool) {
	return lo.Find(s.images, func(im Image) bool { return im.ID == id })
}

func (im Image) os() (name, version string) {
	switch {
	case im.Ubuntu() && im.Platform:
		return "Canonical Ubuntu", "24.04"
	case im.Ubuntu():
		return "Custom", "Custom"
	}
	return "Oracle Linux", strconv.Itoa(im.OracleLinux())
}

func (im Image) wire() object {
	os, version := im.os()
	return object{
		"id": im.ID, "displayName": im.Name, "compartmentId": orNull(im.CompartmentID), "baseImageId": orNull(im.BaseImageID),
		"lifecycleState": "AVAILABLE", "createImageAllowed": true, "operatingSystem": os, "operatingSystemVersion": version,
		"timeCreated": stamp(im.Created), "sizeInMBs": im.SizeMB, "freeformTags": orEmpty(im.FreeformTags), "definedTags": orEmpty(im.DefinedTags),
	}
}

func (s *Sim) getImage(c *call) reply {
	if im, found := s.image(c.id); found {
		return ok(im.wire())
	}
	return notFound()
}

func (s *Sim) listImages(c *call) reply {
	shape, _ := s.shape(c.query.Get("shape"))
	images := slices.SortedStableFunc(slices.Values(s.images), func(a, b Image) int { return b.Created.Compare(a.Created) })
	if c.query.Get("sortOrder") == "ASC" {
		slices.Reverse(images)
	}
	var items []object
	for _, im := range images {
		os, version := im.os()
		if (im.Platform || c.wants("compartmentId", im.CompartmentID)) && c.wants("displayName", im.Name) && c.wants("lifecycleState", "AVAILABLE") &&
			c.wants("operatingSystem", os) && c.wants("operatingSystemVersion", version) && (!c.query.Has("shape") || shape.Name != "" && im.fits(shape)) {
			items = append(items, im.wire())
		}
	}
	if c.query.Get("compartmentId") == OKEImageCompartmentID {
		return page(s, c, items)
	}
	return list(s, c, items)
}

func (s *Sim) listImageShapeCompatibilityEntries(c *call) reply {
	im, found := s.image(c.id)
	if !found {
		return notFound()
	}
	var items []object
	for _, sh := range s.shapes {
		if !im.fits(sh) {
			continue
		}
		entry := object{"imageId": im.ID, "shape": sh.Name}
		if cpu, memory := sh.OCPUOptions, sh.MemoryOptions; cpu != nil && memory != nil {
			entry["ocpuConstraints"] = object{"min": int(cpu.Min), "max": int(cpu.Max)}
			entry["memoryConstraints"] = object{"minInGBs": int(memory.Min), "maxInGBs": int(memory.Max)}
		}
		items = append(items, entry)
	}
	return page(s, c, items)
}
