package cloudprovider_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	spotEverywhere = "PHX-AD-1 spot, PHX-AD-2 spot, PHX-AD-3 spot"
	allOfZone1     = "PHX-AD-1 on-demand, PHX-AD-1 spot"
	everywhere     = allOfZone1 + ", PHX-AD-2 on-demand, PHX-AD-2 spot, PHX-AD-3 on-demand, PHX-AD-3 spot"
)

var zone1 = in(corev1.LabelTopologyZone, "PHX-AD-1")

func TestOnlyTheOfferingThatFailedIsMarked(t *testing.T) {
	for _, console := range []bool{false, true} {
		t.Run(fmt.Sprint("console wording ", console), func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ConsoleCapacityWording: console}})
			before := f.Types()
			f.Must(f.Sim.SetCapacity(allSpot, 0))
			f.Launch("1", testbed.Shape(e4), zone1)
			after := f.Types()
			expect.Equal(t, "E4", testbed.UnavailableIn(after[e4+"-1-4"]), "PHX-AD-1 spot")
			expect.Equal(t, "E5", testbed.UnavailableIn(after[e5+"-1-4"]), "")
			expect.Equal(t, "the type that was handed out before", testbed.UnavailableIn(before[e4+"-1-4"]), "")
			expect.Equal(t, "an untouched type is the same object", after[e5+"-1-4"], before[e5+"-1-4"])
		})
	}
}

func TestTheChosenOfferingDecidesLabelsRequestAndPrice(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	either := in(karpv1.CapacityTypeLabelKey, "spot", "on-demand")
	claim, instance := f.Launch("3", either, testbed.Shape(e4))
	expect.Equal(t, "request", fmt.Sprint(instance.CapacityType, instance.OCPUs, instance.MemoryGB), "spot2 8")
	expect.Equal(t, "label", claim.Labels[karpv1.CapacityTypeLabelKey], "spot")
	expect.Equal(t, "price", claim.Annotations[v1alpha1.AnnotationHourlyPrice], "0.031")

	f.Must(f.Sim.SetCapacity(allSpot, 0))
	f.Launch("3", either, testbed.Shape(e4))
	f.Sim.ResetCounts()
	claim, instance = f.Launch("3", either, testbed.Shape(e4))
	expect.Equal(t, "calls once spot is known to be out", len(f.Sim.State().Launches), 1)
	expect.Equal(t, "request", instance.CapacityType, ocisim.OnDemand)
	expect.Equal(t, "label", claim.Labels[karpv1.CapacityTypeLabelKey], "on-demand")
	expect.Equal(t, "price", claim.Annotations[v1alpha1.AnnotationHourlyPrice], "0.062")
	expect.Says(t, lo.LastOrEmpty(f.Events("FellBack")), "Launched on-demand "+e4+"-2-8", "Passed over spot "+e4, "OutOfCapacity")
}

func TestAfterICEEveryFailedOfferingIsUnavailable(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Must(f.Sim.SetCapacity(ocisim.Pool{}, 0))
	err := f.Create(t.Context(), f.Claim("1"))
	expect.NoCapacity(t, err)
	expect.Says(t, err.Error(), "Tried spot", "and 15 more", "Out of host capacity")
	for name, instanceType := range f.Types() {
		expect.Equal(t, name, len(instanceType.Offerings.Available()), 0)
	}
	expect.NoCapacity(t, f.Create(t.Context(), f.Claim("1")))
	expect.Equal(t, "calls for 18 pools", len(f.Sim.State().Launches), 18)
}

func TestAFailureBlocksOnlySizesAtLeastAsLarge(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Must(f.Sim.SetCapacity(allSpot, 3))
	f.Launch("1", zone1, in(corev1.LabelInstanceTypeStable, e4+"-4-32"))
	for size, want := range map[string]string{"-4-32": "PHX-AD-1 spot", "-64-256": "PHX-AD-1 spot", "-2-64": "", "-4-16": "", "-6-24": ""} {
		expect.Equal(t, size, testbed.UnavailableIn(f.Types()[e4+size]), want)
	}
	_, instance := f.Launch("3", zone1, testbed.Shape(e4))
	expect.Equal(t, "a smaller size", instance.CapacityType, ocisim.Spot)
}

