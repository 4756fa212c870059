package placement_test

import (
	"errors"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const allZonesOfSpot = "PHX-AD-1 spot, PHX-AD-2 spot, PHX-AD-3 spot"

func withShares(t *testing.T, shares string, nodePool ...testbed.Requirement) *testbed.Fixture {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Ready("spot: {" + shares + "}")
	f.Must(f.Kube.Create(t.Context(), testbed.NodePool(nodePool...)))
	return f
}

func spotOfTwenty(f *testbed.Fixture, requirements ...testbed.Requirement) int {
	claims := lo.Times(20, func(int) *karpv1.NodeClaim { return f.Claim("1", requirements...) })
	f.Must(errors.Join(f.CreateAll(claims)...))
	return lo.CountBy(f.Sim.State().Live(), func(i ocisim.Instance) bool { return i.CapacityType == ocisim.Spot })
}

func TestConcurrentLaunchesKeepToTheShareOfSpot(t *testing.T) {
	f := withShares(t, "maxPercent: 40")
	expect.Equal(t, "spot nodes", spotOfTwenty(f), 8)

	// A new batch of pods may still get its share.
	expect.Equal(t, "unavailable", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "")
}

func TestConcurrentLaunchesKeepToTheShareOfTheLastPool(t *testing.T) {
	f := withShares(t, "maxPoolPercent: 40")
	f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e5, AD: 2, CapacityType: ocisim.Spot}, ocisim.Unlimited))
	if n := spotOfTwenty(f); n < 6 || n > 8 {
		t.Errorf("the pool got %d of 20 nodes, want 6 to 8", n)
	}
}

func TestSharesDoNotBindANodePoolWithoutOnDemand(t *testing.T) {
	expect.Equal(t, "spot nodes", spotOfTwenty(withShares(t, "maxPercent: 0, maxPoolPercent: 10", testbed.Spot), testbed.Spot), 20)
}

func TestShareOfZeroLaunchesNoSpot(t *testing.T) {
	f := withShares(t, "maxPercent: 0")
	claim, instance := f.Launch("1")
	expect.Equal(t, "capacity type", instance.CapacityType, ocisim.OnDemand)
	expect.Equal(t, "counted as a fallback", claim.Annotations[v1alpha1.AnnotationFallbackFrom], "")
	expect.Equal(t, "unavailable", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), allZonesOfSpot)
}

func TestClaimRefusedForTheShareHidesSpotUntilTheFleetChanges(t *testing.T) {
	f := withShares(t, "maxPercent: 50")
	f.Launch("1", testbed.Spot)
	err := f.Create(t.Context(), f.Claim("1", testbed.Spot))
	expect.NoCapacity(t, err)
	expect.Says(t, err.Error(), "spot.maxPercent")
	expect.Equal(t, "unavailable", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), allZonesOfSpot)
	f.Launch("1")
	expect.Equal(t, "unavailable", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "")
}

func TestLargeNodesGetTheCheapestPoolsAlthoughSmallOnesCameFirst(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	var zones []int
	for _, cpu := range []string{"1", "1", "1", "15", "15", "15"} {
		_, instance := f.Launch(cpu)
		expect.Equal(t, "shape", instance.Shape, e4)
		zones = append(zones, instance.AD)
	}
	expect.Equal(t, "zones of the large nodes", len(lo.Uniq(zones[3:])), 3)
}

func TestReplacementMayTakeThePoolOfTheNodeThatItReplaces(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Launch("1", testbed.Shape(e4))
	f.Launch("1", testbed.Shape(e4))
	old, was := f.Launch("7", testbed.Shape(e4))
	old.Annotations[v1alpha1.AnnotationEvacuation] = "{}"
	f.Must(f.Kube.Update(t.Context(), old))
	_, replacement := f.Launch("1", testbed.Shape(e4))
	expect.Equal(t, "zone", replacement.AD, was.AD)
}

func TestNodeGetsTheSpreadGroupThatItsClaimNames(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	for _, group := range []string{"a", "b", "c"} {
		claim, _ := f.Launch("1", testbed.In(v1alpha1.LabelSpreadGroup, group))
		expect.Equal(t, "group", claim.Labels[v1alpha1.LabelSpreadGroup], group)
	}
}
