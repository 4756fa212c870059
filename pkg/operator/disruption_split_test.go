package operator

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

var onSpot = map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot}

// newSpreadLoop spreads workloads, and sells a large type for more than three small ones.
func newSpreadLoop(t *testing.T) *disruptionLoop {
	l := newLoop(t)
	l.ctx, l.provider.largePrice = spread.ByDefault(l.ctx), 4
	return l
}

// addCrowded adds a large node with all three pods of a ReplicaSet.
func (l *disruptionLoop) addCrowded(n loopNode) {
	n.instanceType, n.consolidatable, n.empty = "large", true, true
	labels := map[string]string{"app": n.name}
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Namespace: "default"},
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: labels}},
	}
	l.create(set)
	for i := range 3 {
		n.editPod = func(pod *corev1.Pod) {
			pod.Name, pod.Labels = fmt.Sprint(n.name, i), labels
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
		}
		l.addPod(n)
	}
	l.add(n)
}

func TestNodeIsReplacedWithSeveralOnlyIfTheyCostLessTogether(t *testing.T) {
	for largePrice, want := range map[float64]int{4: 3, 3: 0} {
		l := newSpreadLoop(t)
		l.provider.largePrice = largePrice
		l.addCrowded(loopNode{name: "a"})
		l.run()
		groups := lo.FlatMap(l.replacements(), func(claim karpv1.NodeClaim, _ int) []string {
			r, _ := lo.Find(claim.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return r.Key == v1alpha1.LabelSpreadGroup })
			return r.Values
		})
		if len(lo.Uniq(groups)) != want || len(l.replacements()) != want || len(l.commands()) > 0 {
			t.Errorf("at a price of %v, want %d replacements and no command of core's; got groups %v and %d commands", largePrice, want, groups, len(l.commands()))
		}
	}
}

func TestReplacementWithSeveralKeepsToGroupsAndBudgets(t *testing.T) {
	t.Run("group", func(t *testing.T) {
		l := newSpreadLoop(t)
		l.group(1)
		l.addCrowded(loopNode{name: "a"})
		l.addCrowded(loopNode{name: "b"})
		l.expectCount(1)
	})
	for budget, want := range map[string]int{"0": 0, "1": 1} {
		t.Run("budget of "+budget, func(t *testing.T) {
			l := newSpreadLoop(t)
			l.addCrowded(loopNode{name: "a", editPool: func(pool *karpv1.NodePool) { pool.Spec.Disruption.Budgets[0].Nodes = budget }})
			l.expectCount(want)
			// Core has not been told that the first node is going, and would let a drifted one go beside it.
			l.add(loopNode{name: "b", nodePool: "a", drifted: "NodePoolDrifted"})
			l.expectCount(want)
		})
	}
}

func TestSpotNodeShrinksOnlyUnderCoresGate(t *testing.T) {
	l := newSpreadLoop(t)
	l.provider.spot = true
	l.add(loopNode{name: "a", instanceType: "large", consolidatable: true, labels: onSpot})
	l.expectGoing()
	options.FromContext(l.ctx).FeatureGates.SpotToSpotConsolidation = true
	l.deps.Cluster.MarkUnconsolidated()
	l.expectGoing("a")
	l.expectReplacement(karpv1.CapacityTypeSpot, "small")
}

func TestWayBackToSpotIsAnEvacuation(t *testing.T) {
	l := newLoop(t)
	l.provider.spot = true
	l.add(loopNode{name: "a", consolidatable: true})
	l.expectGoing("a")
	if len(l.commands()) > 0 {
		t.Error("core's command would evict all of the node's pods at once")
	}
}

func TestNodeFromBeforeSpreadingIsSplitOnlyOnceItsPodsChange(t *testing.T) {
	l := newSpreadLoop(t)
	l.addCrowded(loopNode{name: "a", annotations: map[string]string{v1alpha1.AnnotationSpreadSince: l.clock.Now().Format(time.RFC3339)}})
	l.expectGoing()

	claim := &karpv1.NodeClaim{}
	lo.Must0(l.kube.Get(l.ctx, client.ObjectKey{Name: "a"}, claim))
	claim.Status.LastPodEventTime = metav1.NewTime(l.clock.Now())
	lo.Must0(l.kube.Status().Update(l.ctx, claim))
	l.deps.Cluster.UpdateNodeClaim(claim)
	l.deps.Cluster.MarkUnconsolidated()
	l.expectGoing("a")
}

func TestConsolidationDoesNotPushANodePoolOverItsShare(t *testing.T) {
	for share, want := range map[int32][]string{100: {"on-demand"}, 90: nil} {
		l := newLoop(t)
		l.create(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}, Spec: v1alpha1.OCINodeClassSpec{Spot: v1alpha1.Spot{MaxPercent: &share}}})
		// The on-demand node's pod would fit on the spot node, which has eight of the nine vCPUs.
		l.add(loopNode{name: "spot", instanceType: "large", labels: onSpot}, loopNode{name: "on-demand", nodePool: "spot", consolidatable: true})
		if got := l.run(); !slices.Equal(got, want) {
			t.Errorf("with a share of %d%%, %v are going; want %v", share, got, want)
		}
	}
}

func TestWayBackWaitsForAWorkloadToRecoverAndNoLonger(t *testing.T) {
	for name, l := range map[string]*disruptionLoop{"to one node": newLoop(t), "to several": newSpreadLoop(t)} {
		l.provider.spot = true
		l.addCrowded(loopNode{name: "a"})
		becomeReady := func(names ...string) {
			for _, name := range names {
				pod := &corev1.Pod{}
				lo.Must0(l.kube.Get(l.ctx, client.ObjectKey{Namespace: "default", Name: name}, pod))
				pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
				lo.Must0(l.kube.Status().Update(l.ctx, pod))
			}
		}
		becomeReady("a0")
		if going := l.run(); len(going) > 0 {
			t.Errorf("%s: the move began with two of three replicas down", name)
		}
		becomeReady("a1", "a2")
		if going := l.run(); len(going) != 1 {
			t.Errorf("%s: the move did not begin once all replicas served", name)
		}
	}
}