func TestConcurrentClaimsProbeEachEmptyPoolOnce(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Must(f.Sim.SetCapacity(allSpot, 0))
	// Real calls are slow enough for a burst to queue behind the first.
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Slow, CapacityType: ocisim.Spot, Delay: 500 * time.Millisecond}))
	f.Must(errors.Join(f.CreateAll(lo.Times(40, func(int) *karpv1.NodeClaim { return f.Claim("1") }))...))
	expect.Equal(t, "instances", len(f.Sim.State().Live()), 40)
	expect.Equal(t, "failed calls", len(f.Sim.State().Failed()), 9)
}

func TestSpotThatSavesNothingComesAfterOnDemand(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, "VM.GPU3.1")})
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4, CapacityType: ocisim.Spot}, 0))
	_, instance := f.Launch("1")
	expect.Equal(t, "launched", instance.Shape+" "+string(instance.CapacityType), e4+" on-demand")
}

func TestEachRefusalIsMarkedInItsOwnScope(t *testing.T) {
	const bareMetal, a1 = "BM.Standard.E4.128", "VM.Standard.A1.Flex"
	for name, c := range map[string]struct {
		fault ocisim.Fault
		cause string
		least time.Duration
		// want has, for some types, where they must then be unavailable.
		want map[string]string
	}{
		"limit in one zone": {ocisim.Fault{Kind: ocisim.Limit, Shape: e4}, "ServiceLimit", 9 * time.Minute,
			map[string]string{e4 + "-2-8": allOfZone1, bareMetal: "PHX-AD-1 on-demand", e4 + "-1-4": "", e5 + "-2-8": ""}},
		"regional limit": {ocisim.Fault{Kind: ocisim.Limit, Shape: a1, Regional: true}, "ServiceLimit", 9 * time.Minute,
			map[string]string{a1 + "-4-8": everywhere, e4 + "-4-16": ""}},
		"limit of zero": {ocisim.Fault{Kind: ocisim.ZeroLimit, Shape: e4}, "ServiceLimit", 9 * time.Minute,
			map[string]string{e4 + "-1-4": allOfZone1, e5 + "-2-8": ""}},
		"daily limit": {ocisim.Fault{Kind: ocisim.DailyLimit, Shape: e4}, "ServiceLimit", 9 * time.Minute,
			map[string]string{e5 + "-1-4": everywhere}},
		"quota": {ocisim.Fault{Kind: ocisim.Quota, Shape: e4}, "Quota", 9 * time.Minute,
			map[string]string{e4 + "-2-8": allOfZone1, e5 + "-2-8": ""}},
		"not preemptible": {ocisim.Fault{Kind: ocisim.NotPreemptible, Shape: e4}, "PreemptibleRefused", 5 * time.Hour,
			map[string]string{e4 + "-1-4": spotEverywhere, e5 + "-2-8": ""}},
		"shape not found": {ocisim.Fault{Kind: ocisim.ShapeNotFound, Shape: e4}, "ShapeRefused", 5 * time.Hour,
			map[string]string{e4 + "-1-4": allOfZone1, e5 + "-2-8": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5, a1, bareMetal)})
			f.Must(f.Sim.AddFault(c.fault))
			err := f.Create(t.Context(), f.Claim("3", testbed.Spot, zone1, testbed.Shape(c.fault.Shape)))
			expect.NoCapacity(t, err)
			expect.Says(t, err.Error(), c.cause)
			expect.Equal(t, "calls", len(f.Sim.State().Launches), 1)
			f.Time.Skip(c.least)
			for name, want := range c.want {
				expect.Equal(t, name, testbed.UnavailableIn(f.Types()[name]), want)
			}
			class := f.Refresh()
			expect.Equal(t, "ready", class.StatusConditions().Root().IsTrue(), true)
			expect.Equal(t, "cause in the status", class.Status.UnavailableOfferings[0].Cause, c.cause)
		})
	}
}

func TestAQuotaBindsOnlyItsCompartment(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Quota, Count: 1}))
	expect.NoCapacity(t, f.Create(t.Context(), f.Claim("1", zone1, testbed.Shape(e4))))
	f.Ready("compartmentID: " + ocisim.OtherCompartmentID)
	_, instance := f.Launch("1", zone1, testbed.Shape(e4))
	expect.Equal(t, "compartment", instance.CompartmentID, ocisim.OtherCompartmentID)
}

func TestAShapeIsOfferedOnlyInTheZonesThatListIt(t *testing.T) {
	shapes := ocisim.DefaultShapes(e4)
	shapes[0].ADs = []int{2}
	f := testbed.Parallel(t, ocisim.Options{Shapes: shapes})
	zones := lo.Uniq(lo.Map(f.Types()[e4+"-1-4"].Offerings, func(o *core.Offering, _ int) string { return o.Zone() }))
	expect.Equal(t, "zones", fmt.Sprint(zones), "[PHX-AD-2]")
}

