package operator

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

func anyPool(pod *corev1.Pod) { pod.Spec.NodeSelector = nil }

func (l *disruptionLoop) expectReplacement(capacityType string, instanceTypes ...string) {
	l.t.Helper()
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(l.replacements()[0].Spec.Requirements...)
	for key, want := range map[string][]string{karpv1.CapacityTypeLabelKey: {capacityType}, corev1.LabelInstanceTypeStable: instanceTypes} {
		if got := slices.Sorted(slices.Values(requirements.Get(key).Values())); !slices.Equal(got, want) {
			l.t.Errorf("the replacement's %s is %v, want %v", key, got, want)
		}
	}
}

// When this fails, core has fixed the fault and the unpinning can go.
func TestCoreAlonePinsAReplacementToExhaustedSpot(t *testing.T) {
	l := newLoop(t)
	l.all = l.core
	l.addLike(loopMethods["consolidation"], "a")
	l.expectGoing("a")
	l.expectReplacement(karpv1.CapacityTypeSpot, "small")
}

func TestOversizedNodeShrinksOnDemandWhileSpotIsExhausted(t *testing.T) {
	l := newLoop(t)
	l.addLike(loopMethods["consolidation"], "a")
	l.expectGoing("a")
	l.expectReplacement(karpv1.CapacityTypeOnDemand, "small")
}

func TestReplacementStaysPinnedWhileThereIsSpot(t *testing.T) {
	l := newLoop(t)
	l.provider.spot = true
	l.addLike(loopMethods["consolidation"], "a")
	l.expectGoing("a")
	l.expectReplacement(karpv1.CapacityTypeSpot, "large", "small")
}

func TestPodThatNeedsSpotIsNotMovedToOnDemand(t *testing.T) {
	l := newLoop(t)
	l.add(loopNode{name: "a", instanceType: "large", consolidatable: true, editPod: func(pod *corev1.Pod) {
		pod.Spec.NodeSelector[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeSpot
	}})
	l.expectGoing()
}

// Saving a third of the NodePool's cost is below Balanced's bar for disrupting all of it.
func TestUnpinnedMoveIsScoredAtItsRealPriceAndHidesNoOther(t *testing.T) {
	l := newLoop(t)
	l.add(loopNode{name: "balanced", instanceType: "large", consolidatable: true, editPool: func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyBalanced
	}})
	l.expectGoing()
	sleeps := 0
	l.clock.duringSleep = func() { sleeps++ }
	l.expectGoing()
	if sleeps > 0 {
		t.Error("the declined move was proposed again at once")
	}
}
