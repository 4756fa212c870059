package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

type cliResult struct {
	status         int
	stdout, stderr string
}

// cli runs a command of karpenter-oci. Its flags leave nothing to the environment, which may name a real tenancy.
func (s *scenario) cli(stdin, command string, args ...string) cliResult {
	if command == "fleet" {
		args = append([]string{"--kubeconfig", s.Kubeconfig()}, args...)
	} else if command != "convert" {
		args = append([]string{"--kubeconfig", s.Kubeconfig(), "--config-file", s.Sim.ConfigFile, "--profile", "DEFAULT", "--auth", "api_key", "--oci-endpoint", s.Sim.URL}, args...)
	}
	var stdout, stderr strings.Builder
	status := cli.Run(s.ctx, append([]string{command}, args...), strings.NewReader(stdin), &stdout, &stderr)
	return cliResult{status, stdout.String(), stderr.String()}
}

// diagnosis is one run of the doctor, with each finding as a line: status, check, subject, message and policy.
type diagnosis struct {
	s        *scenario
	status   int
	findings []string
}

func (s *scenario) doctor(args ...string) diagnosis {
	s.t.Helper()
	result := s.cli("", "doctor", append(args, "-o", "json")...)
	type finding struct {
		Status, Check, Subject, Message string
		Policy                          []string
	}
	var report struct{ Findings []finding }
	if err := json.Unmarshal([]byte(result.stdout), &report); err != nil {
		s.t.Fatalf("%v in %+v", err, result)
	}
	return diagnosis{s, result.status, lo.Map(report.Findings, func(f finding, _ int) string {
		return fmt.Sprintf("%s %s %s: %s %s", f.Status, f.Check, f.Subject, f.Message, strings.Join(f.Policy, "|"))
	})}
}

// names checks that a finding starts so and has the words, and that a failure shows in the exit status.
func (d diagnosis) names(start string, words ...string) diagnosis {
	d.s.t.Helper()
	found := slices.ContainsFunc(d.findings, func(f string) bool { return strings.HasPrefix(f, start) && containsAll(f, words...) })
	d.s.check(found, "no finding %q says %q:\n%s", start, words, strings.Join(d.findings, "\n"))
	d.s.check(d.status == 1 || !strings.HasPrefix(start, "failed"), "the exit status is %d after a failure", d.status)
	return d
}

func (d diagnosis) passes() diagnosis {
	d.s.t.Helper()
	d.s.check(d.status == 0, "the doctor failed:\n%s", strings.Join(d.findings, "\n"))
	return d
}

func TestDoctorPassesAHealthyLabAndNamesEachPlantedFault(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{})
	healthy := s.doctor().passes().names("ok controller kube-system/karpenter").names("ok credentials", "not the controller's").
		names("ok subnets", "4093 free").names("ok images").names("ok limits", e4).names("ok stream").names("ok controller-view").
		names("unchecked permission launch", "manage instance-family").names("unchecked permission join", "{CLUSTER_JOIN}", ocisim.ClusterID)
	s.check(!strings.Contains("\n"+strings.Join(healthy.findings, "\n"), "\nwarning"), "a healthy lab got a warning: %q", healthy.findings)
	t.Log(s.cli("", "doctor").stdout)

	// The caller may do what the controller may not.
	s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.LaunchInstance})
	s.deploy(workload{})
	s.awaitCondition("default", "LaunchesAccepted", metav1.ConditionFalse)
	s.StopControllers()
	s.Sim.ClearFaults()
	s.Sim.ResetCounts()
	s.doctor().names("failed controller-view OCINodeClass default", "LaunchesAccepted", "manage instance-family")

	s.plantCloudFaults()
	s.plantObjectFaults()
	for operation := range s.Sim.State().Calls {
		reads := strings.HasPrefix(string(operation), "List") || strings.HasPrefix(string(operation), "Get") && operation != ocisim.GetMessages
		s.check(reads, "the doctor called %s", operation)
	}
	s.checkDoctorBeforeInstalling()
}

func TestDoctorProbesTheDefaultCompartmentWhenTheNodesAreElsewhere(t *testing.T) {
	s := start(t, lab.Config{NoController: true})
	s.apply(nodeClassYAML("default", "compartmentID: "+ocisim.OtherCompartmentID))
	s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.ListInstances})
	s.doctor().names("failed permission instances", "in compartment id "+ocisim.OtherCompartmentID).
		names("failed permission instances", "in compartment id "+ocisim.CompartmentID)
}