func TestSlowSpotFailuresLeaveTimeForOnDemand(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{}, func(s *settings.Settings) { s.Timing.LaunchTimeout = 6 * time.Second })
	f.Must(f.Sim.SetCapacity(allSpot, 0))
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Slow, CapacityType: ocisim.Spot, Delay: 800 * time.Millisecond}))
	_, instance := f.Launch("1")
	expect.Equal(t, "capacity type", instance.CapacityType, ocisim.OnDemand)
	if failed := len(f.Sim.State().Failed()); failed >= 9 {
		t.Errorf("all %d spot pools were tried, so the time limit was not what ended spot", failed)
	}
}

func TestNinetyDeadOfferingsAreExhaustedAlthoughTheFirstComeBack(t *testing.T) {
	// Thirty shapes of one price, in three zones, are dead. Only the dearer E5 has room.
	shapes := ocisim.DefaultShapes(e5)
	for i := range 30 {
		dead := ocisim.DefaultShapes("VM.Standard2.1")[0]
		dead.MemoryGB = 8
		dead.Name = fmt.Sprint("VM.Standard.E2.", 100+i)
		shapes = append(shapes, dead)
	}
	f := testbed.Parallel(t, ocisim.Options{Shapes: shapes})
	f.Must(f.Sim.SetCapacity(ocisim.Pool{}, 0))
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e5}, ocisim.Unlimited))
	// Each failure takes 10 s, so a pass over all takes five times as long as a first mark lasts.
	var tries []time.Time
	f.BeforeLaunch = func(launch placement.Record) {
		if launch.Shape == "VM.Standard.E2.129" && launch.Zone == "PHX-AD-1" {
			tries = append(tries, f.Time.Now())
		}
		f.Time.Skip(10 * time.Second)
	}

	rounds := 1
	for ; f.Create(t.Context(), f.Claim("1", testbed.OnDemand)) != nil; rounds++ {
		if rounds > 200 {
			t.Fatal("the claim never landed")
		}
	}
	t.Logf("landed in round %d, after %d failed calls", rounds, len(f.Sim.State().Failed()))
	if len(tries) < 3 {
		t.Fatalf("the first offering was tried %d times, so no mark expired", len(tries))
	}
	for i := 2; i < min(len(tries), 4); i++ {
		if before, gap := tries[i-1].Sub(tries[i-2]), tries[i].Sub(tries[i-1]); gap < before*5/4 {
			t.Errorf("a gap of %v came after one of %v", gap, before)
		}
	}
}

func TestFaultDomainRequirementsHoldWithEveryOperator(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{FirstFaultDomain: true}})
	require := func(operator corev1.NodeSelectorOperator, values ...string) testbed.Requirement {
		return testbed.Requirement{Key: v1alpha1.LabelFaultDomain, Operator: operator, Values: values}
	}
	for want, requirement := range map[int]testbed.Requirement{
		1: require(corev1.NodeSelectorOpExists),
		2: require(corev1.NodeSelectorOpIn, "FAULT-DOMAIN-2"),
		3: require(corev1.NodeSelectorOpNotIn, "FAULT-DOMAIN-1", "FAULT-DOMAIN-2"),
	} {
		claim, instance := f.Launch("1", requirement)
		expect.Equal(t, string(requirement.Operator), instance.FaultDomain, want)
		expect.Equal(t, "label", claim.Labels[v1alpha1.LabelFaultDomain], ocisim.FaultDomainName(want))
	}
	for _, impossible := range []testbed.Requirement{require(corev1.NodeSelectorOpDoesNotExist), require(corev1.NodeSelectorOpGt, "1"), require(corev1.NodeSelectorOpLt, "9")} {
		expect.NoCapacity(t, f.Create(t.Context(), f.Claim("1", impossible)))
	}

	f.Must(f.Sim.SetCapacity(ocisim.Pool{FaultDomain: 2}, 0))
	_, instance := f.Launch("1", zone1, testbed.OnDemand, testbed.Shape(e4), require(corev1.NodeSelectorOpNotIn, "FAULT-DOMAIN-1"))
	expect.Equal(t, "after the second failed", instance.FaultDomain, 3)
	expect.Equal(t, "offerings unavailable", lo.CountBy(f.Types()[e4+"-1-4"].Offerings, func(o *core.Offering) bool { return !o.Available }), 1)
}
