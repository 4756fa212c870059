package resolve_test

import (
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4  = "VM.Standard.E4.Flex"
	e5  = "VM.Standard.E5.Flex"
	a1  = "VM.Standard.A1.Flex"
	a10 = "VM.GPU.A10.1"
	amd = "BM.GPU.MI300X.8"
)

func imageOf(t *testing.T, f *testbed.Fixture, shapeName string) ocisim.Image {
	t.Helper()
	claim, instance := f.Launch("1", testbed.Shape(shapeName))
	expect.JoinsAsPredicted(t, f, claim, instance)
	return lo.Must(f.Sim.Image(instance.ImageID))
}

func TestEachShapeGetsItsVariantOfTheClustersVersion(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1, a10, amd)})
	// Neither a longer patch number nor a newer kubelet may win, however new the image.
	f.Sim.AddOKEImages("1.34.10", time.Now())
	f.Sim.AddOKEImages("1.35.0", time.Now())
	newest := f.Sim.AddOKEImages("1.34.1", time.Now().Add(-time.Hour))
	f.Refresh()
	for i, name := range []string{e4, a1, a10, amd} {
		expect.Equal(t, name, imageOf(t, f, name).ID, newest[i])
	}

	f.Ready("image: {family: Ubuntu}", "bootVolume: {size: 1Ti}")
	for i, name := range []string{e4, a1} {
		claim, instance := f.Launch("1", testbed.Shape(name))
		expect.Equal(t, "Ubuntu on "+name, instance.ImageID, newest[4+i])
		expect.JoinsAsPredicted(t, f, claim, instance)
	}
	expect.Equal(t, "GPU offerings without an image for them", len(f.Types()[a10].Offerings.Available()), 0)
}

func TestMinAgeHoldsBackNewImagesAlsoAcrossAnUpgrade(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	fresh := f.Sim.AddOKEImages("1.35.0", time.Now().Add(-time.Hour))
	f.Sim.SetClusterVersion("v1.35.0")
	f.Ready("image: {minAge: 24h}")
	expect.Equal(t, "while it is young", imageOf(t, f, e4).KubernetesVersion()[:5], "1.34.")
	f.Time.Skip(24 * time.Hour)
	f.Refresh()
	expect.Equal(t, "a day later", imageOf(t, f, e4).ID, fresh[0])

	f.Sim.SetClusterVersion("v1.40.0")
	expect.Says(t, f.Refresh().StatusConditions().Root().Message, "no OracleLinux image for Kubernetes 1.40.0", "image.selectorTerms")
}

func TestSelectedImages(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1, a10)})
	// An image's name holds its date, so this build needs a day on which none of the simulator's own was made.
	oke := f.Sim.AddOKEImages("1.34.1", time.Now().AddDate(0, 0, -10))
	golden := map[string]string{"golden": "yes"}
	f.Sim.AddImage(ocisim.Image{Name: "old", BaseImageID: oke[0], FreeformTags: golden, Created: time.Now().Add(-2 * time.Hour)})
	x86 := f.Sim.AddImage(ocisim.Image{Name: "new", BaseImageID: oke[0], FreeformTags: golden, Created: time.Now().Add(-time.Hour)})
	arm := f.Sim.AddImage(ocisim.Image{Name: "arm", BaseImageID: oke[1], FreeformTags: golden, Created: time.Now().Add(-3 * time.Hour)})

	f.Ready("image: {selectorTerms: [{tags: {golden: 'yes'}}]}")
	expect.Equal(t, "x86", imageOf(t, f, e4).ID, x86)
	expect.Equal(t, "Arm", imageOf(t, f, a1).ID, arm)
	expect.Equal(t, "GPU offerings with an image that has no drivers", len(f.Types()[a10].Offerings.Available()), 0)

	f.Ready("image: {selectorTerms: [{name: " + lo.Must(f.Sim.Image(oke[2])).Name + "}]}")
	expect.Equal(t, "an OKE image by name", imageOf(t, f, a10).ID, oke[2])

	expect.Says(t, f.Apply("image: {selectorTerms: [{id: "+oke[4]+"}]}").StatusConditions().Root().Message, "set image.family to Ubuntu")
	large := f.Sim.AddImage(ocisim.Image{Name: "large", BaseImageID: oke[0], SizeMB: 100_000})
	expect.Says(t, f.Apply("image: {selectorTerms: [{id: "+large+"}]}").StatusConditions().Root().Message, "raise bootVolume.size")
}

