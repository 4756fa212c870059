package e2e

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestFleetReturnsToSpotAndEvictsNothingUntilThen(t *testing.T) {
	s := start(t, lab.Config{ADs: 1, Env: []string{"UNAVAILABLE_TTL=8s"}})
	s.exhaust(allSpot)
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4}, consolidateAfter: "0s", budget: "1"})
	unavailable, going := s.watchUnavailable(), s.tallyAgainstBudget()
	s.allHave(s.run(workload{replicas: 2}), karpv1.CapacityTypeLabelKey, "on-demand")
	pods := lo.Map(s.pods("app"), func(p corev1.Pod, _ int) string { return p.Name })

	// Each attempt to move back ends in a mark, and the mark says how long it is until the next may start.
	var gaps []time.Duration
	s.eventually(func() error {
		marks, failed := unavailable(), s.Sim.State().Failed()
		gaps = lo.FilterMap(marks, func(o v1alpha1.UnavailableOffering, _ int) (time.Duration, bool) {
			// The next attempt cannot begin before the mark ends, and the status rounds that moment to seconds.
			cause, _, _ := lo.FindLastIndexOf(failed, func(l ocisim.Launch) bool { return l.Time.Before(o.Until.Add(-time.Second)) })
			return o.Until.Sub(cause.Time), o.FaultDomain == ""
		})
		return expect(len(gaps) >= 2, "%d attempts so far", len(gaps))
	})
	s.check(gaps[1] > gaps[0]*3/2, "attempts should become rarer, but were set aside for %v", gaps)
	s.check(lo.ElementsMatch(pods, lo.Map(s.pods("app"), func(p corev1.Pod, _ int) string { return p.Name })), "a failed move evicted a pod")

	s.replenish(allSpot)
	s.eventually(func() error {
		types := countBy(s.workingNodes("app"), karpv1.CapacityTypeLabelKey)
		return expect(types["spot"] == 2 && len(s.claims()) == 2, "the pods are on %v", types)
	})
	s.consistently(30*time.Second, s.watchClaims().still(2))
	s.check(going().most == 1, "%d nodes were going at once, against a budget of 1", going().most)
}

func TestSpotThatKeepsBeingReclaimedIsAvoidedForLongerEachTime(t *testing.T) {
	s := start(t, lab.Config{ADs: 1, Env: []string{"STORM_HOLD=8s"}})
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4}})
	pinned := map[string]string{karpv1.CapacityTypeLabelKey: "spot"}
	s.run(workload{replicas: 3, selector: pinned})

	unavailable := s.watchUnavailable()
	var holds []time.Duration
	for range 2 {
		began := time.Now()
		lost := s.preempt(ocisim.Preemption{Notice: ocisim.DefaultNotice})
		var hold v1alpha1.UnavailableOffering
		s.eventually(func() error {
			hold = lo.LastOrEmpty(unavailable())
			return expect(hold.Cause == "PreemptionStorm" && hold.Until.After(began), "the pool is not held: %+v", hold)
		})
		holds = append(holds, hold.Until.Sub(began))
		for _, node := range s.awaitMoved("app", 3, lost...) {
			launched := lo.Must(s.Sim.Instance(node.Spec.ProviderID)).Created
			s.check(!launched.Before(hold.Until.Time), "a node was launched at %v into a pool held until %v", launched, hold.Until)
		}
	}
	s.check(holds[1] > holds[0]*5/4, "the second hold should be longer than the first: %v", holds)
}
