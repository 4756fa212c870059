package consolidate_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

var movingBack = v1alpha1.ShapePreference{Order: []string{e5, e4}, MoveBack: true}

func TestNodeMovesBackOnlyToABetterShapeThatIsAvailable(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.exhaust(onDemand, e5)
	l.addShaped(e4, 1, disruptiontest.Node{Name: "a"})
	l.ExpectGoing()
	l.replenish(onDemand, e5)
	l.ExpectGoing("a")
	l.expectOnlyReplacement(onDemand, e5)
	if len(l.Commands()) > 0 {
		t.Error("core's command would evict all of the node's pods at once")
	}
}

func TestUnlistedShapeMovesToAnyThatIsListed(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.addShaped(standard3, 1, disruptiontest.Node{Name: "a"})
	l.ExpectGoing("a")
	l.expectOnlyReplacement(onDemand, e4, e5)
}

func TestSpotNodeMovesBackOnlyToSpot(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.addShaped(e4, 1, disruptiontest.Node{Name: "a", Labels: onSpot})
	l.ExpectGoing()
	l.replenish(spot, e5)
	l.ExpectGoing("a")
	l.expectOnlyReplacement(spot, e5)
}

func TestNodesThatDoNotMoveBack(t *testing.T) {
	for name, c := range map[string]struct {
		preference v1alpha1.ShapePreference
		shape      string
		node       disruptiontest.Node
	}{
		"without moveBack":   {e5ThenE4, e4, disruptiontest.Node{}},
		"of the first shape": {movingBack, e5, disruptiontest.Node{}},
		"do-not-disrupt":     {movingBack, e4, disruptiontest.Node{Protected: true}},
		"with a Job's pod":   {movingBack, e4, disruptiontest.Node{EditPod: func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Job" }}},
		"empty":              {movingBack, e4, disruptiontest.Node{Empty: true}},
		"static":             {movingBack, e4, disruptiontest.Node{Static: true}},
		"its pod needs it":   {movingBack, e4, disruptiontest.Node{EditPod: func(pod *corev1.Pod) { pod.Spec.NodeSelector[v1alpha1.LabelInstanceShape] = e4 }}},
	} {
		t.Run(name, func(t *testing.T) {
			l := newShapeLoop(t, c.preference)
			c.node.Name = "a"
			l.addShaped(c.shape, 1, c.node)
			l.ExpectGoing()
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
			l.Group(c.group)
			l.addShaped(e4, 1, disruptiontest.Node{Name: "a", EditPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = c.budget }})
			l.addShaped(e4, 1, disruptiontest.Node{Name: "b", NodePool: "a"})
			l.addShaped(e4, 1, disruptiontest.Node{Name: "c", NodePool: "a"})
			l.ExpectCount(c.want)
		})
	}
}

func TestMoveBackUsesSpareRoomOnlyOnABetterShape(t *testing.T) {
	for roomy, want := range map[string]int{e5: 0, e4: 1} {
		l := newShapeLoop(t, movingBack)
		l.addShaped(roomy, 4, disruptiontest.Node{Name: "roomy", InstanceType: "large", Protected: true})
		l.addShaped(e4, 1, disruptiontest.Node{Name: "a", NodePool: "roomy"})
		l.ExpectGoing("a")
		if len(l.Replacements()) != want {
			t.Errorf("with room on a %s, want %d new nodes, got %d", roomy, want, len(l.Replacements()))
		}
	}
}

// No pool is marked here, as none is after a restart.
func TestFailedMovesBackBecomeRarerAcrossRestarts(t *testing.T) {
	l := newShapeLoop(t, movingBack)
	l.addShaped(e4, 1, disruptiontest.Node{Name: "a"})
	l.ExpectGoing("a")
	for _, minutes := range []time.Duration{3, 6, 12, 24, 30, 30} {
		l.cancel("a")
		l.restart()
		l.Clock.Step(minutes*time.Minute - 10*time.Second)
		l.ExpectGoing()
		l.Clock.Step(10 * time.Second)
		l.ExpectGoing("a")
	}
}
