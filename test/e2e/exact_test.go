package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// daemonSet runs one pod of the given size on each node that the selector, in flow-style YAML, picks.
func (s *scenario) daemonSet(name, cpu, memory, selector string) {
	s.t.Helper()
	s.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s, namespace: default}, spec: {selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {nodeSelector: %[4]s, containers: [{name: main, image: pause, resources: {requests: {cpu: %[2]s, memory: %[3]s}}}]}}}}`,
		name, cpu, memory, selector))
}

func TestAnExactNodeHoldsItsPodsAndDaemonSetsStaysAndShrinks(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"SPREAD_WORKLOADS=false"}})
	s.daemonSet("everywhere", "100m", "100Mi", "{}")
	s.daemonSet("on-e4", "2", "1Gi", "{"+v1alpha1.LabelInstanceShape+": "+e4+"}")
	s.deploy(workload{replicas: 5, cpu: "3700m", memory: "2Gi", packed: true})
	s.awaitUnschedulable("app", 5)
	claims := s.watchClaims()
	s.nodeClass("default", "flex: {fit: Exact}")
	// The claim's requests leave out the second DaemonSet, since E5 would not run it.
	s.nodePool(pool{shapes: []string{e4, e5}, capacityTypes: onDemandOnly, consolidateAfter: "0s"})
	s.awaitPodsOnType("app", 5, e4+"-11-15")
	s.awaitPods("everywhere", 1)
	s.awaitPods("on-e4", 1)
	s.restart()
	s.staysAsItIs(claims, 1)
	s.check(len(s.Sim.State().Launches) == 1, "want one launch, got %v", s.Sim.State().Launches)

	// The grid's size for four pods has 12 OCPUs, and so costs more than the node. Core alone would keep it.
	s.scale("app", 4)
	s.eventually(func() error {
		sizes := countBy(s.workingNodes("app"), corev1.LabelInstanceTypeStable)
		return expect(sizes[e4+"-9-13"] == 4 && len(s.claims()) == 1, "the pods are on %v, with %d claims", sizes, len(s.claims()))
	})
	s.awaitPods("on-e4", 1)
	s.check(len(s.Sim.State().Launches) == 2, "want one more launch, got %v", s.Sim.State().Launches)
}

func TestNamedSizesAreLaunchedAndNeitherFitNorPriceDriftsANode(t *testing.T) {
	s := start(t, lab.Config{})
	s.Sim.AddTagNamespace("finance", "nodepool")
	s.example("cost.yaml")
	s.awaitNodePool(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
	s.consolidateAfter("Never")
	s.nodePool(pool{name: "seven", shapes: []string{e4}, capacityTypes: onDemandOnly, taints: []corev1.Taint{{Key: "seven", Effect: corev1.TaintEffectNoSchedule}},
		requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(v1alpha1.LabelInstanceOCPUs, "7")}})
	claims := s.watchClaims()
	s.allHave(s.run(workload{name: "by-pod", selector: map[string]string{corev1.LabelInstanceTypeStable: e5 + "-5-35"}}), karpv1.NodePoolLabelKey, "default")
	s.deploy(workload{name: "by-pool", selector: map[string]string{karpv1.NodePoolLabelKey: "seven"}, edit: tolerating("seven")})
	s.awaitPodsOnType("by-pool", 1, e4+"-7-7")
	tags := lo.Map(s.Sim.State().Live(), func(i ocisim.Instance, _ int) string { return fmt.Sprint(i.DefinedTags["finance"]["nodepool"]) })
	s.check(lo.ElementsMatch(tags, []string{"default", "seven"}), "the instances are tagged %v", tags)

	const tag = "nodePoolTag: {namespace: finance, key: nodepool}"
	s.nodeClass("default", tag, "flex: {fit: Grid}")
	s.restart()
	s.deploy(workload{name: "on-the-grid", cpu: "11"})
	s.awaitPodsOnType("on-the-grid", 1, e4+"-6-24")
	s.nodeClass("default", tag, "flex: {fit: Exact}", `maxHourlyPrice: "0.1"`)
	s.consolidateAfter("0s")
	s.deploy(workload{name: "too-dear", cpu: "15"})
	s.awaitEvent("OverMaxPrice", "$0.1,", e4+"-8-32")
	s.staysAsItIs(claims, 3)
	// Core gives this event for a node whose type is not listed, and drifts such a node once it is an hour old.
	for _, event := range s.events("Unconsolidatable") {
		s.check(!strings.Contains(event.Message, "not found"), "a node's type is not listed: %s", event.Message)
	}

	var stdout, stderr strings.Builder
	status := cli.Run(s.ctx, []string{"fleet", "--kubeconfig", s.Kubeconfig()}, nil, &stdout, &stderr)
	t.Log(stdout.String())
	// E5 with 5 OCPUs and 35 GB costs 0.22, and the two E4 nodes 0.186 and 0.1855.
	s.check(status == 0 && containsAll(stdout.String(), "0.4060", "0.1855", "0.5915"), "fleet gave %d, %q and %q", status, stdout.String(), stderr.String())
}
