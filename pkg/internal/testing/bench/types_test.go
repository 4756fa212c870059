package bench

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	kwokoptions "sigs.k8s.io/karpenter/kwok/options"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	corescheduling "sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

var (
	eitherCapacity = testbed.In(karpv1.CapacityTypeLabelKey, "spot", "on-demand")
	threeShapes    = testbed.In(v1alpha1.LabelInstanceShape, "VM.Standard.E4.Flex", "VM.Standard.E5.Flex", "VM.Standard.E6.Flex")
	anyNode        = testbed.NodePool(eitherCapacity)
	// smallestSpot covers every size of one pool.
	smallestSpot = unavailable.Request{Key: unavailable.NewKey("VM.Standard.E5.Flex", ocisim.Zone(1), "spot"), Size: unavailable.Size{OCPUs: 1, MemoryGB: 1}}
	shortage     = unavailable.Reason{Cause: unavailable.OutOfCapacity}
)

func instanceTypes(t testing.TB, f *testbed.Fixture) []*core.InstanceType {
	all, err := f.Provider.GetInstanceTypes(t.Context(), anyNode)
	f.Must(err)
	return all
}

func TestWarmGetInstanceTypesBarelyAllocatesAndNeverCallsOCI(t *testing.T) {
	f := ready(t, ocisim.Behaviours{})
	f.Unavailable.Mark(unavailable.Scope(smallestSpot), shortage)
	allocations := testing.AllocsPerRun(200, func() { instanceTypes(t, f) })
	if calls := f.Sim.State().TotalCalls(); allocations > 5 || calls > 0 {
		t.Errorf("%v allocations and %d calls, want at most 5 and none", allocations, calls)
	}
}

func TestAnUnavailableOfferingRebuildsOnlyTheTypesOfItsShape(t *testing.T) {
	f := ready(t, ocisim.Behaviours{})
	before := f.Types()
	f.Unavailable.Mark(unavailable.Scope(smallestSpot), shortage)
	for name, after := range f.Types() {
		spot := after.Requirements.Get(karpv1.CapacityTypeLabelKey).Has("spot")
		marked := spot && unavailable.NewKey(name, ocisim.Zone(1), "spot") == smallestSpot.Key
		if rebuilt := after != before[name]; rebuilt != marked {
			t.Errorf("%s: rebuilt is %t, and marked is %t", name, rebuilt, marked)
		}
	}
}

func TestAPoolIsOneOfferingUntilItsFaultDomainsDiffer(t *testing.T) {
	f := ready(t, ocisim.Behaviours{})
	check := func(total int, unavailableIn ...string) {
		t.Helper()
		offerings := f.Types()["VM.Standard.E5.Flex-4-32"].Offerings
		got := lo.Filter(instancetype.FaultDomains, func(faultDomain string, _ int) bool {
			return !offerings.Available().HasCompatible(corescheduling.NewLabelRequirements(map[string]string{
				corev1.LabelTopologyZone: ocisim.Zone(1), karpv1.CapacityTypeLabelKey: "spot", v1alpha1.LabelFaultDomain: faultDomain,
			}))
		})
		if len(offerings) != total || !slices.Equal(got, unavailableIn) {
			t.Errorf("want %d offerings with spot unavailable in %q, got %d and %q", total, unavailableIn, len(offerings), got)
		}
	}
	check(6)
	second := smallestSpot
	second.FaultDomain = "FAULT-DOMAIN-2"
	f.Unavailable.Mark(unavailable.Scope(second), shortage)
	check(8, "FAULT-DOMAIN-2")
	f.Unavailable.Mark(unavailable.Scope(smallestSpot), shortage)
	check(6, instancetype.FaultDomains...)
}

func TestTypesComeInTheOrderThatCoreSortsThemInto(t *testing.T) {
	f := ready(t, ocisim.Behaviours{})
	for zone := range 3 {
		f.Unavailable.Mark(unavailable.Scope{Key: unavailable.NewKey("VM.Standard.E4.Flex", ocisim.Zone(zone+1), "spot")}, shortage)
	}
	for _, capacity := range []testbed.Requirement{eitherCapacity, testbed.In(karpv1.CapacityTypeLabelKey, "on-demand")} {
		all, err := f.Provider.GetInstanceTypes(t.Context(), testbed.NodePool(capacity))
		f.Must(err)
		wanted := corescheduling.NewNodeSelectorRequirementsWithMinValues(capacity)
		prices := lo.FilterMap(all, func(it *core.InstanceType, _ int) (float64, bool) {
			if usable := it.Offerings.Available().Compatible(wanted); len(usable) > 0 {
				return usable.Cheapest().Price, true
			}
			return 0, false
		})
		if len(prices) < 100 || !slices.IsSorted(prices) {
			t.Errorf("the prices for %q are out of order: %v", capacity.Values, prices)
		}
	}
}

