package standbynodes_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestStandbyNodesFollowTheSpotPodsWithoutChurn(t *testing.T) {
	for _, fit := range []string{"Grid", "Exact"} {
		t.Run(fit, func(t *testing.T) {
			f := newFixture(t, keepAll, "flex: {fit: "+fit+"}")
			spot := f.addSpotNode()
			f.addPods(spot, 6)
			first := f.awaitStandby(1)
			launches := len(f.Sim.State().Launches)

			// A rollout's extra pods come and go, and so does a peak that one review sees.
			for _, more := range []int{2, 2, 20} {
				extra := f.addPods(spot, more)
				f.steps(lo.Ternary(more == 20, 1, 3))
				f.Remove(extra...)
				f.steps(3)
			}
			f.restart()
			f.steps(12)
			expect.Equal(t, "launches for passing changes", len(f.Sim.State().Launches), launches)
			expect.Equal(t, "the standby node", f.awaitStandby(1)[0], first[0])

			grown := f.addPods(spot, 14)
			// A large one has a small one beside it.
			larger := lo.Filter(f.awaitStandby(2, first...), func(id string, _ int) bool { return f.instance(id).OCPUs > 10 })
			expect.Equal(t, "standby nodes with room for 20 CPUs", len(larger), 1)
			apart := f.addPods(spot, 3, alone)
			expect.Equal(t, "the larger one is kept", slices.Contains(f.awaitStandby(4), larger[0]), true)

			f.Remove(slices.Concat(grown, apart)...)
			f.steps(8)
			expect.Equal(t, "standby nodes soon after the pods went", len(f.standbyNodes()), 4)
			f.awaitStandby(1)
			f.awaitNoLeak()
			expect.Equal(t, "launches in all", len(f.Sim.State().Launches), launches+4)
		})
	}
}

func TestAFewPodsStartASmallStandbyNodeAndLeaveTheLargeOne(t *testing.T) {
	f := newFixture(t, keepAll)
	f.addPods(f.addSpotNode(), 12)
	f.awaitStandby(2)
	_, started := f.Launch("1", testbed.OnDemand)
	expect.Equal(t, "OCPUs", started.OCPUs, 2)
	expect.Equal(t, "it was a standby node", len(f.Events("StandbyStarted")), 1)
}

func TestANodePoolOfLargeSizesOnlyGetsNoSmallStandbyNode(t *testing.T) {
	f := newFixture(t, keepAll)
	f.Edit(f.pool, func() {
		f.pool.Spec.Template.Spec.Requirements = append(f.pool.Spec.Template.Spec.Requirements, testbed.In(v1alpha1.LabelInstanceOCPUs, "8"))
	})
	f.addPods(f.addSpotNode(), 12)
	f.awaitStandby(1)
	f.steps(3)
	expect.Equal(t, "standby nodes", len(f.standbyNodes()), 1)
	expect.Equal(t, "the status blames the shapes", strings.Contains(f.outlook().Message, "billed"), false)
}

func TestStandbyNodeThatOnlySomePlansNeedIsKeptUntilThePodsChange(t *testing.T) {
	f := newFixture(t, keepAll)
	pods := f.addPods(f.addSpotNode(), 2, alone)
	both := f.awaitStandby(2)
	simulate := f.controller.Simulate
	f.controller.Simulate = func(ctx context.Context, pods []*corev1.Pod) (scheduling.Results, error) {
		for _, pod := range pods {
			pod.Spec.Containers[0].Ports = nil
		}
		return simulate(ctx, pods)
	}
	f.steps(15)
	expect.Equal(t, "both are kept", lo.Every(f.awaitStandby(2), both), true)
	f.Remove(pods[0])
	f.awaitStandby(1)
}

func TestShareAndMinimumSetTheNumber(t *testing.T) {
	f := newFixture(t, "standby: {spotPercent: 50}")
	f.addPods(f.addSpotNode(), 4, alone)
	onDemand, _ := f.Launch("1", testbed.OnDemand)
	f.join(onDemand)
	f.addPods(onDemand, 4, alone)
	half := f.awaitStandby(2)
	f.Ready("standby: {spotPercent: 50, minNodes: 3}")
	expect.Equal(t, "the first two are kept", lo.Every(f.awaitStandby(3), half), true)
}

func TestStandbyNodeIsWhereItsPodsMayRunAndApartFromTheirSpot(t *testing.T) {
	f := newFixture(t, keepAll)
	inZone := func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: ocisim.Zone(2)}
	}
	f.addPods(f.addSpotNode(testbed.Shape(e4), testbed.In(corev1.LabelTopologyZone, ocisim.Zone(2))), 1, inZone)
	stopped := f.instance(f.awaitStandby(1)[0])
	expect.Equal(t, "availability domain", stopped.AD, 2)
	expect.Equal(t, "shape, although E4 is cheaper", stopped.Shape, e5)
	expect.Equal(t, "NodePool tag", stopped.FreeformTags[v1alpha1.TagNodePool], "default")
}

