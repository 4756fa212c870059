package consolidate_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

const (
	onDemand = karpv1.CapacityTypeOnDemand
	spot     = karpv1.CapacityTypeSpot
)

var e5ThenE4 = v1alpha1.ShapePreference{Order: []string{e5, e4}}

func TestConsolidationTakesACheaperShapeOnlyWithoutAnOrder(t *testing.T) {
	l := newShapeLoop(t, v1alpha1.ShapePreference{})
	l.addShaped(e5, 1, disruptiontest.Node{Name: "a", Consolidatable: true})
	l.ExpectGoing("a")
	l.expectOnlyReplacement(onDemand, e4)

	l = newShapeLoop(t, e5ThenE4)
	l.addShaped(e5, 1, disruptiontest.Node{Name: "a", Consolidatable: true})
	l.ExpectGoing()
}

func TestOversizedNodeShrinksOnlyWithinItsPreferredShape(t *testing.T) {
	for _, capacityType := range []string{onDemand, spot} {
		t.Run(capacityType, func(t *testing.T) {
			l := newShapeLoop(t, e5ThenE4)
			l.addShaped(e5, 4, disruptiontest.Node{Name: "a", Consolidatable: true, Labels: map[string]string{karpv1.CapacityTypeLabelKey: capacityType}})
			l.replenish(capacityType, e4)
			l.exhaust(capacityType, e5)
			l.ExpectGoing()
			l.replenish(capacityType, e5)
			l.ExpectGoing("a")
			l.expectOnlyReplacement(capacityType, e5)
		})
	}
}

func TestNodesOfALaterShapeAreStillConsolidatedBesideABetterOne(t *testing.T) {
	beside := func(t *testing.T) shapeLoop {
		l := newShapeLoop(t, e5ThenE4)
		l.addShaped(e5, 1, disruptiontest.Node{Name: "best", Consolidatable: true, EditPool: func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.Requirements = []karpv1.NodeSelectorRequirementWithMinValues{{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{onDemand}}}
		}})
		l.exhaust(onDemand, e5)
		return l
	}
	t.Run("shrunk", func(t *testing.T) {
		l := beside(t)
		l.addShaped(e4, 4, disruptiontest.Node{Name: "a", NodePool: "best", Consolidatable: true})
		l.ExpectGoing("a")
		l.expectOnlyReplacement(onDemand, e4)
	})
	t.Run("merged", func(t *testing.T) {
		l := beside(t)
		for _, name := range []string{"a", "b", "c"} {
			l.addShaped(e4, 1, disruptiontest.Node{Name: name, NodePool: "best", Consolidatable: true})
		}
		l.ExpectGoing("a", "b", "c")
		l.expectOnlyReplacement(onDemand, e4)
	})
}

func TestMergerKeepsTheBestShapeOfItsNodes(t *testing.T) {
	l := newShapeLoop(t, e5ThenE4)
	l.addShaped(e5, 1, disruptiontest.Node{Name: "a", Consolidatable: true})
	l.addShaped(e5, 1, disruptiontest.Node{Name: "b", NodePool: "a", Consolidatable: true})
	l.addShaped(e4, 1, disruptiontest.Node{Name: "c", NodePool: "a", Consolidatable: true})
	l.ExpectGoing("a", "b", "c")
	l.expectOnlyReplacement(onDemand, e5)
}

func TestSpotOfALaterShapeComesBeforeOnDemandAsInALaunch(t *testing.T) {
	l := newShapeLoop(t, e5ThenE4)
	l.addShaped(e5, 1, disruptiontest.Node{Name: "a", Consolidatable: true})
	l.replenish(spot, e4)
	l.ExpectGoing("a")
	l.expectOnlyReplacement(spot, e4)
}

func TestNodePoolOfAnotherNodeClassIsNoWayRoundTheOrder(t *testing.T) {
	l := newShapeLoop(t, e5ThenE4)
	other := *l.cloud.Classes.Get("default")
	other.Name, other.Spec = "other", new(v1alpha1.OCINodeClassSpec).WithDefaults()
	l.cloud.Classes.Put(&other)
	l.Create(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "other"}})
	l.AddPool(disruptiontest.Node{Name: "other"}, &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "other"})
	l.addShaped(e5, 1, disruptiontest.Node{Name: "a", Consolidatable: true, EditPod: disruptiontest.AnyPool})
	l.exhaust(onDemand, e5)
	l.ExpectGoing()
}
