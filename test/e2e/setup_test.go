package e2e

import (
	"encoding/base64"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestBrokenNodeClassesNameTheMendAndStallNoOther(t *testing.T) {
	s := start(t, lab.Config{})
	broken := map[string]struct {
		field string
		words []string
	}{
		"no-subnet":      {"subnetSelectorTerms: [{name: wrokers}]", []string{`no subnet matches`, `"wrokers"`, "correct the term"}},
		"no-group":       {"networkSecurityGroupSelectorTerms: [{name: nope}]", []string{"no network security group matches", "correct the term"}},
		"no-image":       {"image: {selectorTerms: [{id: ocid1.image.oc1.phx.nope}]}", []string{"ocid1.image.oc1.phx.nope", "Check that", "exists"}},
		"no-compartment": {"compartmentID: ocid1.compartment.oc1..nope", []string{"ocid1.compartment.oc1..nope", "IAM policy"}},
		"public":         {"assignPublicIP: true", []string{"is private", "unset it"}},
		"many-tags":      {"freeformTags: {a: x, b: x, c: x, d: x, e: x, f: x, g: x}", []string{"7 tags", "room for 6"}},
		"bad-tag":        {"freeformTags: {example.com/team: x}", []string{"example.com/team", "without periods"}},
		"bad-size":       {"flex: {ocpus: [2, 500]}", []string{"flex.ocpus has 500", "remove it"}},
		"bad-kubelet":    {`kubelet: {kubeReserved: {memory: "1Gi $(reboot)"}}`, []string{"kubelet.kubeReserved.memory", "give a quantity"}},
		"big-user-data":  {`userData: "#!/bin/sh\n#` + incompressible(40000) + `"`, []string{"too large", "32000"}},
	}
	for name, c := range broken {
		s.apply(nodeClassYAML(name, c.field))
		s.createNodePool(pool{name: name, class: name, weight: 100})
	}
	s.nodeClass("default")
	s.nodePool(pool{})
	s.allHave(s.run(workload{}), karpv1.NodePoolLabelKey, "default")
	for name, c := range broken {
		s.awaitCondition(name, "Ready", metav1.ConditionFalse, c.words...)
	}
	s.check(len(s.Sim.State().Launches) == 1, "a broken NodeClass reached OCI: %v", s.Sim.State().Launches)

	// A missing tag namespace shows only at launch.
	s.nodeClass("tagged", "definedTags: {ops: {team: web}}")
	s.nodePool(pool{name: "tagged", class: "tagged", weight: 90})
	s.scale("app", 2)
	s.awaitCondition("tagged", "Ready", metav1.ConditionFalse, "LaunchInstance", "ops")
	s.Sim.AddTagNamespace("ops", "team")
	s.awaitPods("app", 2)
	s.awaitCondition("tagged", "Ready", metav1.ConditionTrue)

	s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.LaunchInstance})
	s.deploy(workload{name: "denied", cpu: "1500m", selector: map[string]string{karpv1.NodePoolLabelKey: "default"}})
	s.awaitCondition("default", "Ready", metav1.ConditionFalse, "NotAuthorizedOrNotFound", "IAM policy", "manage instance-family")
	s.Sim.ClearFaults()
	s.awaitPods("denied", 1)
}

func TestAPIServerRefusesAnInvalidNodeClass(t *testing.T) {
	s := start(t, lab.Config{NoController: true})
	for field, want := range map[string]string{
		"subnetSelectorTerms: []":                               "at least 1",
		"subnetSelectorTerms: [{name: a, id: ocid1.subnet.x}]":  "exactly one of id, name and tags",
		"subnetSelectorTerms: [{}]":                             "exactly one of id, name and tags",
		"subnetSelectorTerms: [{id: workers}]":                  "ocid1",
		"bootVolume: {size: 10Gi}":                              "from 50Gi to 32Ti",
		"bootVolume: {size: 100}":                               "with its unit",
		"bootVolume: {vpusPerGB: 15}":                           "multiple of 10",
		"image: {family: Custom}":                               "needs selectorTerms",
		"image: {family: Custom, selectorTerms: [{name: own}]}": "needs userData",
		"image: {minAge: 7d}":                                   "minAge",
		"spot: {maxPercent: 101}":                               "less than or equal to 100",
		"spot: {maxPercent: -1}":                                "greater than or equal to 0",
		"spot: {maxPoolPercent: 101}":                           "less than or equal to 100",
		"spot: {maxPoolPercent: -1}":                            "greater than or equal to 0",
		"standby: {spotPercent: 101}":                           "less than or equal to 100",
		"standby: {minNodes: -1}":                               "greater than or equal to 0",
		"standby: {maxAge: 7d}":                                 "maxAge",
		"standby: {maxAge: 0s}":                                 "at least 30s",
		"flex: {ocpus: [0]}":                                    "greater than or equal to 1",
		"flex: {fit: Tight}":                                    "Exact",
		`maxHourlyPrice: "0.00"`:                                "positive number",
		`maxHourlyPrice: "-1"`:                                  "positive number",
		`maxHourlyPrice: "$2"`:                                  "positive number",
		`maxHourlyPrice: ""`:                                    "positive number",
		"maxHourlyPrice: 2.5":                                   "string",
		"blockVolumes: [{size: 10Gi}]":                          "from 50Gi to 32Ti",
		"blockVolumes: [{mountPath: /data}]":                    "size: Required",
		"blockVolumes: [{size: 50Gi, vpusPerGB: 5}]":            "multiple of 10",
		"localNVMe: RAID0":                                      "Ephemeral",
		"hugepages: {2Mi: -1}":                                  "greater than or equal to 0",
		"platform: {confidential: true, measuredBoot: true}":    "choose one kind",
		"podNetwork: {vnics: [{subnetSelectorTerms: [{name: a}], ipCount: 30}]}":                    "Unsupported value",
		"placementGroupSelectorTerms: [{name: a}]\n  capacityReservationSelectorTerms: [{name: b}]": "at most one of",
		"disruption: {drift: Ignore}": "Replace",
	} {
		err := s.Apply(s.ctx, nodeClassYAML("bad", field))
		s.check(err != nil && strings.Contains(err.Error(), want), "%s: want an error with %q, got %v", field, want, err)
		_, err = crd.Read(strings.NewReader(nodeClassYAML("bad", field)))
		s.check(err != nil, "%s: the API server refuses it, and the commands do not", field)
	}
	s.apply(nodeClassYAML("whole",
		"assignPublicIP: false", "networkSecurityGroupSelectorTerms: []", "podNetwork: {subnetSelectorTerms: [], networkSecurityGroupSelectorTerms: []}",
		"image: {family: OracleLinux, selectorTerms: [], minAge: 0s}", "flex: {ocpus: [1, 2], memoryPerVCPU: [2, 4], baselines: []}",
		`bootVolume: {size: 50Gi, vpusPerGB: 10, kmsKeyID: "", encryptInTransit: false}`, "capacityReservationSelectorTerms: []", "kubelet: {}", `userData: ""`,
		`blockVolumes: [{size: 100Gi, vpusPerGB: 10, kmsKeyID: "", mountPath: /data}]`, "localNVMe: Ephemeral", "hugepages: {2Mi: 512}", `postJoinScript: ""`,
		"platform: {secureBoot: false, measuredBoot: false, confidential: false, smt: true}", "placementGroupSelectorTerms: []", "computeClusterSelectorTerms: []",
		"spot: {priceTolerancePercent: 30, maxPercent: 100, maxPoolPercent: 0}", "disruption: {maintenance: Replace, drift: Replace, drainBefore: 30m, postponeMaintenance: false}",
	))
}

