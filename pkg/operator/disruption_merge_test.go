package operator

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// mergeable is a full small node. Two cost more than the large type.
var mergeable = loopNode{consolidatable: true, editPod: anyPool}

// Core filters a merger's types by price once more after pinning it to spot, and finds none. When this fails, core has
// fixed that, and the merger is needed only for shapes that core is not shown.
func TestCoreAloneMergesIntoANewNodeOnlyWhileThereIsSpot(t *testing.T) {
	l := newLoop(t)
	l.all = l.core
	l.addLike(mergeable, "a", "b")
	l.expectGoing()
	l.provider.spot = true
	l.deps.Cluster.MarkUnconsolidated()
	l.expectGoing("a", "b")
}

func TestNodesAreMergedIntoOneThatIsSpotIfThereIsAny(t *testing.T) {
	for capacityType, spot := range map[string]bool{karpv1.CapacityTypeOnDemand: false, karpv1.CapacityTypeSpot: true} {
		t.Run(capacityType, func(t *testing.T) {
			l := newLoop(t)
			l.provider.spot = spot
			l.addLike(mergeable, "a", "b")
			l.expectGoing("a", "b")
			if len(l.replacements()) != 1 || len(l.commands()) > 0 {
				t.Fatalf("want one evacuation onto one node, got %d nodes and %d commands of core's", len(l.replacements()), len(l.commands()))
			}
			l.expectReplacement(capacityType, "large")
		})
	}
}

func TestMergerWithoutSpotMustSaveMoney(t *testing.T) {
	l := newLoop(t)
	l.provider.largePrice = 2
	l.addLike(mergeable, "a", "b")
	l.expectGoing()
	l.addLike(mergeable, "c")
	l.expectGoing("a", "b", "c")
}

func TestMergerWithoutSpotKeepsToGroupsAndBudgets(t *testing.T) {
	for limit, want := range map[int32]int{1: 0, 2: 2} {
		l := newLoop(t)
		l.group(limit)
		l.addLike(mergeable, "a", "b", "c")
		l.expectCount(want)
	}
	for budget, want := range map[string]int{"1": 0, "2": 2} {
		l := newLoop(t)
		l.add(loopNode{name: "a", consolidatable: true, editPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = budget }})
		l.addLike(loopNode{nodePool: "a", consolidatable: true}, "b", "c")
		l.expectCount(want)
	}
}

func TestNodeThatCannotBeMergedDoesNotHoldUpAnotherNodePool(t *testing.T) {
	l := newLoop(t)
	l.addLike(loopNode{consolidatable: true}, "a", "b")
	l.add(loopNode{name: "c", nodePool: "b", consolidatable: true})
	l.expectGoing("b", "c")
}

func TestPodsThatNeedSpotAreNotMergedOntoOnDemand(t *testing.T) {
	l := newLoop(t)
	l.addLike(loopNode{consolidatable: true, editPod: func(pod *corev1.Pod) { pod.Spec.NodeSelector = onSpot }}, "a", "b")
	l.expectGoing()
}
