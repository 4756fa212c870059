package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
)

func TestFilesThatTheAPIServerRefusesAreRefusedBeforeAnyConnection(t *testing.T) {
	dir := t.TempDir()
	file, noCluster := filepath.Join(dir, "pools.yaml"), filepath.Join(dir, "kubeconfig")
	lo.Must0(os.WriteFile(noCluster, nil, 0o600))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	spot := classOf("\n  subnetSelectorTerms: [{name: workers}]\n  spot:")
	for text, want := range map[string]string{
		spot + "    maxPercent: 170":                                       "line 7: OCINodeClass default: spec.spot.maxPercent is 170",
		spot + "    maxPercent: 70%":                                       `line 7: OCINodeClass default: spec.spot.maxPercent is 70%: it must be of type integer`,
		spot + "    maxpercent: 70":                                        "line 7: OCINodeClass default: spec.spot.maxpercent is not a field: write maxPercent",
		"apiVersion: karpenter.sh/v1\nkind: Nodepool\nmetadata: {name: a}": "line 2: Nodepool a: this provider has no such kind",
		"apiVersion: karpenter.k8s.oci/v1alpha1\nkind: DrainGroup\nmetadata: {name: a}\nspec: {nodeSelector: {}}": "line 4: DrainGroup a: spec.nodeSelector: give matchLabels",
	} {
		lo.Must0(os.WriteFile(file, []byte(text), 0o600))
		for _, command := range [][]string{{"doctor", "--kubeconfig", noCluster}, offline[:len(offline)-2]} {
			var stdout, stderr strings.Builder
			status := Run(t.Context(), slices.Concat(command, []string{"-f", file}), nil, &stdout, &stderr)
			if status != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), file+": "+want) {
				t.Errorf("%s: want status 1 and %q, got %d and %.300q", command[0], want, status, stderr.String())
			}
		}
	}
}

func TestTheLastObjectOfANameCountsAsItDoesForKubectl(t *testing.T) {
	planned := lo.Must(readPlanned([]string{"-"}, strings.NewReader(classOf("{subnetSelectorTerms: [{name: old}]}")+"---\n"+classOf("{subnetSelectorTerms: [{name: new}]}"))))
	if len(planned.Classes) != 1 || planned.Classes[0].Spec.SubnetSelectorTerms[0].Name != "new" {
		t.Errorf("got %d NodeClasses, and the first selects %v", len(planned.Classes), planned.Classes[0].Spec.SubnetSelectorTerms)
	}
}

func TestFilesGetTheDefaultsThatTheAPIServerWouldGiveThem(t *testing.T) {
	for image, want := range map[string]string{"": "72h0m0s", ", image: {osVersion: '9'}": "72h0m0s", ", image: {minAge: 1h}": "1h0m0s"} {
		planned := lo.Must(readPlanned([]string{"-"}, strings.NewReader(classOf("{subnetSelectorTerms: [{name: workers}]"+image+"}"))))
		if got := string(lo.Must(json.Marshal(planned.Classes[0].Spec.Image))); !strings.Contains(got, `"minAge":"`+want) {
			t.Errorf("with %q the image is %s, want a minAge of %s", image, got, want)
		}
	}
}
