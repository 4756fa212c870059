package bench

import (
	"fmt"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// BenchmarkMixedSizesInAShortage launches ten claims each of ten sizes against nine exhausted spot pools. The worst order
// is one claim at a time from the largest down, since no refusal then covers the next size.
func BenchmarkMixedSizesInAShortage(b *testing.B) {
	refused := func(launch func(*testbed.Fixture, []*karpv1.NodeClaim)) int {
		f := ready(b, ocisim.Behaviours{})
		f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
		var claims []*karpv1.NodeClaim
		for _, ocpus := range []int{32, 24, 16, 12, 8, 6, 4, 3, 2, 1} {
			for range burstSize / 10 {
				claims = append(claims, f.Claim(fmt.Sprint(2*ocpus-1), threeShapes))
			}
		}
		launch(f, claims)
		return len(f.Sim.State().Failed())
	}
	var atOnce, largestFirst int
	for b.Loop() {
		atOnce = max(atOnce, refused(func(f *testbed.Fixture, claims []*karpv1.NodeClaim) { launchAll(b, f, claims) }))
		largestFirst = max(largestFirst, refused(func(f *testbed.Fixture, claims []*karpv1.NodeClaim) {
			for _, claim := range claims {
				f.Must(f.Create(b.Context(), claim))
			}
		}))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(atOnce), "refused-at-once")
	b.ReportMetric(float64(largestFirst), "refused-largest-first")
}

// BenchmarkUsedUpServiceLimit launches a burst whose cheapest shape has no cores left in any zone.
func BenchmarkUsedUpServiceLimit(b *testing.B) {
	refused := func(read bool) int {
		f := ready(b, ocisim.Behaviours{})
		f.Must(f.Sim.SetLimit("standard-e4-core-count", 0, 0))
		f.Store(testbed.NodePool(threeShapes))
		if read {
			f.Must(f.NewLimitsController().Refresh(b.Context()))
		}
		return len(burst(b, f).Failed())
	}
	var known, unknown int
	for b.Loop() {
		known, unknown = max(known, refused(true)), max(unknown, refused(false))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(known), "refused-if-read")
	b.ReportMetric(float64(unknown), "refused-if-not")
}
