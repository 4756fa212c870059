package e2e

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestVCNNativePodLimitsAndAFullPodSubnet(t *testing.T) {
	s := start(t, lab.Config{CNI: ocisim.VCNNative, DualStack: true, Env: []string{"POD_NETWORK_TIMEOUT=2s", "SPREAD_WORKLOADS=false"}})
	s.example("vcn-native.yaml")
	// Forty tiny pods would fit the smallest size, but for its two VNICs.
	nodes := s.runInOneBatch(workload{replicas: 40, cpu: "10m", memory: "10Mi", packed: true})
	s.allHave(nodes, v1alpha1.LabelInstanceOCPUs, "3")

	s.must(s.Sim.SetFreeAddresses(ocisim.PodsSubnetID, 5))
	s.Sim.ResetCounts()
	s.deploy(workload{name: "more", cpu: "7"})
	s.awaitEvent("PodSubnetFull", ocisim.PodsSubnetID, "FailedToCreatePrivateIP", ocisim.ErrNoPodAddresses.Error(), "add a pod subnet")
	s.awaitUnavailable("PodSubnetFull")
	s.consistently(12*time.Second, func() error { return expect(len(s.Sim.State().Launches) == 1, "launches did not back off") })

	_, err := s.Sim.AddSubnet(ocisim.Subnet{Name: "more-pods", IPv6CIDR: "fd00:77::/64"})
	s.must(err)
	s.nodeClass("default", "podNetwork: {subnetSelectorTerms: [{name: pods}, {name: more-pods}]}")
	s.awaitPods("more", 1)
	s.eventually(s.oneInstancePerClaim)
	s.check(lo.Must(s.Sim.Instance(nodes[0].Spec.ProviderID)).Alive(), "one more pod subnet replaced a node")
}

func TestAFullSubnetMovesLaunchesToTheNext(t *testing.T) {
	s := start(t, lab.Config{})
	spare, err := s.Sim.AddSubnet(ocisim.Subnet{Name: "spare", AD: 2})
	s.must(err)
	s.must(s.Sim.SetFreeAddresses(ocisim.WorkersSubnetID, 0))
	s.nodeClass("default", "subnetSelectorTerms: [{name: workers}, {name: spare}]")
	s.nodePool(pool{})
	instance := lo.Must(s.Sim.Instance(s.run(workload{})[0].Spec.ProviderID))
	s.check(instance.SubnetID == spare && instance.AD == 2 && len(s.Sim.State().Failed()) == 1, "got %+v", s.Sim.State().Launches)
	s.awaitEvent("LaunchFailed", "SubnetFull")
}

func TestGuestsSmallerThanPredictedWasteOneLaunch(t *testing.T) {
	s := start(t, lab.Config{Behaviours: ocisim.Behaviours{GuestMemoryLoss: 0.1}})
	s.nodeClass("default")
	s.nodePool(pool{capacityTypes: onDemandOnly})
	// 8 GB is predicted to leave 5455Mi for pods.
	s.allHave(s.run(workload{memory: "5400Mi"}), v1alpha1.LabelInstanceMemory, "16384")
	launches := s.Sim.State().Launches
	s.check(len(launches) == 2 && launches[0].MemoryGB == 8, "want one wasted launch of 8 GB, got %+v", launches)
}

func TestNodesThatNeverJoinSlowLaunchesAndNameTheCause(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"JOIN_TIMEOUT=4s", "UNAVAILABLE_TTL=25s"}})
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4}})
	s.fault(ocisim.Fault{Kind: ocisim.NoJoin})
	s.deploy(workload{replicas: 3})
	s.awaitCondition("default", v1alpha1.ConditionNodesJoining, metav1.ConditionFalse, "3 instances in a row", "CLUSTER_JOIN", "12250")
	s.consistently(15*time.Second, func() error { return expect(len(s.Sim.State().Launches) == 3, "launches were not slowed") })

	s.Sim.ClearFaults()
	s.awaitPods("app", 3)
	s.awaitCondition("default", v1alpha1.ConditionNodesJoining, metav1.ConditionTrue)
	s.eventually(s.oneInstancePerClaim)
}

