package e2e

import (
	"fmt"
	"testing"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestTheFloorServesThroughAStormWithoutNoticeAfterRolloutsAndConsolidation(t *testing.T) {
	onlyAtFullSize(t)
	s := start(t, lab.Config{Boot: 20 * time.Second, Env: readmeInstall})
	s.example("spot-with-fallback.yaml")
	s.nodeClass("default", "flex: {fit: Exact}", "spot: {minOnDemandReplicasPercent: 25}")
	s.runAll([]workload{small("app", 14, "500m", "128Mi")})
	onDemand := func() int { return countBy(s.workingNodes("app"), karpv1.CapacityTypeLabelKey)["on-demand"] }
	s.eventually(func() error { return expect(onDemand() >= 4, "%d pods are on on-demand", onDemand()) })
	for version := range 3 {
		s.rollOut("app", fmt.Sprint(version))
		s.awaitRolledOut()
		t.Logf("%d pods are on on-demand just after a rollout", onDemand())
	}
	s.awaitQuiet(100 * time.Second)
	s.logNodes("after consolidation")
	s.logMoves()

	s.Sim.SetBoot(165 * time.Second)
	timelines := s.record(ordinary{})
	s.exhaust(allSpot)
	lost := s.preempt(ocisim.Preemption{LoseEvent: true})
	time.Sleep(165 * time.Second)
	s.awaitMoved("app", 14, lost...)
	fewest := timelines()["app"].Fewest()
	t.Logf("%d of 14 kept serving", fewest)
	s.check(fewest >= 4 && fewest < 14, "want at least 4, and the others lost with their nodes")
}
