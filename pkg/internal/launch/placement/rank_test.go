package placement_test

import (
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e5 = "VM.Standard.E5.Flex"
	e6 = "VM.Standard.E6.Flex"
)

func threeShapes(t *testing.T, fields ...string) *testbed.Fixture {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5, e6)})
	f.Ready(append(fields, "flex: {ocpus: [1], memoryPerVCPU: [2]}")...)
	return f
}

// launchTogether launches that many more claims at once, and counts the whole fleet by pool.
func launchTogether(t *testing.T, f *testbed.Fixture, n int, required ...testbed.Requirement) map[ocisim.Pool]int {
	var wg sync.WaitGroup
	for _, claim := range lo.Times(n, func(int) *karpv1.NodeClaim { return f.Claim("1", required...) }) {
		wg.Go(func() {
			if err := f.Create(t.Context(), claim); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	return lo.CountValuesBy(f.Sim.State().Live(), func(i ocisim.Instance) ocisim.Pool {
		return ocisim.Pool{Shape: i.Shape, AD: i.AD, CapacityType: i.CapacityType}
	})
}

func TestConcurrentSpotLaunchesFillThePoolsEvenlyAlsoAfterARestart(t *testing.T) {
	f := threeShapes(t)
	launchTogether(t, f, 12)
	// A provider that forgot the fleet would put the next launches where it put the first.
	f.Restart()
	pools := launchTogether(t, f, 6)
	if len(pools) != 9 || slices.Max(lo.Values(pools)) != 2 {
		t.Errorf("want two nodes in each of nine pools, got %v", pools)
	}
}

func TestToleranceOfZeroStillSpreadsOverZones(t *testing.T) {
	pools := launchTogether(t, threeShapes(t, "spot: {priceTolerancePercent: 0}"), 6)
	in := func(ad int) ocisim.Pool { return ocisim.Pool{Shape: e4, AD: ad, CapacityType: ocisim.Spot} }
	if want := map[ocisim.Pool]int{in(1): 2, in(2): 2, in(3): 2}; !maps.Equal(pools, want) {
		t.Errorf("want %v, got %v", want, pools)
	}
}

func TestOnDemandFallsBackThroughZonesBeforeShapes(t *testing.T) {
	f, onDemand := threeShapes(t), in(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4, AD: 1}, 0))
	pools := launchTogether(t, f, 6, onDemand)
	if !lo.EveryBy(lo.Keys(pools), func(p ocisim.Pool) bool { return p.Shape == e4 && p.AD != 1 }) || len(f.Sim.State().Failed()) != 1 {
		t.Errorf("want the cheapest shape in its other zones after one refusal, got %v after %d", pools, len(f.Sim.State().Failed()))
	}

	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4}, 0))
	if _, instance := f.Launch("1", onDemand); instance.Shape == e4 || len(f.Sim.State().Failed()) != 3 {
		t.Errorf("want another shape after a refusal in each zone, got %s after %d", instance.Shape, len(f.Sim.State().Failed()))
	}
}
