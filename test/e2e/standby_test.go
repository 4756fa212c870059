package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// awaitStandby waits until the NodeClass "default" has n stopped standby nodes and no others, and returns their OCIDs.
func (s *scenario) awaitStandby(n int) (ids []string) {
	s.t.Helper()
	s.eventually(func() error {
		nodes := s.class("default").Status.StandbyNodes
		ids = lo.FilterMap(nodes, func(node v1alpha1.StandbyNode, _ int) (string, bool) {
			return node.InstanceID, node.State == v1alpha1.StandbyStopped
		})
		return expect(len(ids) == n && len(nodes) == n, "%d of %d standby nodes are stopped, want %d", len(ids), len(nodes), n)
	})
	return ids
}

func (s *scenario) awaitOutlook(survivable bool, words ...string) v1alpha1.StormOutlook {
	s.t.Helper()
	var outlook v1alpha1.StormOutlook
	s.eventually(func() error {
		outlook = lo.FromPtr(s.class("default").Status.Storm)
		return expect(outlook.Survivable == survivable && containsAll(outlook.Message, words...), "the outlook is %+v", outlook)
	})
	return outlook
}

// nothingIsLeft holds when the cloud has no instance and no volume, and the cluster no trace of one.
func (s *scenario) nothingIsLeft() error {
	state := s.Sim.State()
	return expect(len(state.Live())+len(state.LiveVolumes())+len(s.nodes())+len(s.class("default").Status.StandbyNodes) == 0,
		"%d instances, %d volumes and %d Nodes are left", len(state.Live()), len(state.LiveVolumes()), len(s.nodes()))
}

func (s *scenario) podNetworks() []unstructured.Unstructured {
	s.t.Helper()
	var list unstructured.UnstructuredList
	list.SetAPIVersion("oci.oraclecloud.com/v1beta1")
	list.SetKind("NativePodNetworkList")
	s.must(s.Client.List(s.ctx, &list))
	return list.Items
}

func TestStandbyNodesKeepEveryReplicaServingThroughAStorm(t *testing.T) {
	notice, setting := stormNotice()
	config := lab.Config{CNI: ocisim.VCNNative, Boot: time.Second, Start: 2 * time.Second, Env: []string{setting}}
	if *fullSize {
		config.CNI, config.Boot, config.Start = ocisim.Flannel, 165*time.Second, 45*time.Second
	}
	s := start(t, config)
	s.example("resilient-spot.yaml")
	// Without the floor, every replica depends on the standby nodes.
	s.patch(s.class("default"), `{"spec": {"spot": null}}`)
	if config.CNI == ocisim.VCNNative {
		s.patch(s.class("default"), `{"spec": {"podNetwork": {"subnetSelectorTerms": [{"name": "pods"}]}}}`)
	}
	s.consolidateAfter("Never")
	workloads := []ordinary{{annotations: startsInFive}, {name: "single", replicas: 1, annotations: startsInFive}}
	s.StopControllers()
	s.deployOrdinary(workloads...)
	s.awaitUnschedulable("app", 14)
	s.awaitUnschedulable("single", 1)
	s.restart()
	// A boot of full size takes nearly as long as one wait allows.
	awaitBoot := func() { time.Sleep(config.Boot) }
	awaitBoot()
	s.awaitPods("app", 14)
	s.awaitPods("single", 1)
	awaitBoot()
	standby := s.awaitStandby(3)
	s.awaitOutlook(true)
	s.check(len(s.nodes()) == len(s.claims()) && len(s.claims()) == 3, "want only the spot nodes, got %d Nodes and %d claims", len(s.nodes()), len(s.claims()))

	stopped, spot := lo.FilterReject(s.Sim.State().Live(), func(in ocisim.Instance, _ int) bool { return in.State == ocisim.Stopped })
	cost := func(in ocisim.Instance) float64 { return in.HourlyCost }
	extra := lo.SumBy(stopped, cost) / lo.SumBy(spot, cost)
	t.Logf("spot costs %.4f USD an hour with its boot volumes, and the standby nodes add %.1f%%", lo.SumBy(spot, cost), 100*extra)
	s.check(len(stopped) == 3 && extra <= 0.1, "the standby nodes cost too much")

	timelines := s.record(workloads...)
	lost := s.storm(notice, config.Boot)
	for _, o := range workloads {
		o = o.withDefaults()
		for _, node := range s.awaitMoved(o.name, o.replicas, lost...) {
			s.check(slices.Contains(standby, node.Spec.ProviderID), "a pod of %s is on %s, which was no standby node", o.name, node.Name)
		}
	}
	s.eventually(func() error {
		return expect(!lo.SomeBy(s.Sim.State().Live(), func(in ocisim.Instance) bool { return slices.Contains(lost, in.ID) }), "a preempted instance still runs")
	})
	for name, timeline := range timelines() {
		t.Logf("%s: at least %d of %d served", name, timeline.Fewest(), timeline.Replicas)
		s.check(timeline.Fewest() == timeline.Replicas, "%s lost replicas", name)
	}

	awaitBoot()
	s.check(!lo.Some(s.awaitStandby(3), standby), "a node that has run pods is a standby node again")
	prepared := lo.CountBy(s.Sim.State().Instances, func(in ocisim.Instance) bool { return strings.HasPrefix(in.Name, "standby-") })
	s.check(prepared == 6, "%d standby nodes were launched, want three before the storm and three after it", prepared)
	outlook := s.awaitOutlook(true, lo.Ternary(*fullSize, "Standby nodes have room for all spot pods, and start in", "Nodes boot in"))
	t.Log(outlook.Message)
	s.check(outlook.BootSeconds >= int32(config.Boot.Seconds()) && outlook.StartSeconds >= int32(config.Start.Seconds()), "the measured times are %+v", outlook)
	s.check(s.metrics().Sum("karpenter_oci_storm_survivable") == 1, "the metric does not agree with the status")
	s.doctor().names("ok storm OCINodeClass default", "Nodes boot in")
	s.check(containsAll(s.cli("", "fleet").stdout, "STANDBY NODE", "cost 0.0086 USD"), "fleet does not list three standby nodes")
	if config.CNI == ocisim.VCNNative {
		owners := lo.CountValuesBy(s.podNetworks(), func(n unstructured.Unstructured) string { return lo.FirstOrEmpty(n.GetOwnerReferences()).Kind })
		s.check(owners["OCINodeClass"] == 3, "the NativePodNetworks of the standby nodes are not kept: their owners are %v", owners)
	}

	s.must(s.Client.Delete(s.ctx, deploymentNamed("app")))
	s.must(s.Client.Delete(s.ctx, deploymentNamed("single")))
	s.must(s.Client.Delete(s.ctx, &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}))
	s.eventually(s.nothingIsLeft)
}

