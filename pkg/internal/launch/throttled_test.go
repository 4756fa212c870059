package launch_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func defaultRate(s *settings.Settings) {
	s.OCI.QPS, s.OCI.Burst = settings.Defaults().OCI.QPS, settings.Defaults().OCI.Burst
}

// createAll calls Create for n claims at once, up to the given number of times for each, and returns the last errors.
func createAll(t *testing.T, f *testbed.Fixture, n, rounds int, requirements ...testbed.Requirement) []error {
	errs := make([]error, n)
	var wg sync.WaitGroup
	for i, claim := range lo.Times(n, func(int) *karpv1.NodeClaim { return f.Claim("1", requirements...) }) {
		wg.Go(func() {
			for range rounds {
				if errs[i] = f.Create(t.Context(), claim); errs[i] == nil || core.IsInsufficientCapacityError(errs[i]) {
					return
				}
			}
		})
	}
	wg.Wait()
	return lo.Compact(errs)
}

func TestClaimsMoveOnFromAThrottledShapeWithinOneCreate(t *testing.T) {
	f := ready(t, defaultRate)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Throttle, Shape: e4}))
	if errs := createAll(t, f, 40, 1, onDemand); len(errs) > 0 {
		t.Fatalf("%d claims did not launch: %v", len(errs), errs[0])
	}
	if cloud := f.Sim.State(); len(cloud.Live()) != 40 || cloud.Throttled > 30 {
		t.Errorf("got %d instances after %d answers of 429", len(cloud.Live()), cloud.Throttled)
	}
	if got := causes(f); !slices.Equal(got, []string{"Throttled"}) || openPools(f, e5) != 6 {
		t.Errorf("the causes are %v, and E5 has %d pools", got, openPools(f, e5))
	}
}

func TestAClaimWithOnlyAThrottledShapeIsGivenUpAndNotMadeAgain(t *testing.T) {
	f := ready(t, defaultRate)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Throttle, Shape: e4}))
	giveUp := func() {
		t.Helper()
		if err := f.Create(t.Context(), f.Claim("1", shape(e4))); !core.IsInsufficientCapacityError(err) || openPools(f, e4) > 0 {
			t.Fatalf("got %v, and E4 has %d pools", err, openPools(f, e4))
		}
	}
	giveUp()
	f.Time.Skip(2 * f.Timing.LaunchTimeout)
	f.Sim.ResetCounts()
	giveUp()
	if calls := f.Sim.State().Throttled; calls != 6 {
		t.Errorf("finding six pools still throttled took %d calls", calls)
	}

	f.Sim.ClearFaults()
	f.Time.Skip(f.Timing.UnavailableTTL)
	f.Launch("1", shape(e4))
}

func TestAThrottledZoneLeavesTheShapesOtherZones(t *testing.T) {
	f := ready(t, defaultRate)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Throttle, AD: 1}))
	if _, instance := f.Launch("1", onDemand); instance.Shape != e4 || openPools(f, e4) != 5 {
		t.Errorf("launched %s, and E4 has %d pools", instance.Shape, openPools(f, e4))
	}
}

func TestTransientThrottlingIsWaitedOutAndMakesNothingUnavailable(t *testing.T) {
	f := ready(t, func(s *settings.Settings) { s.Timing.LaunchTimeout = 10 * time.Minute })
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Throttle, Operation: ocisim.LaunchInstance, Count: 4}))
	if _, instance := f.Launch("1"); instance.Shape != e4 || instance.CapacityType != ocisim.Spot || len(causes(f)) > 0 {
		t.Errorf("launched %s %s, and unavailable for %v", instance.CapacityType, instance.Shape, causes(f))
	}
}

func TestAHundredClaimsInAThrottledTenancyAllGetSpotAtLittleCost(t *testing.T) {
	f := ready(t, defaultRate)
	f.Sim.SetThrottle(10, 2)
	errs := createAll(t, f, 100, 10, shape(e4, e5, e6))
	cloud := f.Sim.State()
	spot := lo.CountBy(cloud.Live(), func(i ocisim.Instance) bool { return i.CapacityType == ocisim.Spot })
	t.Logf("%d answers of 429", cloud.Throttled)
	if len(errs) > 0 || spot != 100 || cloud.Throttled > 30 {
		t.Errorf("%d spot instances after %d answers of 429, and the errors %v", spot, cloud.Throttled, errs)
	}
}

// The first call makes an instance and its reply is lost. The answers to the repeats say nothing about it.
func TestNoOtherOfferingIsTriedAfterALostReply(t *testing.T) {
	for _, kind := range []ocisim.FaultKind{ocisim.Throttle, ocisim.Denied} {
		t.Run(string(kind), func(t *testing.T) {
			f := ready(t)
			// Each round has time for one call.
			f.BeforeLaunch = func(placement.Record) { f.Time.Skip(f.Timing.LaunchTimeout) }
			f.Sim.SetBehaviours(ocisim.Behaviours{ListLag: time.Hour})
			f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.LostReply, Replays: true, Shape: e4}))
			claim := f.Claim("1", onDemand)
			if err := f.Create(t.Context(), claim); err == nil || core.IsInsufficientCapacityError(err) {
				t.Fatalf("the first round should keep the claim, got %v", err)
			}
			f.Must(f.Sim.AddFault(ocisim.Fault{Kind: kind, Shape: e4}))
			if err := f.Create(t.Context(), claim); !core.IsInsufficientCapacityError(err) || len(f.Sim.State().Instances) != 1 {
				t.Errorf("got %v and %d instances", err, len(f.Sim.State().Instances))
			}
		})
	}
}
