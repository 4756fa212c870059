package gauges

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread/exposure/exposuretest"
)

// podCache lists pods as the informers' cache does: it makes a deep copy of each unless it is told not to.
type podCache struct {
	client.Reader
	pods       []corev1.Pod
	err        error
	deepCopies int
}

func (c *podCache) List(_ context.Context, list client.ObjectList, opts ...client.ListOption) error {
	pods := &corev1.PodList{Items: slices.Clone(c.pods)}
	if !lo.FromPtr(new(client.ListOptions).ApplyOptions(opts).UnsafeDisableDeepCopy) {
		pods, c.deepCopies = pods.DeepCopy(), c.deepCopies+len(c.pods)
	}
	*list.(*corev1.PodList) = *pods
	return c.err
}

// scrape returns the value of each series, under its name and the values of its labels.
func scrape(t testing.TB, cache *podCache) map[string]float64 {
	claims := []*karpv1.NodeClaim{exposuretest.Claim("spot", "VM.Standard.E4.Flex", "AD-1", "spot")}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectExposure(t.Context(), cache, claims, out) }))
	series := map[string]float64{}
	for _, family := range lo.Must(registry.Gather()) {
		for _, metric := range family.Metric {
			key := family.GetName()
			for _, label := range metric.Label {
				key += " " + label.GetValue()
			}
			series[key] = metric.Gauge.GetValue()
		}
	}
	return series
}

// tenThousandPods are those of 1,000 Deployments of nine replicas and 1,000 of one, all on one node.
func tenThousandPods() *podCache {
	cache := &podCache{}
	for i := range 1000 {
		cache.pods = append(cache.pods, exposuretest.Deployment(fmt.Sprintf("admin-%03d", i), "5d9f", "spot")...)
		cache.pods = append(cache.pods, exposuretest.Deployment(fmt.Sprintf("web-%03d", i), "5d9f", slices.Repeat([]string{"spot"}, 9)...)...)
	}
	return cache
}

func TestOnlyTheLargestExposedWorkloadsAreNamedAndAllAreCounted(t *testing.T) {
	cache := tenThousandPods()
	series := scrape(t, cache)
	want := map[string]float64{
		"karpenter_oci_exposed_workloads OneNode": 1000, "karpenter_oci_exposed_workloads OnePool": 0, "karpenter_oci_exposed_workloads SingleReplica": 1000,
	}
	for i := range mostNamedWorkloads {
		want[fmt.Sprintf("karpenter_oci_exposed_workload_replicas OneNode Deployment shop web-%03d", i)] = 9
	}
	if fmt.Sprint(series) != fmt.Sprint(want) {
		t.Errorf("got %v, want %v", series, want)
	}
	if cache.deepCopies > 0 {
		t.Errorf("the scrape made %d deep copies of pods", cache.deepCopies)
	}
}

func TestPodsThatCannotBeReadAreNotReportedAsSafe(t *testing.T) {
	if series := scrape(t, &podCache{err: errors.New("the cache has not synced")}); len(series) > 0 {
		t.Errorf("got %v", series)
	}
}

func BenchmarkExposureOfTenThousandPods(b *testing.B) {
	cache, out := tenThousandPods(), make(chan prometheus.Metric, 2*mostNamedWorkloads)
	claims := []*karpv1.NodeClaim{exposuretest.Claim("spot", "VM.Standard.E4.Flex", "AD-1", "spot")}
	b.ReportAllocs()
	for b.Loop() {
		collectExposure(b.Context(), cache, claims, out)
		for len(out) > 0 {
			<-out
		}
	}
}
