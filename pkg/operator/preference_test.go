package operator

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	onDemand = karpv1.CapacityTypeOnDemand
	spot     = karpv1.CapacityTypeSpot
)

var e5ThenE4 = v1alpha1.ShapePreference{Order: []string{e5, e4}}

func TestConsolidationTakesACheaperShapeOnlyWithoutAnOrder(t *testing.T) {
	l := newShapeLoop(t, v1alpha1.ShapePreference{})
	l.addShaped(e5, 1, loopNode{name: "a", consolidatable: true})
	l.expectGoing("a")
	l.expectOnlyReplacement(onDemand, e4)

	l = newShapeLoop(t, e5ThenE4)
	l.addShaped(e5, 1, loopNode{name: "a", consolidatable: true})
	l.clock.duringSleep = func() { t.Error("core planned a move, and spent 15 seconds on it") }
	l.expectGoing()
}

func TestOversizedNodeShrinksOnlyWithinItsPreferredShape(t *testing.T) {
	for _, capacityType := range []string{onDemand, spot} {
		t.Run(capacityType, func(t *testing.T) {
			l := newShapeLoop(t, e5ThenE4)
			l.addShaped(e5, 4, loopNode{name: "a", consolidatable: true, labels: map[string]string{karpv1.CapacityTypeLabelKey: capacityType}})
			l.replenish(capacityType, e4)
			l.exhaust(capacityType, e5)
			l.expectGoing()
			l.replenish(capacityType, e5)
			l.expectGoing("a")
			l.expectOnlyReplacement(capacityType, e5)
		})
	}
}

func TestNodesOfALaterShapeAreStillConsolidatedBesideABetterOne(t *testing.T) {
	beside := func(t *testing.T) shapeLoop {
		l := newShapeLoop(t, e5ThenE4)
		l.addShaped(e5, 1, loopNode{name: "best", consolidatable: true, editPool: func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{onDemand}}}
		}})
		l.exhaust(onDemand, e5)
		return l
	}
	t.Run("shrunk", func(t *testing.T) {
		l := beside(t)
		l.addShaped(e4, 4, loopNode{name: "a", nodePool: "best", consolidatable: true})
		l.expectGoing("a")
		l.expectOnlyReplacement(onDemand, e4)
	})
	t.Run("merged", func(t *testing.T) {
		l := beside(t)
		for _, name := range []string{"a", "b", "c"} {
			l.addShaped(e4, 1, loopNode{name: name, nodePool: "best", consolidatable: true})
		}
		l.expectGoing("a", "b", "c")
		l.expectOnlyReplacement(onDemand, e4)
	})
}

func TestMergerKeepsTheBestShapeOfItsNodes(t *testing.T) {
	l := newShapeLoop(t, e5ThenE4)
	l.addShaped(e5, 1, loopNode{name: "a", consolidatable: true})
	l.addShaped(e5, 1, loopNode{name: "b", nodePool: "a", consolidatable: true})
	l.addShaped(e4, 1, loopNode{name: "c", nodePool: "a", consolidatable: true})
	l.expectGoing("a", "b", "c")
	l.expectOnlyReplacement(onDemand, e5)
}

func TestSpotOfALaterShapeComesBeforeOnDemandAsInALaunch(t *testing.T) {
	l := newShapeLoop(t, e5ThenE4)
	l.addShaped(e5, 1, loopNode{name: "a", consolidatable: true})
	l.replenish(spot, e4)
	l.expectGoing("a")
	l.expectOnlyReplacement(spot, e4)
}

func TestNodePoolOfAnotherNodeClassIsNoWayRoundTheOrder(t *testing.T) {
	l := newShapeLoop(t, e5ThenE4)
	other := *l.cloud.Classes.Get("default")
	other.Name, other.Spec = "other", new(v1alpha1.OCINodeClassSpec).WithDefaults()
	l.cloud.Classes.Put(&other)
	l.create(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "other"}})
	l.addPool(loopNode{name: "other"}, &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "other"})
	l.addShaped(e5, 1, loopNode{name: "a", consolidatable: true, editPod: anyPool})
	l.exhaust(onDemand, e5)
	planned := false
	l.clock.duringSleep = func() { planned = true }
	l.expectGoing()
	if !planned {
		t.Error("core planned no move to the other NodePool, so this shows nothing")
	}
}
