package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// launchedNode is all that can be seen of one node.
type launchedNode struct {
	corev1.Node
	request *ocisim.LaunchRequest
	system  nodes.System
}

func (s *scenario) launchedFor(workloadName string) launchedNode {
	node := s.awaitPods(workloadName, 1)[0]
	return launchedNode{node, lo.Must(s.Sim.Instance(node.Spec.ProviderID)).Request, lo.Must(nodes.Inspect(s.Sim, node.Spec.ProviderID))}
}

func asLimit(name corev1.ResourceName, amount string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(amount)}
}

func inNodePool(name string) map[string]string {
	return map[string]string{karpv1.NodePoolLabelKey: name}
}

func TestEachOptionOfAMachineRunsThePodThatNeedsItAfterOneLaunch(t *testing.T) {
	s := start(t, lab.Config{})
	group := s.Sim.AddGroup(ocisim.Group{Name: "low-latency", AD: 2})
	cluster := s.Sim.AddGroup(ocisim.Group{Name: "training", AD: 3, ComputeCluster: true})
	for _, example := range []string{"block-volumes.yaml", "local-nvme.yaml", "shielded.yaml", "confidential.yaml", "tuned-node.yaml", "placement-group.yaml", "compute-cluster.yaml"} {
		s.example(example)
	}
	// Each workload has the name of its NodePool.
	cases := []struct {
		workload
		observe func(launchedNode) string
		want    string
	}{
		{workload{name: "volumes", extended: asLimit(corev1.ResourceEphemeralStorage, "400Gi")}, func(n launchedNode) string {
			first := n.request.LaunchVolumeAttachments[0]
			return fmt.Sprintln(len(n.request.LaunchVolumeAttachments), first.Create.SizeGB, *first.Create.VPUsPerGB, n.system.Mounts["/data"].Device == first.Device)
		}, "2 100 20 true"},
		{workload{name: "nvme", extended: asLimit(corev1.ResourceEphemeralStorage, "8Ti")}, func(n launchedNode) string {
			mounts := n.system.Mounts
			return fmt.Sprintln(n.request.ShapeConfig.NVMes, mounts["/var/lib/containers"].Bytes>>40, mounts["/var/log/pods"].Bytes>>40)
		}, "2 11 11"},
		{workload{name: "shielded", cpu: "2500m"}, func(n launchedNode) string {
			p := n.request.PlatformConfig
			return fmt.Sprintln(p.Type, p.SecureBoot, p.MeasuredBoot, p.TPM, *p.SMT, n.request.ShapeConfig.OCPUs, n.Status.Capacity.Cpu(),
				n.Labels[v1alpha1.LabelInstanceCPU], n.Labels[v1alpha1.LabelInstanceCPUManufacturer])
		}, "INTEL_VM true true true false 3 3 3 intel"},
		{workload{name: "confidential"}, func(n launchedNode) string {
			return fmt.Sprintln(n.request.PlatformConfig.MemoryEncryption, n.Labels[karpv1.CapacityTypeLabelKey])
		}, "true on-demand"},
		{workload{name: "tuned", memory: "2Gi", extended: asLimit("hugepages-1Gi", "2Gi")}, func(n launchedNode) string {
			return fmt.Sprintln(n.Status.Allocatable.Name("hugepages-2Mi", ""), n.request.ShapeConfig.MemoryGB,
				strings.HasSuffix(n.system.KubeletArgs, " --cpu-manager-policy=static --allowed-unsafe-sysctls=net.core.*"), n.system.AfterJoin)
		}, "1Gi 8 true [#!/usr/bin/env bash\nlogger \"joined with $(nproc) CPUs\"\n]"},
		{workload{name: "low-latency"}, func(n launchedNode) string {
			return fmt.Sprintln(n.request.PlacementGroupID, n.Labels[corev1.LabelTopologyZone])
		}, group + " PHX-AD-2"},
		{workload{name: "training", extended: asLimit("nvidia.com/gpu", "8"), edit: tolerating("nvidia.com/gpu")}, func(n launchedNode) string {
			return fmt.Sprintln(n.request.ComputeClusterID, n.Labels[corev1.LabelTopologyZone])
		}, cluster + " PHX-AD-3"},
	}
	for _, c := range cases {
		c.selector = inNodePool(c.name)
		s.deploy(c.workload)
	}
	for _, c := range cases {
		got := strings.TrimSpace(c.observe(s.launchedFor(c.name)))
		s.check(got == c.want, "%s: got %q, want %q", c.name, got, c.want)
	}
	s.check(len(s.Sim.State().Launches) == len(cases), "want one launch for each pod, got %+v", s.Sim.State().Launches)
	for _, claim := range s.claims() {
		s.check(!claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted), "claim %s has drifted", claim.Name)
	}

	s.Sim.AddGroup(ocisim.Group{Name: "low-latency", AD: 2})
	s.nodePool(pool{name: "metal", class: "volumes", shapes: []string{"BM.Standard.E4.128"}})
	s.doctor().passes().names("ok placement OCINodeClass training", "PHX-AD-3").names("warning placement OCINodeClass low-latency", "gets no new nodes").
		names("unchecked block-volumes OCINodeClass volumes", "manage volumes in").names("unchecked block-volumes NodePool metal", "use volume-attachments")
	s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.ListVolumes})
	s.doctor().names("failed block-volumes OCINodeClass volumes", "volume-family")
}

