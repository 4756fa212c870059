package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func (s *scenario) preempt(p ocisim.Preemption) []string {
	s.t.Helper()
	ids, err := s.Sim.Preempt(p)
	s.must(err)
	return ids
}

// awaitMoved waits until n pods of an app are ready, none of them on the given instances.
func (s *scenario) awaitMoved(name string, n int, from ...string) []corev1.Node {
	s.t.Helper()
	var nodes []corev1.Node
	s.eventually(func() error {
		nodes = lo.Reject(s.workingNodes(name), func(node corev1.Node, _ int) bool { return slices.Contains(from, node.Spec.ProviderID) })
		return expect(len(nodes) == n, "%d of %d pods of %s are ready elsewhere", len(nodes), n, name)
	})
	return nodes
}

func draining(node corev1.Node) bool {
	return nodeTainted(&node, karpv1.DisruptedTaintKey) || nodeTainted(&node, v1alpha1.TaintEvacuating)
}

// awaitDraining waits until the node of each instance is tainted, or gone.
func (s *scenario) awaitDraining(ids ...string) {
	s.t.Helper()
	s.eventually(func() error {
		untainted := lo.CountBy(s.nodes(), func(n corev1.Node) bool { return slices.Contains(ids, n.Spec.ProviderID) && !draining(n) })
		return expect(untainted == 0, "%d of %d nodes are not tainted", untainted, len(ids))
	})
}

func (s *scenario) reclaimedByOCI() int {
	return lo.CountBy(s.Sim.State().Instances, func(i ocisim.Instance) bool { return i.TerminatedBy == ocisim.ByPreemption })
}

func TestNoticeMovesPodsBeforeTheInstanceEnds(t *testing.T) {
	s := start(t, lab.Config{Behaviours: ocisim.Behaviours{DuplicateEvents: true}})
	s.nodeClass("default")
	s.nodePool(pool{})
	claims := s.watchClaims()
	nodes := s.run(workload{replicas: 3})
	bystander := lo.Must(s.Sim.Instance(nodes[2].Spec.ProviderID))

	foreign := lo.Must(s.Sim.Instance(s.Sim.Inject(ocisim.Instance{CapacityType: ocisim.Spot})))
	for _, noise := range [][]byte{
		[]byte("not json"), []byte(`{"eventType":"com.oraclecloud.computeapi.instancepreemptionaction","data":7}`), []byte("null"),
		[]byte(`{"eventType":"com.oraclecloud.computeapi.launchinstance.end","data":{"resourceId":"` + bystander.ID + `"}}`),
		ocisim.PreemptionEvent(foreign, time.Now()), ocisim.PreemptionEvent(bystander, time.Now().Add(-time.Hour)),
	} {
		s.Sim.Publish(noise)
	}
	s.eventually(func() error {
		return expect(s.metrics().Sum("karpenter_oci_stream_messages_total") == 6, "the stream has not been read")
	})
	s.must(claims.still(3)())

	s.Sim.ExpireCursors()
	first := s.preempt(ocisim.Preemption{InstanceID: nodes[0].Spec.ProviderID, Notice: ocisim.DefaultNotice})
	s.awaitDraining(first...)
	s.awaitMoved("app", 3, first...)
	s.awaitEvent("Preempted", "OCI ends the instance at", "is in a cooldown until")
	s.check(s.metrics().Sum("karpenter_oci_preemptions_total") == 1, "a duplicate event was counted")
	s.awaitUnavailable("Preempted")

	// This notice arrives while there is no controller, and the next controller is killed while acting on it.
	s.StopControllers()
	second := s.preempt(ocisim.Preemption{InstanceID: nodes[1].Spec.ProviderID, Notice: ocisim.DefaultNotice})
	s.restart()
	s.awaitDraining(second...)
	s.restart()
	moved := s.awaitMoved("app", 3, second...)
	s.check(s.reclaimedByOCI() == 0, "an instance ended before its pod had moved")
	s.eventually(s.oneInstancePerClaim)
	s.check(lo.Must(s.Sim.Instance(bystander.ID)).Alive() && lo.Must(s.Sim.Instance(foreign.ID)).Alive(), "an instance that was not preempted has ended")
	for reclaimed := range byPool(nodes[:2]) {
		s.check(byPool(moved)[reclaimed] == 0, "a replacement went into %v, which was just reclaimed", reclaimed)
	}
}

