package operator

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

var movingBack = v1alpha1.ShapePreference{Order: []string{e5, e4}, MoveBack: true}

func TestNodeMovesBackOnlyToABetterShapeThatIsAvailable(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.exhaust(onDemand, e5)
	l.addShaped(e4, 1, loopNode{name: "a"})
	l.expectGoing()
	l.replenish(onDemand, e5)
	l.expectGoing("a")
	l.expectOnlyReplacement(onDemand, e5)
	if len(l.commands()) > 0 {
		t.Error("core's command would evict all of the node's pods at once")
	}
}

func TestUnlistedShapeMovesToAnyThatIsListed(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.addShaped(standard3, 1, loopNode{name: "a"})
	l.expectGoing("a")
	l.expectOnlyReplacement(onDemand, e4, e5)
}

func TestSpotNodeMovesBackOnlyToSpot(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.addShaped(e4, 1, loopNode{name: "a", labels: onSpot})
	l.expectGoing()
	l.replenish(spot, e5)
	l.expectGoing("a")
	l.expectOnlyReplacement(spot, e5)
}

func TestNodesThatDoNotMoveBack(t *testing.T) {
	for name, c := range map[string]struct {
		preference v1alpha1.ShapePreference
		shape      string
		node       loopNode
	}{
		"without moveBack":   {e5ThenE4, e4, loopNode{}},
		"of the first shape": {movingBack, e5, loopNode{}},
		"do-not-disrupt":     {movingBack, e4, loopNode{protected: true}},
		"with a Job's pod":   {movingBack, e4, loopNode{editPod: func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Job" }}},
		"empty":              {movingBack, e4, loopNode{empty: true}},
		"static":             {movingBack, e4, loopNode{static: true}},
		"its pod needs it":   {movingBack, e4, loopNode{editPod: func(pod *corev1.Pod) { pod.Spec.NodeSelector[v1alpha1.LabelInstanceShape] = e4 }}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newShapeLoop(t, c.preference)
			c.node.name = "a"
			l.addShaped(c.shape, 1, c.node)
			l.expectGoing()
		})
	}
}

func TestMoveBackKeepsToGroupsAndBudgets(t *testing.T) {
	for name, c := range map[string]struct {
		budget string
		group  int32
		want   int
	}{"neither": {"100%", 3, 3}, "group": {"100%", 1, 1}, "budget": {"2", 3, 2}, "closed budget": {"0", 3, 0}} {
		t.Run(name, func(t *testing.T) {
			l := newShapeLoop(t, movingBack)
			l.group(c.group)
			l.addShaped(e4, 1, loopNode{name: "a", editPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = c.budget }})
			l.addShaped(e4, 1, loopNode{name: "b", nodePool: "a"})
			l.addShaped(e4, 1, loopNode{name: "c", nodePool: "a"})
			l.expectCount(c.want)
			if len(l.replacements()) != c.want {
				t.Errorf("%d nodes share %d replacements", c.want, len(l.replacements()))
			}
		})
	}
}

func TestMoveBackUsesSpareRoomOnlyOnABetterShape(t *testing.T) {
	for roomy, want := range map[string]int{e5: 0, e4: 1} {
		l := newShapeLoop(t, movingBack)
		l.addShaped(roomy, 4, loopNode{name: "roomy", instanceType: "large", protected: true})
		l.addShaped(e4, 1, loopNode{name: "a", nodePool: "roomy"})
		l.expectGoing("a")
		if len(l.replacements()) != want {
			t.Errorf("with room on a %s, want %d new nodes, got %d", roomy, want, len(l.replacements()))
		}
	}
}

// No pool is marked here, as none is after a restart.
func TestFailedMovesBackBecomeRarerAcrossRestarts(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.addShaped(e4, 1, loopNode{name: "a"})
	l.expectGoing("a")
	for _, minutes := range []time.Duration{3, 6, 12, 24, 30, 30} {
		l.callOff("a")
		l.all = lo.Must(withDisruption(l.ctx, l.deps, l.core))
		l.clock.Step(minutes*time.Minute - 10*time.Second)
		l.expectGoing()
		l.clock.Step(10 * time.Second)
		l.expectGoing("a")
	}
}
