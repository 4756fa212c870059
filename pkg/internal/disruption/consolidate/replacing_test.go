package consolidate_test

import (
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

var onSpot = map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot}

func TestNodeIsReplacedWithSeveralOnlyIfTheyCostLessTogether(t *testing.T) {
	for largePrice, want := range map[float64]int{4: 3, 3: 1} {
		l := disruptiontest.NewSpreading(t)
		l.Provider.LargePrice = largePrice
		// If the node stays, one is launched to spread its workload.
		l.AddSkewed(disruptiontest.Node{Name: "a"})
		l.Run()
		groups := lo.FlatMap(l.Replacements(), func(claim karpv1.NodeClaim, _ int) []string {
			r, _ := lo.Find(claim.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return r.Key == v1alpha1.LabelSpreadGroup })
			return r.Values
		})
		if len(lo.Uniq(groups)) != want || len(l.Replacements()) != want || len(l.Commands()) > 0 {
			t.Errorf("at a price of %v, want %d replacements and no command of core's; got groups %v and %d commands", largePrice, want, groups, len(l.Commands()))
		}
	}
}

func TestReplacementWithSeveralKeepsToGroupsAndBudgets(t *testing.T) {
	t.Run("group", func(t *testing.T) {
		l := disruptiontest.NewSpreading(t)
		l.Group(1)
		l.AddSkewed(disruptiontest.Node{Name: "a"})
		l.AddSkewed(disruptiontest.Node{Name: "b"})
		l.ExpectCount(1)
	})
	for budget, want := range map[string]int{"0": 0, "1": 1} {
		t.Run("budget of "+budget, func(t *testing.T) {
			l := disruptiontest.NewSpreading(t)
			l.AddSkewed(disruptiontest.Node{Name: "a", EditPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = budget }})
			l.ExpectCount(want)
			// Core has not been told that the first node is going, and would let a drifted one go beside it.
			l.Add(disruptiontest.Node{Name: "b", NodePool: "a", Drifted: "NodePoolDrifted"})
			l.ExpectCount(want)
		})
	}
}

func TestSpotNodeShrinksOnlyUnderCoresGate(t *testing.T) {
	l := disruptiontest.NewSpreading(t)
	l.Provider.Spot = true
	l.Add(disruptiontest.Node{Name: "a", InstanceType: "large", Consolidatable: true, Labels: onSpot})
	l.ExpectGoing()
	options.FromContext(l.Ctx).FeatureGates.SpotToSpotConsolidation = true
	l.All = lo.Must(l.Deps.Controllers(l.Ctx, l.Core))
	l.ExpectGoing("a")
	l.ExpectReplacement(karpv1.CapacityTypeSpot, "small")
}

func TestReturnToSpotIsAnEvacuation(t *testing.T) {
	l := disruptiontest.New(t)
	l.Provider.Spot = true
	l.Add(disruptiontest.Node{Name: "a", Consolidatable: true})
	l.ExpectGoing("a")
	if len(l.Commands()) > 0 {
		t.Error("core's command would evict all of the node's pods at once")
	}
}

func TestConsolidationDoesNotPushANodePoolOverItsShare(t *testing.T) {
	for share, want := range map[int32][]string{100: {"on-demand"}, 90: nil} {
		l := disruptiontest.New(t)
		l.Create(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.OCINodeClassSpec{Spot: v1alpha1.Spot{MaxPercent: &share}}})
		// The on-demand node's pod would fit on the spot node, which has eight of the nine vCPUs.
		l.Add(disruptiontest.Node{Name: "spot", InstanceType: "large", Labels: onSpot}, disruptiontest.Node{Name: "on-demand", NodePool: "spot", Consolidatable: true})
		if got := l.Run(); !slices.Equal(got, want) {
			t.Errorf("with a share of %d%%, %v are going; want %v", share, got, want)
		}
	}
}

func TestReturnToSpotWaitsForAWorkloadToRecoverAndNoLonger(t *testing.T) {
	l := disruptiontest.New(t)
	l.Provider.Spot = true
	l.AddSkewed(disruptiontest.Node{Name: "a"})
	becomeReady := func(names ...string) {
		for _, name := range names {
			pod := &corev1.Pod{}
			lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Namespace: "default", Name: name}, pod))
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
			lo.Must0(l.Kube.Status().Update(l.Ctx, pod))
		}
	}
	becomeReady("a0")
	if going := l.Run(); len(going) > 0 {
		t.Error("the move began with two of three replicas down")
	}
	becomeReady("a1", "a2")
	if going := l.Run(); len(going) != 1 {
		t.Error("the move did not begin once all replicas served")
	}
}

func TestOversizedNodeShrinksOnDemandWhileSpotIsExhausted(t *testing.T) {
	l := disruptiontest.New(t)
	l.AddLike(disruptiontest.NodeForEachMethod["consolidation"], "a")
	l.ExpectGoing("a")
	l.ExpectReplacement(karpv1.CapacityTypeOnDemand, "small")
}

func TestPodThatNeedsSpotIsNotMovedToOnDemand(t *testing.T) {
	l := disruptiontest.New(t)
	l.Add(disruptiontest.Node{Name: "a", InstanceType: "large", Consolidatable: true, EditPod: func(pod *corev1.Pod) {
		pod.Spec.NodeSelector[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeSpot
	}})
	l.ExpectGoing()
}

// Saving a third of the NodePool's cost is below Balanced's bar for disrupting all of it.
func TestBalancedPolicyHoldsBackASmallSaving(t *testing.T) {
	for largePrice, going := range map[float64]int{1.5: 0, 4: 1} {
		l := disruptiontest.New(t)
		l.Provider.LargePrice = largePrice
		l.Add(disruptiontest.Node{Name: "balanced", InstanceType: "large", Consolidatable: true, EditPool: func(pool *karpv1.NodePool) {
			pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyBalanced
		}})
		l.ExpectCount(going)
	}
}

func TestAMoveThatFailedIsNotTriedAgainAtOnce(t *testing.T) {
	l := newShapeLoop(t, v1alpha1.ShapePreference{})
	l.addShaped(e4, 4, disruptiontest.Node{Name: "a", Consolidatable: true})
	l.ExpectGoing("a")
	l.cancel("a")
	l.ExpectGoing()
	l.Clock.Step(l.Deps.Timing.UnavailableTTL)
	l.ExpectGoing("a")
}

func TestAMoveWhoseSpotIsRefusedIsFollowedAtOnceByOneToOnDemand(t *testing.T) {
	l := newShapeLoop(t, v1alpha1.ShapePreference{})
	l.replenish(spot, e4)
	l.addShaped(e4, 4, disruptiontest.Node{Name: "a", Consolidatable: true})
	l.ExpectGoing("a")
	l.exhaust(spot, e4)
	l.cancel("a")
	l.ExpectGoing("a")
	l.expectOnlyReplacement(onDemand, e4, e5, standard3)
}
