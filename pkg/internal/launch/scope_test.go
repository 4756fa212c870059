package launch_test

import (
	"strings"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestAnUnknownRefusalLeavesTheOtherShapesAndZones(t *testing.T) {
	for name, c := range map[string]struct {
		denied []ocisim.Fault
		// onlyDenied is a claim that can use only what is denied.
		onlyDenied []testbed.Requirement
	}{
		"one shape":  {[]ocisim.Fault{{Shape: e4}}, []testbed.Requirement{shape(e4)}},
		"two shapes": {[]ocisim.Fault{{Shape: e4}, {Shape: e6}}, []testbed.Requirement{shape(e4, e6)}},
		"one zone":   {[]ocisim.Fault{{AD: 1}}, []testbed.Requirement{zone(1)}},
		"spot":       {[]ocisim.Fault{{CapacityType: ocisim.Spot}}, []testbed.Requirement{testbed.In(karpv1.CapacityTypeLabelKey, "spot")}},
	} {
		t.Run(name, func(t *testing.T) {
			f := ready(t)
			for _, fault := range c.denied {
				fault.Kind = ocisim.Denied
				f.Must(f.Sim.AddFault(fault))
			}
			err := f.Create(t.Context(), f.Claim("1", c.onlyDenied...))
			if !core.IsInsufficientCapacityError(err) || !strings.Contains(err.Error(), "manage instance-family") {
				t.Errorf("want the claim given up with OCI's reason, got %v", err)
			}
			if ready := f.Refresh().StatusConditions().Root(); !ready.IsTrue() {
				t.Fatalf("the NodeClass is not ready: %s", ready.Message)
			}
			f.Sim.ResetCounts()
			if err := f.Create(t.Context(), f.Claim("1", c.onlyDenied...)); err == nil || len(f.Sim.State().Launches) > 0 {
				t.Errorf("the same claim again got %v after %d calls", err, len(f.Sim.State().Launches))
			}
			f.Launch("1")
		})
	}
}

func TestAClaimFindsTheOneOfferingThatIsNotRefused(t *testing.T) {
	f := ready(t)
	for _, fault := range []ocisim.Fault{{Shape: e4}, {Shape: e5}, {Shape: e6}, {AD: 1}, {AD: 2}, {CapacityType: ocisim.Spot}} {
		fault.Kind = ocisim.Denied
		f.Must(f.Sim.AddFault(fault))
	}
	f.Launch("1")
	f.Ready("freeformTags: {edited: 'yes'}")
	if open := openPools(f, e4); open != 6 {
		t.Errorf("the edited NodeClass has %d pools of E4", open)
	}
}

func TestAShapeThatWorksKeepsItsNodeClassReady(t *testing.T) {
	f := ready(t)
	f.Launch("1", shape(intel))
	for _, denied := range []string{e4, e5, e6} {
		f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Shape: denied}))
	}
	if err := f.Create(t.Context(), f.Claim("1", shape(e4, e5, e6))); !core.IsInsufficientCapacityError(err) {
		t.Errorf("got %v", err)
	}
	f.Launch("1", shape(intel))
}

func TestRefusalsEverywhereAreBlamedOnTheNodeClassUntilItIsFixed(t *testing.T) {
	f := ready(t)
	f.Launch("1")
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.LaunchInstance}))
	for range 4 {
		err := f.Create(t.Context(), f.Claim("1"))
		if message := f.Refresh().StatusConditions().Root().Message; !core.IsNodeClassNotReadyError(err) || !strings.Contains(message, "manage instance-family") {
			t.Fatalf("got %v, and the NodeClass says %q", err, message)
		}
		f.Time.Skip(f.Timing.RecheckInterval * 11 / 10)
		if f.Refresh(); openPools(f, e4) != 6 {
			t.Fatalf("E4 has %d pools once the NodeClass is tried again", openPools(f, e4))
		}
	}
}

// neverJoins does what the liveness controller does when a claim's instance has not joined in time.
func neverJoins(f *testbed.Fixture, claim *karpv1.NodeClaim) {
	record, _ := placement.RecordOf(claim)
	f.Joins.Failed(f.Classes.Get("default"), record, "It did not join.")
}

func TestInstancesThatDoNotJoinWidenToTheNodeClassOnlyOnEvidence(t *testing.T) {
	f := ready(t)
	for i, step := range []struct {
		shape string
		zone  int
		// intel is how many pools are left to a shape that has not been tried.
		intel int
	}{{e4, 1, 6}, {e5, 1, 6}, {e6, 1, 6}, {e4, 2, 0}} {
		claim, _ := f.Launch("1", shape(step.shape), zone(step.zone))
		neverJoins(f, claim)
		if open := openPools(f, intel); open != step.intel {
			t.Fatalf("after %d failures, an untried shape has %d pools", i+1, open)
		}
	}
}

func TestTwoLateFailuresLeaveTheOtherShapesAndZones(t *testing.T) {
	f := ready(t, func(s *settings.Settings) { s.Timing.PollInterval = 0 })
	// An instance that ends before it joins, and whose work request cannot be read, has failed for no known cause.
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.GetWorkRequest}))
	for ad := 1; ad <= 2; ad++ {
		_, instance := f.Launch("1", shape(e4), zone(ad))
		f.Must(f.Sim.Kill(instance.ID))
		f.Eventually("the failure", func() bool {
			f.Must(f.Liveness.Poll(t.Context()))
			return len(f.Events("LaunchFailed")) == ad
		})
	}
	if openPools(f, e5) != 6 || openPools(f, e4) != 2 {
		t.Errorf("E4 has %d pools and E5 has %d", openPools(f, e4), openPools(f, e5))
	}
}

func TestTheSearchForAWorkingPoolOutlastsItsMarks(t *testing.T) {
	f := ready(t)
	for range 3 {
		claim, instance := f.Launch("1", onDemand)
		if instance.Shape != e4 {
			t.Fatalf("launched %s before every zone of E4 was tried", instance.Shape)
		}
		f.Time.Skip(f.Timing.JoinTimeout)
		neverJoins(f, claim)
		f.Must(f.Kube.Delete(t.Context(), claim))
	}
	if _, instance := f.Launch("1", onDemand); instance.Shape == e4 {
		t.Error("E4 was tried again, although it joined in no zone")
	}
}
