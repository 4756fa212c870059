package garbagecollection_test

import (
	"testing"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const inOtherCompartment = "compartmentID: " + ocisim.OtherCompartmentID

func TestAnOrphanInAFormerCompartmentIsFoundAfterARestart(t *testing.T) {
	f := newFleet(t, inOtherCompartment)
	claim, _ := f.Launch("1")
	f.Remove(claim)
	f.Ready()
	f.Restart()

	// A listing that fails says nothing about the compartment.
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.ListInstances}))
	for range 3 {
		if f.TryPoll() == nil {
			t.Fatal("the listing did not fail")
		}
		f.Refresh()
	}
	f.Sim.ClearFaults()
	for range 3 {
		f.Poll(1)
		f.Refresh()
	}
	f.WantTerminations(1)
	if left := f.Refresh().Status.CompartmentIDs; len(left) > 0 {
		t.Errorf("%v are still tracked", left)
	}
}

func TestANodeKeepsItsCompartmentListedWithoutAClaimOrAStatus(t *testing.T) {
	f := newFleet(t, inOtherCompartment)
	claim, node := f.AddNode()
	f.Remove(claim, node)
	class := f.Ready()
	class.Status.CompartmentIDs = nil
	f.Must(f.Kube.Status().Update(t.Context(), class))
	f.Restart()
	f.Poll(1)
	f.FinishDrain(node)
	f.Poll(1)
	f.WantTerminations(1)
}

func TestADeletedNodeClassStaysUntilItsCompartmentIsEmpty(t *testing.T) {
	f := newFleet(t, inOtherCompartment)
	claim, _ := f.Launch("1")
	f.Remove(claim, f.Refresh())
	f.Restart()
	controller, key := f.NewNodeClassController(), client.ObjectKey{Name: "default"}
	for round := 0; f.Kube.Get(t.Context(), key, &v1alpha1.OCINodeClass{}) == nil; round++ {
		if round == 10 {
			t.Fatal("the NodeClass is never released")
		}
		f.Poll(1)
		lo.Must(controller.Reconcile(t.Context(), reconcile.Request{NamespacedName: key}))
	}
	f.WantTerminations(1)
}

func TestAFormerCompartmentThatCannotBeReadDoesNotFailList(t *testing.T) {
	f := newFleet(t)
	f.AddNode()
	class := f.Refresh()
	class.Status.CompartmentIDs = []string{"ocid1.compartment.oc1..deleted"}
	f.Must(f.Kube.Status().Update(t.Context(), class))
	if f.TryPoll() == nil {
		t.Fatal("the listing did not fail")
	}
	if listed, err := f.Provider.List(t.Context()); len(listed) != 1 {
		t.Errorf("listed %d instances: %v", len(listed), err)
	}
}