func BenchmarkWarmGetInstanceTypes(b *testing.B) {
	f := ready(b, ocisim.Behaviours{})
	count := len(instanceTypes(b, f))
	b.ReportAllocs()
	for b.Loop() {
		instanceTypes(b, f)
	}
	b.ReportMetric(float64(count), "types")
	b.ReportMetric(float64(f.Sim.State().TotalCalls()), "OCI-calls")
}

func BenchmarkRebuildAfterAMark(b *testing.B) {
	f := ready(b, ocisim.Behaviours{})
	get := func() { instanceTypes(b, f) }
	compare(b, "rebuild", "cold", func() time.Duration {
		f.Unavailable.Mark(unavailable.Scope(smallestSpot), shortage)
		return timed(get)
	}, func() time.Duration {
		f.Unavailable.Succeeded(smallestSpot, time.Now().Add(time.Second))
		f.Offerings.Forget("default")
		return timed(get)
	})
}

func BenchmarkScheduling1000Pods(b *testing.B) {
	f := ready(b, ocisim.Behaviours{})
	ctx := kwokoptions.ToContext(options.ToContext(b.Context(), &options.Options{FeatureGates: options.DefaultFeatureGates()}), &kwokoptions.Options{})
	theirs, err := kwok.ConstructInstanceTypes(ctx)
	f.Must(err)
	for _, c := range []struct {
		name string
		fit  v1alpha1.FlexFit
		pool *karpv1.NodePool
	}{
		{"whole-catalog", v1alpha1.FitGrid, anyNode},
		{"three-shapes", v1alpha1.FitGrid, testbed.NodePool(eitherCapacity, threeShapes)},
		{"exact", v1alpha1.FitExact, anyNode},
	} {
		f.Ready(fmt.Sprintf("flex: {fit: %s}", c.fit))
		ours := instanceTypes(b, f)
		b.Run(c.name, func(b *testing.B) {
			compare(b, "oci", "kwok",
				func() time.Duration { return schedule(ctx, b, f, "oci", c.pool, ours) },
				func() time.Duration { return schedule(ctx, b, f, "kwok", anyNode, theirs) })
		})
	}
}

// schedule times one round of core's scheduler, with its set-up, on an empty cluster.
func schedule(ctx context.Context, b *testing.B, f *testbed.Fixture, name string, pool *karpv1.NodePool, catalog []*core.InstanceType) time.Duration {
	pods := diversePods(1000)
	var results scheduling.Results
	took := timed(func() { results = f.ScheduleOn(ctx, pool, catalog, nil, pods) })
	if len(results.PodErrors) > 0 {
		b.Fatalf("%d pods do not schedule on %s: %v", len(results.PodErrors), name, lo.Values(results.PodErrors)[0])
	}
	allowed := scheduling.NewNodeClaimTemplate(pool).Requirements
	b.ReportMetric(float64(lo.CountBy(catalog, func(t *core.InstanceType) bool { return t.Requirements.Intersects(allowed) == nil })), name+"-types")
	b.ReportMetric(float64(len(results.NewNodeClaims)), name+"-nodes")
	return took
}

// diversePods are those of 20 apps of several sizes. A quarter each are unconstrained, spread over zones, spread
// over hosts, and in need of a host without another of their app.
func diversePods(n int) []*corev1.Pod {
	return lo.Times(n, func(i int) *corev1.Pod {
		app, name := i%20, fmt.Sprint("pod-", i)
		labels := map[string]string{"app": fmt.Sprint("app-", app)}
		selector := &metav1.LabelSelector{MatchLabels: labels}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: metav1.NamespaceDefault, UID: types.UID(name), Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU:    resource.MustParse([]string{"100m", "250m", "500m", "1", "1500m"}[app%5]),
				corev1.ResourceMemory: resource.MustParse([]string{"256Mi", "1Gi", "4Gi"}[app%3]),
			}}}}},
		}
		switch app % 4 {
		case 1, 2:
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selector,
				TopologyKey: lo.Ternary(app%4 == 1, corev1.LabelTopologyZone, corev1.LabelHostname),
			}}
		case 3:
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: corev1.LabelHostname}},
			}}
		}
		return pod
	})
}
