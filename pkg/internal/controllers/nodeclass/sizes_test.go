package nodeclass_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// largestGrid has the 768 sizes that the CRD admits, nearly all of which every flexible shape sells.
var largestGrid = v1alpha1.Flex{
	OCPUs: lo.RangeFrom[int32](1, 32), MemoryPerVCPU: lo.RangeFrom[int32](1, 8), Baselines: []v1alpha1.Baseline{v1alpha1.BaselineEighth, v1alpha1.BaselineHalf},
}

func twentyLargestGrids(t testing.TB, f *testbed.Fixture) []*v1alpha1.OCINodeClass {
	return lo.Times(20, func(i int) *v1alpha1.OCINodeClass { return newClass(t, f, fmt.Sprint("large-", i), largestGrid) })
}

func TestGridsAreRefusedOnceAllTogetherWouldNotFitInMemory(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	c, classes := f.NewNodeClassController(), twentyLargestGrids(t, f)
	for i, class := range classes {
		if reconciled(t, f, c, class); i < 6 {
			wantVerdict(t, class, ready)
		} else {
			wantVerdict(t, class, invalid, "768 sizes", "room for 4800", "resources.limits.memory")
		}
	}
	wantVerdict(t, reconciled(t, f, c, newClass(t, f, "ordinary", v1alpha1.Flex{})), ready)

	// After a restart, a NodeClass that was refused must not take the place of one that is in use.
	c = f.NewNodeClassController()
	wantVerdict(t, reconciled(t, f, c, classes[19]), invalid)
	wantVerdict(t, reconciled(t, f, c, classes[0]), ready)

	classes[0].Finalizers = nil
	f.Must(f.Kube.Update(t.Context(), classes[0]))
	f.Must(f.Kube.Delete(t.Context(), classes[0]))
	wantVerdict(t, reconciled(t, f, c, classes[19]), ready)
}

func TestGridsThatWereAcceptedBeforeStayReadyAndTakeEdits(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	classes := twentyLargestGrids(t, f)
	for _, class := range classes {
		class.StatusConditions().SetTrue(v1alpha1.ConditionSpecValid)
		f.Must(f.Kube.Status().Update(t.Context(), class))
	}
	c, class := f.NewNodeClassController(), classes[19]
	wantVerdict(t, reconciled(t, f, c, class), ready)
	class.Spec.FreeformTags, class.Generation = map[string]string{"team": "web"}, 2
	f.Must(f.Kube.Update(t.Context(), class))
	wantVerdict(t, reconciled(t, f, c, class), ready)
	wantVerdict(t, reconciled(t, f, c, newClass(t, f, "another", largestGrid)), invalid)
}

// BenchmarkTwentyLargestGrids reports the heap that stays in use for the instance types of the NodeClasses that are accepted.
func BenchmarkTwentyLargestGrids(b *testing.B) {
	for b.Loop() {
		f := testbed.New(b, ocisim.Options{})
		c, before := f.NewNodeClassController(), liveHeapMiB()
		for _, class := range twentyLargestGrids(b, f) {
			reconciled(b, f, c, class)
		}
		for _, class := range f.Classes.All() {
			f.Offerings.Snapshot(class, instancetype.Constraints{})
		}
		b.ReportMetric(liveHeapMiB()-before, "live-MiB")
		b.ReportMetric(float64(len(f.Classes.All())), "accepted")
	}
}

func liveHeapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}