func TestANewImageRollsWithinTheBudgetAndSparesPinnedWidenedAndWaitingClasses(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"REFRESH_INTERVAL=3s"}})
	s.nodeClass("default", "image: {minAge: 0s}")
	s.nodeClass("waiting")
	aged := s.class("waiting").Status.Images[0].ID
	pin := "image: {selectorTerms: [{id: " + s.class("default").Status.Images[0].ID + "}]}"
	s.nodeClass("pinned", pin, "flex: {ocpus: [1, 2]}")
	s.nodePool(pool{budget: "1"})
	s.nodePool(pool{name: "pinned", class: "pinned", shapes: anyShape})
	following := s.run(workload{replicas: 2, selector: map[string]string{karpv1.NodePoolLabelKey: "default"}})
	pinned := s.run(workload{name: "pinned", selector: map[string]string{karpv1.NodePoolLabelKey: "pinned"}})

	s.nodeClass("pinned", pin, "flex: {ocpus: [1, 2, 5]}", "spot: {priceTolerancePercent: 10}")
	going := s.tallyAgainstBudget()
	newer := s.Sim.AddOKEImages(s.Sim.Cluster().Version[1:], time.Now())[0]
	s.eventually(func() error {
		left := lo.CountBy(following, func(n corev1.Node) bool { return lo.Must(s.Sim.Instance(n.Spec.ProviderID)).Alive() })
		return expect(left == 0, "%d nodes still have the old image", left)
	})
	for _, node := range s.awaitPods("app", 2) {
		s.check(lo.Must(s.Sim.Instance(node.Spec.ProviderID)).ImageID == newer, "node %s does not have the new image", node.Name)
	}
	s.check(going().most == 1, "%d nodes were going at once, against a budget of 1", going().most)
	s.check(s.awaitPods("pinned", 1)[0].UID == pinned[0].UID, "the pinned node was replaced")
	waiting := s.class("waiting")
	s.check(waiting.Spec.Image.MinAge.Duration == v1alpha1.DefaultImageMinAge && waiting.Status.Images[0].ID == aged,
		"a NodeClass without minAge got %s, and uses %v", waiting.Spec.Image.MinAge.Duration, waiting.Status.Images[0])
}

func TestRepairRebootsOnDemandAndReplacesSpot(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"FEATURE_GATES=NodeRepair=true", "REPAIR_AFTER=2s"}})
	s.nodeClass("default")
	ids := map[string]string{}
	for _, capacityType := range []string{"on-demand", "spot"} {
		s.nodePool(pool{name: capacityType, capacityTypes: []string{capacityType}})
		node := s.run(workload{name: capacityType, selector: map[string]string{karpv1.NodePoolLabelKey: capacityType}})[0]
		ids[capacityType] = node.Spec.ProviderID
		_, err := s.Kube.CoreV1().Nodes().PatchStatus(s.ctx, node.Name,
			[]byte(`{"status":{"conditions":[{"type":"KernelDeadlock","status":"True","reason":"Hung","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`))
		s.must(err)
	}
	s.eventually(func() error {
		return expect(lo.Must(s.Sim.Instance(ids["on-demand"])).Boots >= 2, "the on-demand instance was not rebooted")
	})
	s.awaitMoved("spot", 1, ids["spot"])
}

// Core's own specs for these two conditions skip every provider but KWOK.
func TestRepairReplacesANodeWhoseKubeletIsUnwellOrSilent(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"FEATURE_GATES=NodeRepair=true", "REPAIR_AFTER=2s"}})
	s.nodeClass("default")
	host := func(name string) corev1.Node {
		s.nodePool(pool{name: name})
		return s.run(workload{name: name, selector: map[string]string{karpv1.NodePoolLabelKey: name}})[0]
	}
	unwell, silent := host("unwell"), host("silent")
	_, err := s.Kube.CoreV1().Nodes().PatchStatus(s.ctx, unwell.Name, []byte(`{"status":{"conditions":[{"type":"Ready","status":"False","reason":"KubeletNotReady"}]}}`))
	s.must(err)
	s.must(s.Sim.SetNodeReady(silent.Spec.ProviderID, false))
	for name, node := range map[string]corev1.Node{"unwell": unwell, "silent": silent} {
		s.eventually(func() error {
			return expect(!lo.Must(s.Sim.Instance(node.Spec.ProviderID)).Alive(), "the %s node's instance still runs", name)
		})
		s.awaitMoved(name, 1, node.Spec.ProviderID)
	}
}
