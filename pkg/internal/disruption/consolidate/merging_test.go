package consolidate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

// mergeable is a full small node. Two cost more than the large type.
var mergeable = disruptiontest.Node{Consolidatable: true, EditPod: disruptiontest.AnyPool}

func TestNodesAreMergedIntoOneThatIsSpotIfThereIsAny(t *testing.T) {
	for capacityType, spot := range map[string]bool{karpv1.CapacityTypeOnDemand: false, karpv1.CapacityTypeSpot: true} {
		t.Run(capacityType, func(t *testing.T) {
			l := disruptiontest.New(t)
			l.Provider.Spot = spot
			l.AddLike(mergeable, "a", "b")
			l.ExpectGoing("a", "b")
			if len(l.Replacements()) != 1 || len(l.Commands()) > 0 {
				t.Fatalf("want one evacuation onto one node, got %d nodes and %d commands of core's", len(l.Replacements()), len(l.Commands()))
			}
			l.ExpectReplacement(capacityType, "large")
		})
	}
}

func TestMergerWithoutSpotMustSaveMoney(t *testing.T) {
	l := disruptiontest.New(t)
	l.Provider.LargePrice = 2
	l.AddLike(mergeable, "a", "b")
	l.ExpectGoing()
	l.AddLike(mergeable, "c")
	l.ExpectGoing("a", "b", "c")
}

func TestMergerWithoutSpotKeepsToGroupsAndBudgets(t *testing.T) {
	for limit, want := range map[int32]int{1: 0, 2: 2} {
		l := disruptiontest.New(t)
		l.Group(limit)
		l.AddLike(mergeable, "a", "b", "c")
		l.ExpectCount(want)
	}
	for budget, want := range map[string]int{"0": 0, "1": 1, "2": 2} {
		l := disruptiontest.New(t)
		l.Add(disruptiontest.Node{Name: "a", Consolidatable: true, EditPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = budget }})
		l.AddLike(disruptiontest.Node{NodePool: "a", Consolidatable: true}, "b", "c")
		l.ExpectCount(want)
	}
}

func TestNodeThatCannotBeMergedDoesNotHoldUpAnotherNodePool(t *testing.T) {
	l := disruptiontest.New(t)
	l.AddLike(disruptiontest.Node{Consolidatable: true}, "a", "b")
	l.Add(disruptiontest.Node{Name: "c", NodePool: "b", Consolidatable: true})
	l.ExpectGoing("b", "c")
}

func TestPodsThatNeedSpotAreNotMergedOntoOnDemand(t *testing.T) {
	l := disruptiontest.New(t)
	l.AddLike(disruptiontest.Node{Consolidatable: true, EditPod: func(pod *corev1.Pod) { pod.Spec.NodeSelector = onSpot }}, "a", "b")
	l.ExpectGoing()
}
