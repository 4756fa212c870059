package crd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
)

// class has its fields from line 6 on.
func class(fields ...string) string {
	return "apiVersion: karpenter.k8s.oci/v1alpha1\nkind: OCINodeClass\nmetadata: {name: a}\nspec:\n  subnetSelectorTerms: [{name: workers}]\n  " + strings.Join(fields, "\n  ") + "\n"
}

// pool has its fields from line 9 on.
func pool(fields ...string) string {
	return `apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: a}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: a}
      requirements: []
  ` + strings.Join(fields, "\n  ") + "\n"
}

func mistakesIn(text string) string {
	if _, err := Read(strings.NewReader(text)); err != nil {
		return err.Error()
	}
	return ""
}

func TestEveryExampleIsAccepted(t *testing.T) {
	for _, path := range lo.Must(filepath.Glob("../../examples/*.yaml")) {
		if got := mistakesIn(string(lo.Must(os.ReadFile(path)))); got != "" {
			t.Errorf("%s: %s", path, got)
		}
	}
}

func TestWhatTheAPIServerAcceptsIsAccepted(t *testing.T) {
	for name, text := range map[string]string{
		"a field left empty":      class("spot:", "userData: null"),
		"a rule needs a default":  pool("disruption: {budgets: [{}], consolidateAfter: 1m}"),
		"a needless namespace":    strings.Replace(class(), "{name: a}", "{name: a, namespace: karpenter}", 1),
		"an export":               strings.Replace(class(), "{name: a}", `{name: a, uid: u, resourceVersion: "7", creationTimestamp: 2025-01-01T00:00:00Z}`, 1) + "status: {conditions: [{type: Ready}]}",
		"a kind that is not ours": "apiVersion: example.com/v1\nkind: Widget\nspec: {anything: 1}",
	} {
		if got := mistakesIn(text); got != "" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestEachMistakeGetsItsLineCauseAndFix(t *testing.T) {
	for _, c := range []struct {
		text string
		line int
		says string
	}{
		{class("spot:", "  maxPercent: 170"), 7, "spec.spot.maxPercent is 170: it should be less than or equal to 100"},
		{class("spot:", "  maxPercent: 70%"), 7, "spec.spot.maxPercent is 70%: it must be of type integer"},
		{class("spot:", `  maxPercent: "70"`), 7, `spec.spot.maxPercent is "70": it must be of type integer`},
		{class("spot:", "  maxpercent: 70"), 7, "spec.spot.maxpercent is not a field: write maxPercent"},
		{class("spot:", "maxPercent: 70"), 7, "spec.maxPercent is not a field: check its indentation, or use one of agentPlugins, "},
		{class("blockVolumes:", "- size: 50Gi", "- mountPath: /data"), 8, "spec.blockVolumes[1].size is missing: add it"},
		{class("blockVolumes:", "- size: 50Gi", "  mountpath: /data"), 8, "write mountPath"},
		{class("blockVolumes:", "- size: 50Gi", "- size: 10Gi"), 8, "spec.blockVolumes[1].size is 10Gi: give a size from 50Gi to 32Ti"},
		{class("freeformTags:", "  a: b", "  a.b: yes"), 8, "is yes: it must be text, so put it in quotes"},
		{class("flex: {fit: Tight}"), 6, `is Tight: supported values: "Grid", "Exact"`},
		{class("hugepages:", "  2Mi: 99999999999"), 7, "2Mi"},
		{class("kubelet:", "  podsPerCore: 99999999999"), 7, "spec.kubelet.podsPerCore is 99999999999"},
		{class("bootVolume:", "  size: 1.5"), 7, "spec.bootVolume.size is 1.5: it must be of type integer or string"},
		{class("bootVolume:", "  vpusPerGB: 15"), 7, "multiple of 10"},
		{class("agentPlugins:", "- name: Bastion", "- name: Bastion"), 8, "remove one"},
		{pool("limits:", "  nvidia.com/gpu: many"), 10, "nvidia.com/gpu is many: it should match"},
		{pool("replicas: 1", "weight: 5"), 4, "'weight' is not supported on static NodePools"},
		{strings.Replace(pool(), "name: a}", "name: A_b}", 1), 3, "metadata.name is A_b: a lowercase RFC 1123"},
		{strings.Replace(pool(), "name: a}", "name: a, label: {}}", 1), 3, "metadata.label is not a field"},
		{strings.Replace(pool(), "name: a}", "name: a, labels: {b: 1}}", 1), 3, "put quotes around"},
		{strings.Replace(pool(), "metadata: {name: a}\n", "", 1), 1, "metadata.name is missing"},
		{strings.Replace(pool(), "NodePool", "Nodepool", 1), 2, "write `apiVersion: karpenter.sh/v1` and `kind: NodePool`"},
		{strings.Replace(pool(), "NodePool", "NodePol", 1), 2, "use one of OCINodeClass, DrainGroup, NodePool"},
		{strings.Replace(pool(), "/v1", "/v1beta1", 1), 1, "write `apiVersion: karpenter.sh/v1`"},
		{strings.Replace(class(), "karpenter.k8s.oci/v1alpha1", "oci.oraclecloud.com/v1beta1", 1), 1, "karpenter-oci convert"},
	} {
		got := mistakesIn(c.text)
		if !strings.HasPrefix(got, fmt.Sprintf("line %d: ", c.line)) || !strings.Contains(got, c.says) || strings.Contains(got, "\n") {
			t.Errorf("want only %q on line %d, got %s", c.says, c.line, got)
		}
	}
}

func TestLinesAreRightHoweverTheFileWasSaved(t *testing.T) {
	text := "# Our nodes\n---\n" + pool() + "--- # the class\n" + class("spot:  ", "  maxPercent : 170  # of the vCPUs")
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	for _, saved := range []string{text, "\ufeff" + crlf, lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))} {
		if got := mistakesIn(saved); !strings.HasPrefix(got, "line 19: OCINodeClass a: spec.spot.maxPercent is 170") {
			t.Errorf("got %q", got)
		}
	}
}

func TestMistakesAreListedUpToALimit(t *testing.T) {
	got := strings.Split(mistakesIn(strings.Repeat(class("b: 1", "a: 1")+"---\n", 1000)), "\n")
	if len(got) != maxMistakes+1 || !strings.HasPrefix(got[0], "line 6:") || !strings.HasPrefix(got[2], "line 14:") || !strings.Contains(got[maxMistakes], "more mistakes") {
		t.Errorf("got %.100q", got)
	}
}

func TestScriptsAndKeysAreNotQuoted(t *testing.T) {
	for _, field := range []string{`sshAuthorizedKeys: "SECRET\nSECRET"`, "userdata: SECRET", "userData: " + strings.Repeat("SECRET", 100_000)} {
		if got := mistakesIn(class(field)); got == "" || strings.Contains(got, "SECRET") {
			t.Errorf("got %.200q", got)
		}
	}
}
