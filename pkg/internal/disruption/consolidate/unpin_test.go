package consolidate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

// When this fails, core has fixed the fault and the unpinning can go.
func TestCoreAlonePinsAReplacementToExhaustedSpot(t *testing.T) {
	l := disruptiontest.New(t)
	l.All = l.Core
	l.AddLike(disruptiontest.NodeForEachMethod["consolidation"], "a")
	l.ExpectGoing("a")
	l.ExpectReplacement(karpv1.CapacityTypeSpot, "small")
}

func TestOversizedNodeShrinksOnDemandWhileSpotIsExhausted(t *testing.T) {
	l := disruptiontest.New(t)
	l.AddLike(disruptiontest.NodeForEachMethod["consolidation"], "a")
	l.ExpectGoing("a")
	l.ExpectReplacement(karpv1.CapacityTypeOnDemand, "small")
}

func TestReplacementStaysPinnedWhileThereIsSpot(t *testing.T) {
	l := disruptiontest.New(t)
	l.Provider.Spot = true
	l.AddLike(disruptiontest.NodeForEachMethod["consolidation"], "a")
	l.ExpectGoing("a")
	l.ExpectReplacement(karpv1.CapacityTypeSpot, "large", "small")
}

func TestPodThatNeedsSpotIsNotMovedToOnDemand(t *testing.T) {
	l := disruptiontest.New(t)
	l.Add(disruptiontest.Node{Name: "a", InstanceType: "large", Consolidatable: true, EditPod: func(pod *corev1.Pod) {
		pod.Spec.NodeSelector[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeSpot
	}})
	l.ExpectGoing()
}

// Saving a third of the NodePool's cost is below Balanced's bar for disrupting all of it.
func TestUnpinnedMoveIsScoredAtItsRealPriceAndHidesNoOther(t *testing.T) {
	l := disruptiontest.New(t)
	l.Add(disruptiontest.Node{Name: "balanced", InstanceType: "large", Consolidatable: true, EditPool: func(pool *karpv1.NodePool) {
		pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyBalanced
	}})
	l.ExpectGoing()
	sleeps := 0
	l.Clock.DuringSleep = func() { sleeps++ }
	l.ExpectGoing()
	if sleeps > 0 {
		t.Error("the declined move was proposed again at once")
	}
}