func TestStaticNodePoolGetsOneForEachSpotNode(t *testing.T) {
	f := newFixture(t, keepAll)
	f.Edit(f.pool, func() { f.pool.Spec.Replicas = new(int64(2)) })
	f.addPods(f.addSpotNode(), 1)
	f.addPods(f.addSpotNode(), 1)
	f.awaitStandby(2)
}

func TestShapesThatAreBilledWhileStoppedGetNoneAndTheStatusSaysWhy(t *testing.T) {
	f := newFixture(t, keepOne)
	f.Edit(f.pool, func() { f.pool.Spec.Template.Spec.Requirements = []testbed.Requirement{testbed.Shape(dense)} })
	f.steps(4)
	expect.Equal(t, "launches", len(f.Sim.State().Launches), 0)
	expect.Says(t, f.outlook().Message, "NodePool default", "billed while stopped")
}

func TestOutlookChangesOnceTheStandbyNodesAreStopped(t *testing.T) {
	f := newFixture(t)
	spot := f.addSpotNode()
	f.addPods(spot, 2)
	slowBoots := func() {
		for _, claim := range f.StoredClaims() {
			f.Edit(claim, func() { claim.Status.Conditions = nil })
		}
		f.setBoot(165 * time.Second)
	}
	f.step()
	slowBoots()
	f.step()
	expect.Equal(t, "survivable", f.outlook().Survivable, false)
	expect.Says(t, f.outlook().Message, "boot in 165s", "allows 75s", "standby.spotPercent: 100")

	f.Ready(keepAll)
	f.step()
	expect.Says(t, f.outlook().Message, "do not have room for all spot pods yet")
	f.awaitStandby(1)
	slowBoots()
	f.step()
	expect.Equal(t, "survivable", f.outlook().Survivable, true)

	f.addPods(spot, 1, func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot}
	})
	f.step()
	expect.Equal(t, "survivable", f.outlook().Survivable, false)
	expect.Says(t, f.outlook().Message, "only on spot")
}

func TestLaunchesThatKeepFailingAreMadeMoreAndMoreRarely(t *testing.T) {
	f := newFixture(t, keepOne)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Limit}))
	f.steps(20)
	expect.Equal(t, "launches in ten minutes, each round trying six capacity pools", len(f.Sim.State().Launches), 5*6)
	expect.Equal(t, "offerings that the refusals have made unavailable", len(f.Refresh().Status.UnavailableOfferings), 0)
}

func TestStandbyNodeGivesWayToALaunchThatALimitRefuses(t *testing.T) {
	f := newFixture(t, keepOne)
	zone := testbed.In(corev1.LabelTopologyZone, ocisim.Zone(1))
	f.Edit(f.pool, func() { f.pool.Spec.Template.Spec.Requirements = []testbed.Requirement{testbed.Shape(e4), zone} })
	stopped := f.awaitStandby(1)[0]
	f.Must(f.Sim.SetLimit("standard-e4-core-count", 0, 4))

	expect.NoCapacity(t, f.Create(t.Context(), f.Claim("7", testbed.Shape(e4), zone)))
	f.awaitStandby(0)
	f.steps(3)
	expect.Equal(t, "alive", f.instance(stopped).Alive(), false)
	expect.Says(t, f.outlook().Message, "service limit")
	f.Launch("7", testbed.Shape(e4), zone)
}

func TestTheMinimumIsLaunchedOnceWithExactFit(t *testing.T) {
	f := newFixture(t, keepOne, "flex: {fit: Exact}")
	f.awaitStandby(1)
	f.steps(15)
	expect.Equal(t, "launches", len(f.Sim.State().Launches), 1)
}

func TestAStandbyNodeGetsAnotherShapeWhenALimitRefusesTheFirst(t *testing.T) {
	f := newFixture(t, keepOne)
	f.Must(f.Sim.SetLimit("standard-e4-core-count", 0, 0))
	expect.Equal(t, "shape", f.instance(f.awaitStandby(1)[0]).Shape, e5)
}

func TestAStandbyNodeDoesNotGiveWayToConsolidation(t *testing.T) {
	f := newFixture(t, keepOne)
	zone := testbed.In(corev1.LabelTopologyZone, ocisim.Zone(1))
	f.Edit(f.pool, func() { f.pool.Spec.Template.Spec.Requirements = []testbed.Requirement{testbed.Shape(e4), zone} })
	stopped := f.awaitStandby(1)[0]
	f.Must(f.Sim.SetLimit("standard-e4-core-count", 0, 4))

	claim := f.Claim("7", testbed.Shape(e4), zone)
	f.Edit(claim, func() { claim.Annotations = map[string]string{v1alpha1.AnnotationReplacementFor: "move"} })
	expect.NoCapacity(t, f.Create(t.Context(), claim))
	f.steps(3)
	expect.Equal(t, "alive", f.instance(stopped).Alive(), true)
}