func (s *scenario) plantCloudFaults() {
	config := lo.Must(os.ReadFile(s.Sim.ConfigFile))
	wrongKey := filepath.Join(filepath.Dir(s.Sim.ConfigFile), "wrong-config")
	s.must(os.WriteFile(wrongKey, []byte(strings.ReplaceAll(string(config), s.Sim.Fingerprint(), strings.Repeat("00:", 15)+"00")), 0o600))
	s.doctor("--config-file", wrongKey).names("failed credentials", "fingerprint").names("unchecked cloud")
	s.doctor("--config-file", wrongKey+"-missing").names("failed credentials", "oci setup config")
	s.doctor("--region", "phoenix").names("failed settings", "us-phoenix-1")
	s.doctor("--region", "us-pheonix-1").names("failed settings", "the nearest is us-phoenix-1")
	s.doctor("--stream-id", ocisim.StreamID+"gone").names("failed stream", "to read streams")

	s.Sim.SetClusterType(ocisim.BasicCluster)
	s.doctor().names("failed cluster", "--type ENHANCED_CLUSTER")
	s.Sim.SetClusterType(ocisim.EnhancedCluster)

	in := " in compartment id " + ocisim.CompartmentID
	for _, operation := range []ocisim.Operation{ocisim.ListInstances, ocisim.ListSubnets, ocisim.ListInstanceMaintenanceEvents, ocisim.ListWorkRequests} {
		s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: operation})
	}
	s.doctor().names("failed permission instances", "to manage instance-family"+in).names("failed subnets", "to use virtual-network-family"+in).
		names("warning permission maintenance events", "{INSTANCE_MAINTENANCE_EVENT_INSPECT}").names("warning permission work requests", "inspect work-requests")
	s.Sim.ClearFaults()

	s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.GetResourceAvailability})
	s.doctor().names("unchecked limits", "<your group> to read resource-availability")
	s.Sim.ClearFaults()
	s.must(s.Sim.SetLimit("standard-e4-core-count", 0, 0))
	s.must(s.Sim.SetFreeAddresses(ocisim.WorkersSubnetID, 20))
	s.doctor().names("warning limits NodePool default", "standard-e4-core-count in PHX-AD-2").names("warning subnets", "about 20 free")
	s.must(s.Sim.SetFreeAddresses(ocisim.WorkersSubnetID, 0))
	s.doctor().names("failed subnets", "is full")
	s.must(s.Sim.SetFreeAddresses(ocisim.WorkersSubnetID, 4000))
}

func (s *scenario) plantObjectFaults() {
	s.apply(nodeClassYAML("no-subnet", "subnetSelectorTerms: [{name: wrokers}]"))
	s.apply(nodeClassYAML("no-image", "image: {selectorTerms: [{name: golden}]}"))
	s.apply(nodeClassYAML("bad-data", "userData: ZWNobyBoaQo="))
	only := func(key string, values ...string) []karpv1.NodeSelectorRequirementWithMinValues {
		return []karpv1.NodeSelectorRequirementWithMinValues{in(key, values...)}
	}
	for _, p := range []pool{
		{name: "preemptible", capacityTypes: []string{"preemptible", "on-demand"}},
		{name: "one-pool", shapes: []string{e5}, requirements: only(corev1.LabelTopologyZone, "PHX-AD-1")},
		{name: "bare-type", requirements: only(corev1.LabelInstanceTypeStable, e5)},
		{name: "old-label", requirements: only("oci.oraclecloud.com/instance-shape", e5)},
		{name: "typo", shapes: []string{e5, "VM.Standard.E6.flex"}},
		{name: "slash", taints: []corev1.Taint{{Key: "team", Value: "a/b", Effect: corev1.TaintEffectNoSchedule}}},
		{name: "no-class", class: "absent"},
		{name: "limited", shapes: []string{e4}},
	} {
		s.createNodePool(p)
	}
	s.must(s.Kube.CoordinationV1().Leases(lab.Namespace).Delete(s.ctx, "karpenter-leader-election", metav1.DeleteOptions{}))
	s.doctor().names("failed controller ", "no replica leads").
		names("failed subnets OCINodeClass no-subnet", "wrokers").
		names("failed images OCINodeClass no-image", "golden").
		names("failed spec OCINodeClass bad-data", "base64").
		names("failed nodepool NodePool preemptible", "write spot").
		names("warning nodepool NodePool one-pool", "confined to one capacity pool").
		names("failed nodepool NodePool bare-type", "no instance type").
		names("warning nodepool NodePool bare-type", "instance-shape").
		names("failed nodepool NodePool old-label", "use karpenter.k8s.oci/instance-shape").
		names("warning nodepool NodePool typo", "VM.Standard.E6.flex").
		names("failed nodepool NodePool slash", "a/b").
		names("failed nodepool NodePool no-class", "no OCINodeClass absent").
		names("failed limits NodePool limited", "standard-e4-core-count")
}

func (s *scenario) checkDoctorBeforeInstalling() {
	_, err := s.Kubectl(s.ctx, "delete", "nodepools,ocinodeclasses", "--field-selector=metadata.name!=default", "--wait=false")
	s.must(err)
	// To the doctor, a namespace without the Deployment is a cluster without the chart.
	s.doctor("-n", "later").names("warning controller", "not installed").names("failed settings", "--cluster-id")
	s.doctor("-n", "later", "--cluster-id", ocisim.ClusterID, "-f", filepath.Join("..", "..", "examples", "ci-runners.yaml")).
		names("ok nodepool NodePool ci").names("ok images OCINodeClass ci").names("warning stream", "two minutes").
		names("unchecked permission launch", "Allow any-user to manage instance-family in compartment id "+ocisim.CompartmentID+
			" where all {request.principal.type='workload', request.principal.namespace='later', request.principal.service_account='karpenter', request.principal.cluster_id='"+ocisim.ClusterID+"'}")
}
