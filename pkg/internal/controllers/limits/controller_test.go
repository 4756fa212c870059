package limits_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/limits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const (
	e4, e5  = "VM.Standard.E4.Flex", "VM.Standard.E5.Flex"
	e4Cores = "standard-e4-core-count"
)

var onDemand = testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)

// tenancy has a NodePool that allows all of its shapes, which are E4 and the dearer E5 unless it is told otherwise.
type tenancy struct {
	*testbed.Fixture
	t          *testing.T
	controller *limits.Controller
}

func newTenancy(t *testing.T, shapes ...ocisim.Shape) tenancy {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: lo.CoalesceSliceOrEmpty(shapes, ocisim.DefaultShapes(e4, e5))}, func(s *settings.Settings) {
		s.Timing.RefreshInterval = settings.Defaults().Timing.RefreshInterval
	})
	f.Ready()
	f.Store(testbed.NodePool())
	return tenancy{f, t, f.NewLimitsController()}
}

// refresh lets time pass, and returns how many calls the controller then makes.
func (f tenancy) refresh(after time.Duration) int {
	f.Time.Skip(after)
	before := f.Sim.State().Calls[ocisim.GetResourceAvailability]
	f.Must(f.controller.Refresh(f.t.Context()))
	return f.Sim.State().Calls[ocisim.GetResourceAvailability] - before
}

func (f tenancy) expectLaunch(cpu, shape string) {
	f.t.Helper()
	if _, instance := f.Launch(cpu, onDemand); instance.Shape != shape || len(f.Sim.State().Failed()) > 0 {
		f.t.Errorf("launched %s after %d refusals, want %s after none", instance.Shape, len(f.Sim.State().Failed()), shape)
	}
}

func TestLaunchesAvoidALimitThatIsUsedUpAndSayWhy(t *testing.T) {
	f := newTenancy(t)
	f.Must(f.Sim.SetLimit(e4Cores, 0, 1))
	f.refresh(0)
	f.expectLaunch("3", e5)
	if events := strings.Join(f.Events("FellBack"), "\n"); !strings.Contains(events, "ServiceLimit ("+e4Cores+" in PHX-AD-1 has 1 left") {
		t.Errorf("the events are %q", events)
	}
	// A smaller node still fits in each zone, and then the limit is used up although it has not been read again.
	for range 3 {
		f.expectLaunch("1", e4)
	}
	f.expectLaunch("1", e5)

	f.Must(f.Sim.SetLimit(e4Cores, 0, 100))
	f.refresh(f.Timing.RecheckInterval)
	f.expectLaunch("1", e4)
}

func TestARegionalLimitAndAQuotaAreAvoidedToo(t *testing.T) {
	const a1 = "VM.Standard.A1.Flex"
	f := newTenancy(t, ocisim.DefaultShapes(a1, e4, e5)...)
	f.Must(f.Sim.SetLimit("standard-a1-core-regional-count", 0, 0))
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Quota, Shape: e4}))
	f.refresh(0)
	f.expectLaunch("1", e5)
}

func TestAReadingThatIsOutOfDateBlocksNoLaunch(t *testing.T) {
	f := newTenancy(t, ocisim.DefaultShapes(e4)...)
	f.Must(f.Sim.SetLimit(e4Cores, 0, 0))
	f.refresh(0)
	f.Must(f.Sim.SetLimit(e4Cores, 0, 100))
	if len(f.Types()[e4+"-1-4"].Offerings.Available()) == 0 {
		t.Error("core was offered nothing")
	}
	f.expectLaunch("1", e4)
}

func TestWithoutThePermissionLaunchesWorkAsBeforeAndReadsAreRare(t *testing.T) {
	f := newTenancy(t)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.GetResourceAvailability}))
	f.refresh(0)
	f.expectLaunch("1", e4)
	if calls := f.refresh(30 * time.Minute); calls > 0 {
		t.Errorf("%d calls were repeated within half an hour", calls)
	}
	f.Sim.ClearFaults()
	if calls := f.refresh(30 * time.Minute); calls != 12 {
		t.Errorf("after an hour %d limits were read, want two for each shape and zone", calls)
	}
}

func TestAnOutageEndsTheRoundAndDropsTheReadings(t *testing.T) {
	f := newTenancy(t)
	f.Must(f.Sim.SetLimit(e4Cores, 0, 0))
	f.refresh(0)
	f.Must(f.Sim.SetLimit(e4Cores, 0, 100))
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Outage, Operation: ocisim.GetResourceAvailability}))
	f.Time.Skip(f.Timing.RefreshInterval)
	f.Sim.ResetCounts()
	if err := f.controller.Refresh(t.Context()); err == nil || f.Sim.State().TotalCalls() > 4 || f.refresh(0) > 0 {
		t.Errorf("got %v after %d calls", err, f.Sim.State().TotalCalls())
	}
	f.expectLaunch("1", e4)
}

func TestOnlyLimitsThatAreNearlyUsedAreReadEveryMinute(t *testing.T) {
	f := newTenancy(t)
	f.Must(f.Sim.SetLimit(e4Cores, 1, 5))
	f.Launch("7", onDemand, testbed.In(v1alpha1.LabelInstanceShape, e4), testbed.In("topology.kubernetes.io/zone", ocisim.Zone(1)))
	if got := fmt.Sprint(f.refresh(0), f.refresh(time.Second), f.refresh(time.Minute), f.refresh(5*time.Minute)); got != "12 0 1 12" {
		t.Errorf("the calls of four rounds are %s", got)
	}

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(limits.Gauges{ServiceLimits: f.ServiceLimits})
	highest := map[string]float64{}
	for _, family := range lo.Must(registry.Gather()) {
		for _, metric := range family.GetMetric() {
			highest[family.GetName()] = max(highest[family.GetName()], metric.GetGauge().GetValue())
		}
	}
	if ratio := highest["karpenter_oci_service_limit_used_ratio"]; ratio != 0.8 {
		t.Errorf("the highest ratio is %v, want 4 OCPUs of 5", ratio)
	}
}

func TestANodePoolThatAllowsEverythingCostsFewCalls(t *testing.T) {
	if calls := newTenancy(t, ocisim.DefaultShapes()...).refresh(0); calls == 0 || calls > 8*8 {
		t.Errorf("%d calls", calls)
	}
}

func TestConsolidationIsNotOfferedWhatALimitWouldRefuse(t *testing.T) {
	f := newTenancy(t)
	f.Must(f.Sim.SetLimit(e4Cores, 0, 2))
	f.refresh(0)
	offered := lo.Must(f.Provider.GetInstanceTypes(placement.ForVoluntaryMove(t.Context(), nil), testbed.NodePool()))
	for name, want := range map[string]int{e4 + "-2-8": 6, e4 + "-3-12": 0, e5 + "-3-12": 6} {
		found, _ := lo.Find(offered, func(t *cloudprovider.InstanceType) bool { return t.Name == name })
		if got := len(found.Offerings.Available()); got != want {
			t.Errorf("%s has %d available offerings, want %d", name, got, want)
		}
	}
}
