package e2e

import (
	"fmt"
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

// byPool counts nodes by shape and zone.
func byPool(nodes []corev1.Node) map[[2]string]int {
	return lo.CountValuesBy(nodes, func(n corev1.Node) [2]string {
		return [2]string{n.Labels[v1alpha1.LabelInstanceShape], n.Labels[corev1.LabelTopologyZone]}
	})
}

func TestConcurrentSpotLaunchesSpreadAlsoAfterARestart(t *testing.T) {
	onlyAtFullSize(t)
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.deploy(workload{replicas: 36})
	s.eventually(func() error { return expect(len(s.pods("app")) == 36, "the pods are not all there") })
	s.nodePool(pool{})
	nodes := s.awaitPods("app", 36)
	s.allHave(nodes, karpv1.CapacityTypeLabelKey, "spot")
	pools := byPool(nodes)
	t.Logf("the largest of %d pools has %d nodes", len(pools), lo.Max(lo.Values(pools)))
	s.check(len(pools) == 9 && lo.Max(lo.Values(pools)) <= 5, "want at most 5 nodes in each of 9 pools, got %v", pools)

	// A controller that forgot the fleet would put the next launches where it put the first.
	s.scale("app", 39)
	s.awaitPods("app", 39)
	s.restart()
	s.scale("app", 45)
	pools = byPool(s.awaitPods("app", 45))
	s.check(lo.Max(lo.Values(pools)) == 5, "want 5 nodes in each pool, got %v", pools)
	concentration := s.metrics().Sum("karpenter_oci_spot_concentration_ratio")
	s.check(fmt.Sprintf("%.3f", concentration) == "0.111", "want a concentration of one ninth, got %v", concentration)
}

func TestOneZoneSpreadsOverFaultDomainsAndKeepsAnOnDemandFloor(t *testing.T) {
	// Left to itself, this cloud puts everything in the first fault domain.
	s := start(t, lab.Config{ADs: 1, Behaviours: ocisim.Behaviours{FirstFaultDomain: true}})
	s.example("diversified-spot.yaml")
	nodes := s.run(workload{replicas: 12, cpu: "1500m"})
	domains, shapes := countBy(nodes, v1alpha1.LabelFaultDomain), countBy(nodes, v1alpha1.LabelInstanceShape)
	s.check(len(domains) == 3 && lo.Max(lo.Values(domains)) == 4, "want 4 nodes in each fault domain, got %v", domains)
	s.check(len(shapes) == 4 && lo.Max(lo.Values(shapes)) == 3, "want 3 nodes of each shape, got %v", shapes)

	s.example("on-demand-floor.yaml")
	types := countBy(s.awaitPods("web", 4), karpv1.CapacityTypeLabelKey)
	s.check(types["on-demand"] == 2 && types["spot"] == 2, "want half of the pods on on-demand, got %v", types)
}

func TestNodesWithNoWorkloadInCommonAllGetTheCheapestShape(t *testing.T) {
	s := start(t, lab.Config{})
	s.example("spot-with-fallback.yaml")
	s.consolidateAfter("Never")
	// There are three zones, so spreading by size alone would give the fourth node a dearer shape.
	for i := range 4 {
		s.run(workload{name: fmt.Sprint("app", i), replicas: 1, cpu: "1500m", packed: true})
	}
	shapes := countBy(s.nodes(), v1alpha1.LabelInstanceShape)
	s.check(shapes[e4] == 4, "want four nodes of %s, got %v", e4, shapes)
}

func TestReplicasStartApartAlthoughTheirNodesJoinOneByOne(t *testing.T) {
	s := start(t, lab.Config{})
	s.Sim.StaggerBoots(3 * time.Second)
	s.example("spot-with-fallback.yaml")
	s.nodeClass("default", "flex: {fit: Exact}")
	// No pod may be moved afterwards.
	pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	s.patch(pool, `{"spec": {"disruption": {"budgets": [{"nodes": "0"}]}}}`)
	s.awaitNodePool(pool)

	// The pairs are planned together, on nodes that have no room for a further pod.
	pairs := lo.Times(7, func(i int) workload {
		return workload{name: fmt.Sprint("app", i), replicas: 2, cpu: "1900m", packed: true}
	})
	s.StopControllers()
	for _, w := range pairs {
		s.deploy(w)
		s.awaitUnschedulable(w.name, 2)
	}
	s.restart()
	s.awaitRolledOut()
	s.logNodes("at first")
	s.check(len(s.skewed(pairs...)) == 0, "one capacity pool has both replicas of %v", s.skewed(pairs...))
	s.eventually(func() error {
		return expect(lo.EveryBy(s.nodes(), func(n corev1.Node) bool { return len(n.Spec.Taints) == 0 }), "a node is still tainted")
	})
}