func TestBadSettingsNameTheFix(t *testing.T) {
	s := start(t, lab.Config{NoController: true, Env: []string{"LAUNCH_TIMEOUT=30", "CLUSTER_DNS=kube-dns"}})
	_, err := s.StartController(s.ctx)
	exit, exited := errors.AsType[*lab.ExitError](err)
	if !exited {
		t.Fatalf("want the controller to exit, got %v", err)
	}
	s.check(containsAll(exit.Output, "settings.timing.launchTimeout", "such as 30s", "settings.clusterDNS", "give an IP address") &&
		!strings.Contains(exit.Output, "goroutine"), "the message is %q", exit.Output)

	err = s.Upgrade(s.ctx, "settings.featureGates.nodeRepiar=true")
	s.check(err != nil && strings.Contains(err.Error(), "nodeRepiar"), "Helm should refuse a misspelt value, got %v", err)
}

func TestHelmUpgradesTheCRDsAndLeavesThemAndTheNodes(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{})
	claims := s.watchClaims()
	s.run(workload{})

	// The next release of the chart has a new short name in its CRD.
	next := filepath.Join(t.TempDir(), "karpenter-oci")
	s.must(os.CopyFS(next, os.DirFS(filepath.Join("..", "..", "charts", "karpenter-oci"))))
	file := filepath.Join(next, "files", "crds", "karpenter.k8s.oci_ocinodeclasses.yaml")
	crd, err := os.ReadFile(file)
	s.must(err)
	s.must(os.WriteFile(file, []byte(strings.Replace(string(crd), "    - onc\n", "    - onc\n    - newer\n", 1)), 0o600))
	_, err = s.Helm(s.ctx, "upgrade", lab.Release, next, "--namespace", lab.Namespace, "--reuse-values")
	s.must(err)
	shortNames := func() string {
		names, err := s.Kubectl(s.ctx, "get", "crd", "ocinodeclasses.karpenter.k8s.oci", "-o", "jsonpath={.spec.names.shortNames}")
		s.must(err)
		return names
	}
	s.check(strings.Contains(shortNames(), "newer"), "the CRD was not upgraded: %s", shortNames())

	s.restart()
	s.scale("app", 2)
	s.awaitPods("app", 2)
	s.must(s.Uninstall(s.ctx))
	s.check(strings.Contains(shortNames(), "onc") && s.class("default").DeletionTimestamp == nil, "the CRD went with the release")
	s.must(errors.Join(claims.still(2)(), s.oneInstancePerClaim()))
}

func TestEveryExampleIsAppliedByATest(t *testing.T) {
	examples, err := filepath.Glob(filepath.Join("..", "..", "examples", "*.yaml"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("no examples: %v", err)
	}
	tests, _ := filepath.Glob("*_test.go")
	var source strings.Builder
	for _, test := range tests {
		text, err := os.ReadFile(test)
		if err != nil {
			t.Fatal(err)
		}
		source.Write(text)
	}
	for _, example := range examples {
		if name := filepath.Base(example); !strings.Contains(source.String(), name+`"`) {
			t.Errorf("no test applies examples/%s", name)
		}
	}
}

func incompressible(length int) string {
	noise := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return base64.StdEncoding.EncodeToString(noise)[:length]
}
