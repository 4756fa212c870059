package resolve_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func driftOf(t *testing.T, f *testbed.Fixture, claim *karpv1.NodeClaim) core.DriftReason {
	t.Helper()
	return lo.Must(f.Provider.IsDrifted(t.Context(), claim))
}

func TestNewNodesRunOracleLinux8(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1, a10), Behaviours: ocisim.Behaviours{OracleLinux9CannotJoin: true}})
	for _, name := range []string{e4, a1, a10} {
		expect.Equal(t, name, imageOf(t, f, name).OracleLinux(), 8)
	}
	f.Sim.AddOracleLinuxImages("9.7", "1.36.0", time.Now())
	f.Sim.SetClusterVersion("v1.36.0")
	f.Refresh()
	expect.Says(t, imageOf(t, f, e4).Name, "Oracle-Linux-8.10", "OKE-1.35.1")
}

func TestOSVersionChoosesTheRelease(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Sim.AddOracleLinuxImages("9.6", "1.34.1", time.Now().AddDate(0, 0, -90))
	f.Sim.AddImage(ocisim.Image{Name: "ubuntu-amd64-minimal-22.04-jammy-v20250604.1-OKE-1.34.1"})
	for fields, want := range map[string]string{
		"osVersion: '8'":                     "Oracle-Linux-8.10-",
		"osVersion: ' 9 '":                   "Oracle-Linux-9.7-",
		"osVersion: '9.6'":                   "Oracle-Linux-9.6-",
		"family: Ubuntu":                     "-24.04-",
		"family: Ubuntu, osVersion: '22.04'": "-22.04-",
		"family: Ubuntu, osVersion: '22'":    "-22.04-",
	} {
		f.Ready("image: {" + fields + "}")
		expect.Says(t, imageOf(t, f, e4).Name, want)
	}
	for _, missing := range []string{"8.1", "10", "nine"} {
		expect.Says(t, f.Apply("image: {osVersion: '"+missing+"'}").StatusConditions().Root().Message, "image.osVersion", missing, "8.10, 9.6, 9.7")
	}
	pinned := f.Sim.AddOKEImages("1.34.1", time.Now())[0]
	expect.Says(t, f.Ready("image: {osVersion: '9', selectorTerms: [{id: "+pinned+"}]}").StatusConditions().Root().Message, "image.osVersion has no effect")
}

func TestAnotherReleaseStandsInOnlyIfOKEHasNoOracleLinux8(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Sim.AddOracleLinuxImages("9.7", "1.40.0", time.Now())
	f.Sim.SetClusterVersion("v1.40.0")
	expect.Says(t, f.Ready().StatusConditions().Root().Message, "no Oracle Linux 8 image", "set image.osVersion")
	expect.Equal(t, "release", imageOf(t, f, e4).OracleLinux(), 9)
	expect.Equal(t, "ready when 8 is asked for", f.Apply("image: {osVersion: '8'}").StatusConditions().Root().IsTrue(), false)
}

// Without osVersion, earlier versions of the provider launched the newest release.
func TestANodeOnTheNewestReleaseStaysUntilItsImageIsOutOfDate(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Ready("image: {osVersion: '9'}")
	claim, instance := f.Launch("1")

	f.Ready()
	expect.Equal(t, "under the default", driftOf(t, f, claim), "")
	f.Sim.AddOKEImages("1.34.1", time.Now())
	f.Restart()
	expect.Equal(t, "after a new image of 8", driftOf(t, f, claim), "")
	f.Ready("image: {osVersion: '8'}")
	expect.Equal(t, "when 8 is asked for", driftOf(t, f, claim), "ImageDrifted")

	newer := f.Sim.AddOracleLinuxImages("9.7", "1.34.1", time.Now())[0]
	f.Ready("image: {minAge: 24h}")
	expect.Equal(t, "while the next image of 9 is too young", driftOf(t, f, claim), "")
	for _, unreadable := range []string{newer, instance.ImageID} {
		f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, ID: unreadable}))
		f.Ready()
		expect.Equal(t, "while an image of 9 cannot be read", driftOf(t, f, claim), "")
	}
	f.Sim.ClearFaults()
	f.Ready()
	expect.Equal(t, "after a new image of 9", driftOf(t, f, claim), "ImageDrifted")
}

func TestTheBuildThatOKERulesOutIsNotFollowed(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	build := f.Sim.AddImage(ocisim.Image{Name: "Oracle-Linux-8.10-" + time.Now().Format("2006.01.02") + "-0-OKE-1.34.1-878"})
	expect.Says(t, f.Ready("image: {selectorTerms: [{id: "+build+"}]}").StatusConditions().Root().Message, "build 878")
	f.Ready()
	expect.Equal(t, "launched with it", imageOf(t, f, e4).ID == build, false)
}

func TestTheRootFileSystemIsPredictedForEachLayout(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	nine := f.Sim.AddOracleLinuxImages("9.7", "1.34.1", time.Now())[0]
	// The original of a copy cannot be read, so only OCI's description of the copy gives its release.
	original := f.Sim.AddImage(ocisim.Image{Name: "original", BaseImageID: nine})
	copied := f.Sim.AddImage(ocisim.Image{Name: "copy", BaseImageID: original})
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, ID: original}))
	for _, image := range []string{
		"", "osVersion: '9'", "family: Ubuntu", "selectorTerms: [{id: " + nine + "}]", "selectorTerms: [{id: " + copied + "}]",
		"selectorTerms: [{id: " + f.Sim.AddImage(ocisim.Image{Name: "derived", BaseImageID: nine}) + "}]",
	} {
		for _, size := range []string{"50Gi", "4Ti"} {
			t.Run(fmt.Sprint(image, " ", size), func(t *testing.T) {
				f.Ready("image: {"+image+"}", "bootVolume: {size: "+size+"}")
				imageOf(t, f, e4)
			})
		}
	}
}
