package nodeclass_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/nodeclass"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// verdict is what the Ready condition of a NodeClass says, by its reason.
type verdict string

const (
	ready   verdict = "Ready"
	warned  verdict = "ReadyWithWarnings"
	invalid verdict = "SpecInvalid"
	noImage verdict = "NoImage"
)

func wantVerdict(t *testing.T, class *v1alpha1.OCINodeClass, want verdict, words ...string) {
	t.Helper()
	got := class.StatusConditions().Root()
	if verdict(got.Reason) != want || got.IsTrue() != (want == ready || want == warned) || (got.Message == "") != (want == ready) ||
		!lo.EveryBy(words, func(word string) bool { return strings.Contains(got.Message, word) }) {
		t.Errorf("want %s with %q, got %s %s: %s", want, words, got.Status, got.Reason, got.Message)
	}
}

// newClass stores a NodeClass beside the fixture's own, without reconciling it.
func newClass(t testing.TB, f *testbed.Fixture, name string, flex v1alpha1.Flex) *v1alpha1.OCINodeClass {
	class := &v1alpha1.OCINodeClass{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1},
		Spec:       v1alpha1.OCINodeClassSpec{SubnetSelectorTerms: []v1alpha1.SelectorTerm{{Name: "workers"}}, Flex: flex},
	}
	f.Must(f.Kube.Create(t.Context(), class))
	return class
}

func reconciled(t testing.TB, f *testbed.Fixture, c *nodeclass.Controller, class *v1alpha1.OCINodeClass) *v1alpha1.OCINodeClass {
	key := client.ObjectKeyFromObject(class)
	lo.Must(c.Reconcile(t.Context(), reconcile.Request{NamespacedName: key}))
	f.Must(f.Kube.Get(t.Context(), key, class))
	return class
}

func TestANameThatCannotBeALabelIsReported(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	c := f.NewNodeClassController()
	wantVerdict(t, reconciled(t, f, c, newClass(t, f, strings.Repeat("a", 63), v1alpha1.Flex{})), ready)
	wantVerdict(t, reconciled(t, f, c, newClass(t, f, strings.Repeat("a", 64), v1alpha1.Flex{})), invalid, "64 characters", "shorter name")
}

func TestSelectedImagesAreRefusedOnlyIfTheyCannotWork(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	oke := func(version string) []string { return f.Sim.AddOKEImages(version, time.Now()) }
	derived := func(base string) string { return f.Sim.AddImage(ocisim.Image{Name: "hardened", BaseImageID: base}) }
	platform := f.Sim.AddImage(ocisim.Image{Name: "Oracle-Linux-9.5-2025.05.19-0", Platform: true})
	tagged := f.Sim.AddImage(ocisim.Image{Name: "imported", FreeformTags: map[string]string{"k8s_version": "v1.36.0"}})
	const script = `userData: "#!/bin/sh\ntrue"`
	for _, c := range []struct {
		name, family, image, userData string
		want                          verdict
		says                          string
	}{
		{"the cluster's version", "OracleLinux", oke("1.34.1")[0], "", ready, ""},
		{"a newer patch", "OracleLinux", oke("1.34.7")[0], "", ready, ""},
		{"derived twice", "OracleLinux", derived(derived(oke("1.34.1")[0])), "", ready, ""},
		{"a newer Kubernetes", "OracleLinux", oke("1.35.0")[0], "", noImage, "Kubernetes 1.35.0, which is newer than the cluster's 1.34.1"},
		{"Ubuntu for a newer Kubernetes", "Ubuntu", oke("1.35.0")[4], "", noImage, "newer than"},
		{"derived from a newer Kubernetes", "OracleLinux", derived(derived(oke("1.35.0")[0])), "", warned, "newer than"},
		{"tagged with a newer Kubernetes", "OracleLinux", tagged, "", warned, "newer than"},
		{"a newer Kubernetes that a template may replace", "Custom", oke("1.35.0")[0], script, warned, "newer than"},
		{"a much older Kubernetes", "OracleLinux", oke("1.30.1")[0], "", warned, "behind"},
		{"a platform image", "OracleLinux", platform, "", noImage, "without OKE's software"},
		{"a platform image that userData may complete", "OracleLinux", platform, script, warned, "userData installs"},
		{"a platform image with a template", "Custom", platform, script, ready, ""},
		{"derived from a platform image", "OracleLinux", derived(platform), "", warned, "not known to have OKE's software"},
		{"derived from an image that is gone", "Ubuntu", derived("ocid1.image.oc1.phx.gone"), "", warned, "not known to have OKE's software"},
		{"another family's", "Ubuntu", oke("1.34.1")[0], "", warned, "set image.family to OracleLinux"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f.Ready()
			wantVerdict(t, f.Apply("image: {family: "+c.family+", selectorTerms: [{id: "+c.image+"}]}", c.userData), c.want, c.says)
		})
	}
	// A refusal must not wear off by being looked at again.
	f.Apply("image: {selectorTerms: [{id: " + oke("1.35.0")[0] + "}, {id: " + oke("1.34.1")[1] + "}]}")
	wantVerdict(t, f.Refresh(), noImage, "newer than")
}

func TestAnImageThatIsInUseKeepsLaunchingWithAWarning(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	newer := f.Sim.AddOKEImages("1.35.0", time.Now())[0]
	// This leaves the status and the node that a release without the check would have.
	f.Sim.SetClusterVersion("v1.35.0")
	f.Ready("image: {selectorTerms: [{id: " + newer + "}]}")
	claim, _ := f.Launch("1")
	f.Sim.SetClusterVersion("v1.34.1")

	// A lookup that fails must not erase the record of what is in use.
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.GetCluster}))
	f.Restart()
	f.Sim.ClearFaults()
	wantVerdict(t, f.Refresh(), warned, "newer than")
	f.Launch("1")
	if reason, err := f.Provider.IsDrifted(t.Context(), claim); reason != "" || err != nil {
		t.Errorf("the node drifted: %s, %v", reason, err)
	}
}

func TestUserDataThatJoinsTheNodeItselfGetsAWarningUntilItIsRemoved(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	class := f.Apply(`userData: "#!/bin/bash\nbash /etc/oke/oke-install.sh --kubelet-ca-cert hunter2"`)
	wantVerdict(t, class, warned, "runs OKE's installer", "Custom")
	if strings.Contains(fmt.Sprint(class.Status), "hunter2") {
		t.Error("the status quotes the user data")
	}
	wantVerdict(t, f.Apply(), ready)
}

func TestAFlannelNodeTakesNoMorePodsThanItHasAddresses(t *testing.T) {
	for _, c := range []struct {
		cni     string
		maxPods int
		want    verdict
		pods    int64
	}{{"", 125, ready, 125}, {"", 250, warned, 125}, {"flannel", 250, warned, 250}} {
		f := testbed.New(t, ocisim.Options{}, func(s *settings.Settings) { s.Cluster.CNI = c.cni })
		wantVerdict(t, f.Apply(fmt.Sprintf("kubelet: {maxPods: %d}", c.maxPods)), c.want)
		claim, instance := f.Launch("1")
		node := lo.Must(nodes.Boot(f.Sim, instance.ID))
		if got := []int64{claim.Status.Allocatable.Pods().Value(), node.Status.Allocatable.Pods().Value()}; !slices.Equal(got, []int64{c.pods, c.pods}) {
			t.Errorf("%+v: the prediction and the node have room for %v pods", c, got)
		}
	}
}
