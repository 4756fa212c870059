package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestWhatIsOverAShareIsOnDemandAndStaysThere(t *testing.T) {
	t.Parallel()
	for _, field := range []string{"maxPoolPercent", "maxPercent"} {
		t.Run(field, func(t *testing.T) {
			s := start(t, lab.Config{Env: readmeInstall})
			if field == "maxPoolPercent" {
				s.exhaust(allSpot)
				s.replenish(ocisim.Pool{Shape: e4, AD: 2, CapacityType: ocisim.Spot})
			}
			s.example("spot-shares.yaml")
			s.patch(s.class("default"), `{"spec": {"spot": {"`+field+`": 40}}}`)
			s.awaitCondition("default", "Ready", metav1.ConditionTrue)
			s.consolidateAfter("0s")
			claims := s.watchClaims()
			onSpot := countBy(s.run(workload{replicas: 20}), karpv1.CapacityTypeLabelKey)["spot"]
			t.Logf("%d of 20 nodes are spot", onSpot)
			s.check(onSpot >= 6 && onSpot <= 8, "want 30 to 40%%")
			s.awaitQuiet(consolidationPass + loopPass)
			settled := countBy(s.nodes(), karpv1.CapacityTypeLabelKey)
			created, _ := claims.counts()
			s.check(settled["spot"] == 8 && settled["on-demand"] == 12 && created == 20+8-onSpot, "after %d claims, the fleet has settled at %v", created, settled)

			s.nodePool(pool{name: "spot-only", capacityTypes: spotOnly})
			s.allHave(s.run(workload{name: "batch", replicas: 3, selector: map[string]string{karpv1.NodePoolLabelKey: "spot-only"}}), karpv1.CapacityTypeLabelKey, "spot")
		})
	}
}

func TestPodThatInsistsOnSpotWaitsForTheShareWithoutALoop(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default", "spot: {maxPercent: 50}")
	s.nodePool(pool{})
	insists := workload{name: "batch", selector: map[string]string{karpv1.CapacityTypeLabelKey: "spot"}}
	s.run(insists)
	claims := s.watchClaims()
	s.scale("batch", 2)
	s.awaitEvent("InsufficientCapacityError", "spot.maxPercent")
	s.consistently(2*loopPass, func() error {
		created, _ := claims.counts()
		return expect(created == 2, "%d claims were made", created)
	})

	// On-demand nodes make room in the share for a second spot node.
	s.run(workload{replicas: 3, selector: map[string]string{karpv1.CapacityTypeLabelKey: "on-demand"}})
	s.allHave(s.awaitPods("batch", 2), karpv1.CapacityTypeLabelKey, "spot")
}