func TestLosingAllSpotRecoversOnOnDemand(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"PREEMPTION_NOTICE=40s"}})
	s.nodeClass("default")
	s.nodePool(pool{budget: "1", shapes: []string{e4, e5}, requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(corev1.LabelTopologyZone, ocisim.Zone(1), ocisim.Zone(2))}})
	nodes := s.run(workload{replicas: 20, selector: map[string]string{karpv1.NodePoolLabelKey: "default"}})
	s.apply(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: strict, namespace: default}, spec: {maxUnavailable: 0, selector: {matchLabels: {app: app}}}}`)
	for i, node := range nodes {
		s.must(s.Client.Create(s.ctx, &storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("volume-", i), Finalizers: []string{"example.com/never-detaches"}},
			Spec:       storagev1.VolumeAttachmentSpec{Attacher: "blockvolume.csi.oraclecloud.com", NodeName: node.Name, Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new(fmt.Sprint("volume-", i))}},
		}))
	}

	s.Sim.ResetCounts()
	lost := s.preempt(ocisim.Preemption{Notice: 40 * time.Second})
	s.awaitDraining(lost...)
	s.check(len(lost) == 20 && s.reclaimedByOCI() == 0, "all 20 nodes should be draining before any has ended")
	s.allHave(s.awaitMoved("app", 20, lost...), karpv1.CapacityTypeLabelKey, "on-demand")
	for _, launch := range s.Sim.State().Launches {
		s.check(launch.CapacityType == ocisim.OnDemand, "a launch went back to spot: %+v", launch)
	}
	s.awaitEvent("Preempted", "PreemptionStorm", "All spot is in a cooldown")
	s.check(slices.ContainsFunc(s.awaitUnavailable("PreemptionStorm"), func(o v1alpha1.UnavailableOffering) bool {
		return o.Shape == "" && o.CapacityType == "spot" && time.Until(o.Until.Time) > 10*time.Minute
	}), "the status does not say that all spot is held")

	s.nodePool(pool{name: "spot-only", capacityTypes: spotOnly, shapes: []string{e4}})
	spot := s.run(workload{name: "batch", selector: map[string]string{karpv1.NodePoolLabelKey: "spot-only"}})
	s.allHave(spot, corev1.LabelTopologyZone, ocisim.Zone(3))
	s.eventually(func() error {
		return errors.Join(s.oneInstancePerClaim(), expect(len(s.nodes()) == 21, "%d nodes are left, not 21", len(s.nodes())))
	})
}

func TestPollingFreesThePodsOfAnInstanceThatEndedUnannounced(t *testing.T) {
	// The node stays Ready, as a real one does for most of a minute.
	s := start(t, lab.Config{ADs: 1, Behaviours: ocisim.Behaviours{NotReadyAfter: time.Hour}})
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4}, capacityTypes: spotOnly})
	s.apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: default}, spec: {replicas: 1, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {terminationGracePeriodSeconds: 3600, containers: [{name: db, image: db}]}}}}`)
	node := s.awaitPods("db", 1)[0]
	// This keeps the Node, so that its taints can be read afterwards.
	s.patch(node.DeepCopy(), `{"metadata":{"finalizers":["karpenter.sh/termination","example.com/keep"]}}`)

	lost := s.preempt(ocisim.Preemption{LoseEvent: true})
	// The only pool is held, and a NodePool without on-demand must still use it.
	s.allHave(s.awaitMoved("db", 1, lost...), karpv1.CapacityTypeLabelKey, "spot")
	s.awaitEvent("Preempted", "without a notice")
	s.must(s.Client.Get(s.ctx, client.ObjectKeyFromObject(&node), &node))
	s.check(slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }),
		"without the out-of-service taint, volumes stay attached for six minutes: %v", node.Spec.Taints)
}

// roomOnDemand holds once the on-demand nodes that have booted could take that many pods of 1.5 CPUs.
func (s *scenario) roomOnDemand(want int64) func() error {
	return func() error {
		have := lo.SumBy(s.claims(), func(c karpv1.NodeClaim) int64 {
			warm := c.Labels[karpv1.CapacityTypeLabelKey] == "on-demand" && c.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
			return lo.Ternary(warm, c.Status.Allocatable.Cpu().MilliValue()/1500, 0)
		})
		return expect(have >= want, "on-demand nodes have room for %d pods, not %d", have, want)
	}
}

func TestHeadroomTakesDisplacedPodsAndRefills(t *testing.T) {
	s := start(t, lab.Config{Set: []string{"settings.featureGates.capacityBuffer=true"}, Env: []string{"PREEMPTION_NOTICE=55s"}})
	s.nodeClass("default")
	s.nodePool(pool{})
	s.allHave(s.run(workload{replicas: 3, cpu: "1500m", memory: "1Gi", packed: true}), karpv1.CapacityTypeLabelKey, "spot")
	s.example("warm-headroom.yaml")
	s.eventually(s.roomOnDemand(3))
	warm := lo.Map(s.nodes(), func(n corev1.Node, _ int) string { return n.Name })

	// No new node is ready by the pods' last moment.
	s.Sim.SetBoot(30 * time.Second)
	lost := s.preempt(ocisim.Preemption{Notice: 55 * time.Second})
	for _, node := range s.awaitMoved("app", 3, lost...) {
		s.check(slices.Contains(warm, node.Name), "a pod waited for node %s to boot", node.Name)
	}
	s.eventually(s.roomOnDemand(6))
}