func TestNoVolumeOutlivesItsInstanceThroughAPreemptionAndASIGKILL(t *testing.T) {
	s := start(t, lab.Config{})
	foreign := s.Sim.AddVolume(ocisim.Volume{Name: "database"})
	s.example("block-volumes.yaml")
	first := s.run(workload{})[0].Spec.ProviderID
	onlyThoseOfLiveInstances := func() error {
		state := s.Sim.State()
		left := lo.Map(state.LiveVolumes(), func(v ocisim.Volume, _ int) string { return v.ID })
		return expect(len(left) == 1+2*len(state.Live()) && slices.Contains(left, foreign), "%d instances have the volumes %+v", len(state.Live()), state.LiveVolumes())
	}

	s.StopControllers()
	s.preempt(ocisim.Preemption{InstanceID: first})
	s.eventually(func() error { return expect(len(s.Sim.State().Live()) == 0, "the instance still runs") })
	s.check(onlyThoseOfLiveInstances() != nil, "the preemption itself deleted the volumes, so the test shows nothing")
	s.restart()
	s.awaitMoved("app", 1, first)
	s.eventually(onlyThoseOfLiveInstances)

	s.scale("app", 0)
	s.eventually(func() error { return expect(len(s.Sim.State().Live()) == 0, "the empty node still runs") })
	s.eventually(onlyThoseOfLiveInstances)
}

func TestSecondaryVNICsSetANodesSizeAndPods(t *testing.T) {
	s := start(t, lab.Config{CNI: ocisim.VCNNative})
	payments, paymentsGroup := lo.Must(s.Sim.AddSubnet(ocisim.Subnet{Name: "payments"})), s.Sim.AddNSG(ocisim.NSG{Name: "payments"})
	s.example("secondary-vnics.yaml")
	s.awaitCondition("vnics", "Ready", metav1.ConditionTrue)
	// Without a spread constraint of their own, the pods would get three nodes.
	node := s.runInOneBatch(workload{replicas: 40, cpu: "10m", memory: "10Mi", packed: true, edit: func(pod *corev1.PodTemplateSpec) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 100, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		}}
	}})[0]
	instance := lo.Must(s.Sim.Instance(node.Spec.ProviderID))
	got := fmt.Sprintln(len(s.Sim.State().Launches), instance.OCPUs, node.Status.Allocatable.Pods(), instance.Metadata["oke-preconfigured-vnics"], instance.SecondaryVNICs)
	want := fmt.Sprintf("1 3 48 true [{%s [] 32} {%s [%s] 16}]\n", ocisim.PodsSubnetID, payments, paymentsGroup)
	s.check(got == want, "got %q, want %q", got, want)

	s.must(s.Sim.SetFreeAddresses(payments, 16))
	s.doctor().names("failed pod-subnets NodePool vnics", "17 addresses", `beside "payments"`)
}

func TestRepairReplacesANodeWithAConditionOfTheUsersOwn(t *testing.T) {
	s := start(t, lab.Config{Set: []string{
		"settings.featureGates.nodeRepair=true", "settings.repairPolicies[0].conditionType=GpuUnhealthy", "settings.repairPolicies[0].conditionStatus=true", "settings.repairPolicies[0].after=2s",
	}})
	s.nodeClass("default")
	s.nodePool(pool{})
	node := s.run(workload{})[0]
	_, err := s.Kube.CoreV1().Nodes().PatchStatus(s.ctx, node.Name, fmt.Appendf(nil,
		`{"status":{"conditions":[{"type":"GpuUnhealthy","status":"True","reason":"Xid79","lastTransitionTime":%q}]}}`, node.CreationTimestamp.UTC().Format("2006-01-02T15:04:05Z")))
	s.must(err)
	s.awaitMoved("app", 1, node.Spec.ProviderID)
}
