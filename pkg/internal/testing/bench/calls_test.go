package bench

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const burstSize = 100

// burst launches its claims at once, on three shapes.
func burst(t testing.TB, f *testbed.Fixture) ocisim.State {
	return launchAll(t, f, lo.Times(burstSize, func(int) *karpv1.NodeClaim { return f.Claim("1", threeShapes) }))
}

// launchAll launches the claims at once. Like core, it repeats a Create that may yet work.
func launchAll(t testing.TB, f *testbed.Fixture, claims []*karpv1.NodeClaim) ocisim.State {
	var wg sync.WaitGroup
	for _, claim := range claims {
		wg.Go(func() {
			err := f.Create(t.Context(), claim)
			for try := 0; err != nil && !core.IsInsufficientCapacityError(err) && try < 10; try++ {
				time.Sleep(time.Second)
				err = f.Create(t.Context(), claim)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	cloud := f.Sim.State()
	if len(cloud.Live()) != burstSize {
		t.Fatalf("%d claims made %d instances", burstSize, len(cloud.Live()))
	}
	return cloud
}

func callsPerNode(t testing.TB, spotOCPUs float64) float64 {
	f := ready(t, ocisim.Behaviours{})
	f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, spotOCPUs))
	return float64(burst(t, f).TotalCalls()) / burstSize
}

func TestABurstCostsLittleMoreThanOneCallForEachNode(t *testing.T) {
	for name, spotOCPUs := range map[string]float64{"with spot": ocisim.Unlimited, "without spot": 0} {
		if calls := callsPerNode(t, spotOCPUs); calls > 1.2 {
			t.Errorf("%s: %.2f calls for each node, want at most 1.2", name, calls)
		}
	}
}

func BenchmarkCallsPerNode(b *testing.B) {
	var with, without float64
	for b.Loop() {
		with, without = max(with, callsPerNode(b, ocisim.Unlimited)), max(without, callsPerNode(b, 0))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(with, "calls/node")
	b.ReportMetric(without, "calls/node-without-spot")
}

// defaultRate undoes the fixture's own limit, which is too high to bind.
func defaultRate(s *settings.Settings) {
	defaults := settings.Defaults().OCI
	s.OCI.QPS, s.OCI.Burst = defaults.QPS, defaults.Burst
}

// BenchmarkFirstToLastLaunch goes by the clock, since waiting for the rate limit takes no processor time.
func BenchmarkFirstToLastLaunch(b *testing.B) {
	span := func(edits ...func(*settings.Settings)) func() time.Duration {
		return func() time.Duration {
			launches := burst(b, ready(b, ocisim.Behaviours{}, edits...)).Launches
			return launches[len(launches)-1].Time.Sub(launches[0].Time)
		}
	}
	compare(b, "default", "unlimited", span(defaultRate), span())
}

func BenchmarkBurstIntoAThrottledCloud(b *testing.B) {
	throttled := 0
	for b.Loop() {
		f := ready(b, ocisim.Behaviours{}, defaultRate)
		f.Sim.SetThrottle(10, 2)
		throttled = max(throttled, burst(b, f).Throttled)
	}
	b.ReportMetric(float64(throttled), "429s")
}

// fleet is a cloud that holds some of the cluster's instances, and what the last List of them cost. The simulator
// runs in this process, so its time and memory count too.
type fleet struct {
	*testbed.Fixture
	size, calls int
	bytes       uint64
}

func newFleet(b *testing.B, size int) *fleet {
	f := &fleet{Fixture: ready(b, ocisim.Behaviours{PageSize: 100, ListLag: ocisim.None}), size: size}
	_, model := f.Launch("1")
	f.Sim.InjectMany(size-1, func(i int) ocisim.Instance {
		tags := lo.Assign(model.FreeformTags, map[string]string{v1alpha1.TagNodeClaim: fmt.Sprint("uid-", i)})
		return ocisim.Instance{Shape: model.Shape, FreeformTags: tags, Metadata: model.Metadata, Created: model.Created}
	})
	return f
}

const largeFleet = 5000

// list repeats a small fleet's List until it has done as much work as the large one's. A single call would end before
// the garbage collector ran, and so escape that cost.
func (f *fleet) list(b *testing.B) time.Duration {
	repeats := largeFleet / f.size
	f.Sim.ResetCounts()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	took := timed(func() {
		for range repeats {
			if listed, err := f.Provider.List(b.Context()); len(listed) != f.size {
				b.Fatalf("listed %d of %d instances: %v", len(listed), f.size, err)
			}
		}
	})
	runtime.ReadMemStats(&after)
	calls := f.Sim.State().Calls
	f.bytes, f.calls = (after.TotalAlloc-before.TotalAlloc)/uint64(repeats), (calls[ocisim.ListInstances]+calls[ocisim.GetInstance])/repeats
	return took / time.Duration(repeats)
}

func BenchmarkList(b *testing.B) {
	small, large := newFleet(b, 500), newFleet(b, largeFleet)
	compare(b, "5000", "500", func() time.Duration { return large.list(b) }, func() time.Duration { return small.list(b) })
	b.ReportMetric(float64(large.bytes)/float64(small.bytes), "bytes-5000/500")
	b.ReportMetric(float64(small.calls), "calls-500")
	b.ReportMetric(float64(large.calls), "calls-5000")
}