func TestAStandbyNodeIsStartedThoughANodeThatBootsTooLateHasRoom(t *testing.T) {
	const boot, notice = 30 * time.Minute, 10 * time.Minute
	s := start(t, lab.Config{Start: time.Second, Env: []string{"PREEMPTION_NOTICE=" + notice.String()}})
	s.nodeClass("default", "standby: {minNodes: 1}")
	s.nodePool(pool{consolidateAfter: "Never"})
	s.deploy(workload{replicas: 1, cpu: "1", packed: true})
	spot := s.awaitPods("app", 1)[0].Spec.ProviderID
	standby := s.awaitStandby(1)[0]

	// Date the first launch back, so that the controller measures a boot which outlasts the notice and the test.
	first, _ := lo.Find(s.claims(), func(c karpv1.NodeClaim) bool { return c.Status.ProviderID == spot })
	var launch map[string]json.RawMessage
	s.must(json.Unmarshal([]byte(first.Annotations[v1alpha1.AnnotationLaunch]), &launch))
	launch["time"] = lo.Must(json.Marshal(first.CreationTimestamp.Add(-boot)))
	s.patch(&first, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationLaunch, lo.Must(json.Marshal(launch))))
	s.eventually(func() error {
		measured := lo.FromPtr(s.class("default").Status.Storm).BootSeconds
		return expect(measured >= int32(boot.Seconds()), "the measured boot is %d s", measured)
	})

	// The node for this pod has room for both.
	s.Sim.SetBoot(boot)
	s.deploy(workload{name: "large", replicas: 1, cpu: "4200m", packed: true})
	s.eventually(func() error {
		return expect(lo.SomeBy(s.claims(), func(c karpv1.NodeClaim) bool {
			return !slices.Contains([]string{"", spot, standby}, c.Status.ProviderID)
		}), "no node is booting")
	})
	s.preempt(ocisim.Preemption{InstanceID: spot, Notice: notice})
	s.check(s.awaitMoved("app", 1, spot)[0].Spec.ProviderID == standby, "the pod is not on the standby node")
}

func TestStandbyNodesGoToOneClaimEachThoughTheControllerIsKilledWhileStartingThem(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default", "standby: {minNodes: 2}", "blockVolumes: [{size: 50Gi}]")
	s.nodePool(pool{capacityTypes: onDemandOnly, taints: []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}})
	standby := s.awaitStandby(2)

	// Each start takes effect, and the controller never hears of it.
	s.fault(ocisim.Fault{Kind: ocisim.Slow, Operation: ocisim.InstanceAction, Delay: patience})
	s.deploy(workload{replicas: 3, edit: func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "team", Operator: corev1.TolerationOpExists}}
	}})
	s.eventually(func() error {
		return expect(lo.SomeBy(s.Sim.State().Live(), func(in ocisim.Instance) bool { return slices.Contains(in.Actions, "START") }), "nothing has been started")
	})
	s.StopControllers()
	s.Sim.ClearFaults()
	s.restart()
	nodes := s.awaitPods("app", 3)
	for _, node := range nodes {
		s.check(nodeTainted(&node, "team") && !nodeTainted(&node, v1alpha1.TaintStandby), "node %s has the taints %v", node.Name, node.Spec.Taints)
	}
	s.check(lo.Every(lo.Map(nodes, func(n corev1.Node, _ int) string { return n.Spec.ProviderID }), standby), "a standby node was not used")

	s.awaitStandby(2)
	s.nodeClass("default", "blockVolumes: [{size: 50Gi}]")
	s.eventually(func() error {
		return errors.Join(s.oneInstancePerClaim(), expect(len(s.claims()) == 3 && len(s.Sim.State().LiveVolumes()) == 3, "the standby nodes' volumes are left"))
	})
}
