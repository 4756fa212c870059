package e2e

import (
	"fmt"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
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
