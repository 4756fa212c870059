package drain

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

// routed begins to empty a node of eight pods, of which the first is meant for "b-first" and the others for "c-second".
func routed(t *testing.T) *fixture {
	f := newFixture(t)
	f.nodes("a-old", "b-first", "c-second", "c-third")
	f.deploy(8, "a-old")
	f.begin("a-old", Record{Reason: "Underutilized"})
	var pods corev1.PodList
	f.must(f.Kube.List(f.ctx, &pods))
	f.SetRoutes(lo.Map(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod, i int) Route {
		return Route{Pod: pod, To: lo.Ternary(i == 0, "b-first", "c-second")}
	}))
	return f
}

// expectAvoided checks the taints, and then lets core's state see them.
func (f *fixture) expectAvoided(want ...string) {
	f.t.Helper()
	got := lo.Filter([]string{"b-first", "c-second", "c-third"}, func(name string, _ int) bool { return slices.Contains(f.node(name).Spec.Taints, AvoidTaint) })
	if !slices.Equal(got, want) {
		f.t.Fatalf("%v are tainted, want %v", got, want)
	}
	f.showNodesToCore()
}

func (f *fixture) showNodesToCore() {
	for _, n := range f.Cluster.DeepCopyNodes() {
		f.must(f.Cluster.UpdateNode(f.ctx, f.node(n.Name())))
	}
}

// steerToFirst makes the rounds that send the first pod off. The first of them also taints the old node for its evacuation.
func (f *fixture) steerToFirst() {
	for range 2 {
		f.after(0, 8)
		f.expectAvoided("c-second", "c-third")
	}
	f.after(0, 7)
}

func TestPodsGoToOneDestinationAtATimeWhileTheOtherNodesAreTainted(t *testing.T) {
	f := routed(t)
	f.steerToFirst()
	f.after(1, 7)
	f.expectAvoided("c-second", "c-third")
	f.serve(1, "b-first")
	f.after(1, 7)
	f.expectAvoided("b-first", "c-third")
	f.after(0, 5)
	f.check(f.Cluster.IsNodeNominated("c-second"), "core would remove a destination that is still empty")
}

func TestTaintsAreLiftedWhenCoreHasToFindRoomForOtherPods(t *testing.T) {
	f := routed(t)
	f.steerToFirst()
	f.serve(1, "c-third")
	f.notice("c-third")
	for range 2 {
		f.must(f.Round(f.ctx))
		f.showNodesToCore()
	}
	f.expectAvoided()
}

func TestAPodWhoseDestinationIsFullGoesWhereverThereIsRoom(t *testing.T) {
	f := routed(t)
	f.serve(20, "b-first")
	f.serve(20, "c-second")
	f.after(0, 8)
	f.after(1, 6)
}
