package cloudprovider_test

import (
	"encoding/base64"
	"errors"
	"flag"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// The files in testdata are what users' clusters and tenancies hold. Adding to one is safe. Changing or removing a
// line replaces their nodes or breaks their selectors.
var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	path := filepath.Join("testdata", name)
	if *update {
		lo.Must0(os.WriteFile(path, []byte(got), 0o644))
	}
	lost, added := lo.Difference(strings.Split(string(lo.Must(os.ReadFile(path))), "\n"), strings.Split(got, "\n"))
	if len(lost)+len(added) > 0 {
		t.Errorf("%s has lost %q and gained %q", path, lost, added)
	}
}

func TestTypeNamesAreStable(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e5, a1, "VM.Standard.A2.Flex", "VM.DenseIO.E4.Flex", a10, "BM.Standard.E4.128")})
	names := slices.Collect(maps.Keys(f.Types()))
	f.Ready("flex: {ocpus: [2], memoryPerVCPU: [4], baselines: [BASELINE_1_8, BASELINE_1_2]}")
	golden(t, "type-names.txt", strings.Join(slices.Sorted(slices.Values(lo.Union(names, lo.Keys(f.Types())))), "\n")+"\n")
}

var launchTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z$`)

func TestLabelsAnnotationsAndTagsAreStable(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e5, "VM.DenseIO.E4.Flex", amd)})
	f.Sim.AddReservation(ocisim.Reservation{ID: "ocid1.capacityreservation.oc1.phx.base", Name: "base", AD: 1, Configs: []ocisim.ReservationConfig{{Shape: amd, Count: 1}}})
	f.Ready("flex: {baselines: [BASELINE_1_2]}", selectReservation)
	type stored struct{ Labels, Annotations, Tags map[string]string }
	all := map[string]stored{}
	varying := regexp.MustCompile(`"(time|imageID)":"[^"]*"`)
	for _, name := range []string{e5 + "-4-32", e5 + "-4-32-1_2", "VM.DenseIO.E4.Flex-8-128", amd} {
		claim, instance := f.Launch("1", zone1, in(corev1.LabelInstanceTypeStable, name))
		claim.Annotations[v1alpha1.AnnotationLaunch] = varying.ReplaceAllString(claim.Annotations[v1alpha1.AnnotationLaunch], `"$1":"*"`)
		claim.Annotations[v1alpha1.AnnotationWorkRequestID], claim.Labels[v1alpha1.LabelFaultDomain] = "*", "*"
		origin := launchTime.ReplaceAllString(instance.FreeformTags[v1alpha1.TagOrigin], "*")
		all[name] = stored{claim.Labels, claim.Annotations, lo.Assign(instance.FreeformTags, map[string]string{v1alpha1.TagOrigin: origin})}
	}
	golden(t, "launched.yaml", string(lo.Must(yaml.Marshal(all))))
}

// The retry token is a hash of the request. If either changed in an upgrade, a launch that was under way could be made twice.
// This repeats a launch as the first releases recorded it, without the cluster's UID.
func TestTheLaunchOfAPlainNodeClassIsStable(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e5)})
	model, _ := f.Launch("1", zone1, testbed.OnDemand)
	record, _ := placement.RecordOf(model)
	record.ClusterUID = ""
	f = testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e5)})
	f.Ready()
	claim := f.Claim("1", zone1, testbed.OnDemand)
	claim.Annotations = map[string]string{v1alpha1.AnnotationLaunch: record.Annotation()}
	f.Must(errors.Join(f.Kube.Update(t.Context(), claim), f.Create(t.Context(), claim)))
	instance := lo.Must(f.Sim.Instance(claim.Status.ProviderID))
	userData := string(lo.Must(base64.StdEncoding.DecodeString(instance.Metadata["user_data"])))
	request := string(lo.Must(yaml.JSONToYAML(instance.Request.Raw)))
	varying := regexp.MustCompile(`(?m)(user_data: |cluster_ca_cert: |imageId: |^ca=|boundary=|^--)\S+$`)
	hashedFields := string(lo.Must(yaml.Marshal(oci.LaunchRequest{})))
	golden(t, "request.txt", varying.ReplaceAllString(request+strings.ReplaceAll(userData, "\r", "")+hashedFields, "$1*"))
}

func TestTheDriftHashIsStable(t *testing.T) {
	hashes := map[string]string{"version": v1alpha1.HashVersion, "defaults": new(v1alpha1.OCINodeClass).Hash()}
	var whole v1alpha1.OCINodeClass
	lo.Must0(yaml.UnmarshalStrict(lo.Must(os.ReadFile(filepath.Join("testdata", "nodeclass.yaml"))), &whole))
	hashes["nodeclass.yaml"] = whole.Hash()
	golden(t, "hashes.yaml", string(lo.Must(yaml.Marshal(hashes))))

	whole.Spec.UserData = "\ufeff" + strings.ReplaceAll(whole.Spec.UserData, "\n", "\r\n")
	slices.Reverse(whole.Spec.SSHAuthorizedKeys)
	slices.Reverse(whole.Spec.AgentPlugins)
	expect.Equal(t, "after saving it on Windows and reordering lists", whole.Hash(), hashes["nodeclass.yaml"])
}

func TestEveryTypeDefinesEveryWellKnownLabel(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes()})
	for name, instanceType := range f.Types() {
		if missing := karpv1.WellKnownLabels.Difference(instanceType.Requirements.Keys()).Delete(karpv1.NodePoolLabelKey); len(missing) > 0 {
			t.Fatalf("%s would match any value of %v", name, missing.UnsortedList())
		}
	}
}