func TestCustomUserDataServesAClusterOutsideOKE(t *testing.T) {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Cluster: ocisim.Cluster{Endpoint: "10.0.0.9"}}, func(s *settings.Settings) {
		s.Cluster.ID, s.Cluster.CompartmentID, s.Cluster.Endpoint, s.Cluster.Version = "own", ocisim.CompartmentID, "https://10.0.0.9:8443", "v1.34.1"
	})
	image := f.Sim.AddOKEImages("1.34.1", time.Now())[0]
	f.Ready("image: {family: Custom, selectorTerms: [{id: "+image+"}]}", "userData: |", strings.Join([]string{
		"  #!/bin/bash", "  echo {{ .APIServerURL }}", "  /usr/libexec/oci-growfs -y",
		"  bash /etc/oke/oke-install.sh --apiserver-endpoint {{ .APIServerHost }} --kubelet-ca-cert {{ .CABundle }} --cluster-dns {{ .ClusterDNS }} --kubelet-extra-args {{ quote .KubeletArgs }}",
	}, "\n"))
	expect.Equal(t, "image", imageOf(t, f, e4).ID, image)
	expect.Equal(t, "calls to OKE", f.Sim.State().Calls[ocisim.GetCluster], 0)
}

// The API server gives this to a NodeClass that has no minAge. The fake one of these tests does not.
const defaultMinAge = "minAge: 72h"

func TestTheDefaultMinAgeDelaysANewImageAndNeverGoesBackToAnOlderOne(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	inUse := f.Sim.AddOKEImages("1.34.1", time.Now().Add(-48*time.Hour))[0]
	f.Refresh()
	claim, _ := f.Launch("1")

	// This is what an upgrade from a release without the default does.
	f.Ready("image: {" + defaultMinAge + "}")
	next := f.Sim.AddOKEImages("1.34.1", time.Now())[0]
	f.Restart()
	expect.Equal(t, "image while both are young", imageOf(t, f, e4).ID, inUse)
	expect.Equal(t, "drift while both are young", driftOf(t, f, claim), "")

	f.Time.Skip(v1alpha1.DefaultImageMinAge)
	f.Refresh()
	expect.Equal(t, "image after the wait", imageOf(t, f, e4).ID, next)
	expect.Equal(t, "drift after the wait", driftOf(t, f, claim), "ImageDrifted")
}

func TestTheDefaultMinAgeLeavesNoHardwareWithoutAnImage(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1)})
	oke := f.Sim.AddOKEImages("1.34.1", time.Now().AddDate(0, 0, -10))
	golden, selector := map[string]string{"golden": "yes"}, "selectorTerms: [{tags: {golden: 'yes'}}]"
	f.Sim.AddImage(ocisim.Image{Name: "new", BaseImageID: oke[0], FreeformTags: golden, Created: time.Now()})
	arm := f.Sim.AddImage(ocisim.Image{Name: "arm", BaseImageID: oke[1], FreeformTags: golden, Created: time.Now()})
	expect.Says(t, f.Apply("image: {"+selector+", minAge: 24h}").StatusConditions().Root().Message, "lower image.minAge")

	old := f.Sim.AddImage(ocisim.Image{Name: "old", BaseImageID: oke[0], FreeformTags: golden, Created: time.Now().AddDate(0, 0, -9)})
	f.Ready("image: {" + selector + ", " + defaultMinAge + "}")
	expect.Equal(t, "x86, which has an older image", imageOf(t, f, e4).ID, old)
	expect.Equal(t, "Arm, which has none", imageOf(t, f, a1).ID, arm)

	first := f.Sim.AddOKEImages("1.40.0", time.Now())
	f.Sim.SetClusterVersion("v1.40.0")
	f.Ready("image: {" + defaultMinAge + "}")
	_, instance := f.Launch("1", testbed.Shape(e4))
	expect.Equal(t, "while all of OKE's images are young", instance.ImageID, first[0])
}
