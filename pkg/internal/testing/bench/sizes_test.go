package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const e4 = "VM.Standard.E4.Flex"

// demands are pods of a quarter of a CPU to 60, with 1 to 8 GiB for each, as likely to be small as large.
func demands(n int) []*corev1.Pod {
	dice := rand.New(rand.NewPCG(1, 1))
	between := func(least, most float64) float64 { return least * math.Pow(most/least, dice.Float64()) }
	return lo.Times(n, func(i int) *corev1.Pod {
		cpu := between(0.25, 60)
		return testbed.Pod(fmt.Sprint("pod-", i), fmt.Sprintf("%.0fm", cpu*1000), fmt.Sprintf("%.0fMi", cpu*between(1, 8)*1024))
	})
}

// legalSize is one of the sizes in which OCI sells E4.
type legalSize struct {
	milliCPU, memory int64
	price            float64
}

func legalSizes(class *resolve.Class, prices *catalog.Prices) []legalSize {
	var sizes []legalSize
	for ocpus := 1; ocpus <= 32; ocpus++ {
		for memoryGB := 1; memoryGB <= 560; memoryGB++ {
			if m, sold := class.Shapes[0].Sized(ocpus, memoryGB); sold {
				room := class.Node.Allocatable(m)
				sizes = append(sizes, legalSize{room.Cpu().MilliValue(), room.Memory().Value(), prices.Billed(m, karpv1.CapacityTypeOnDemand)})
			}
		}
	}
	return sizes
}

// costOverSmallest has core's scheduler plan a node for each demand and the provider place it. It compares the prices with
// those of the cheapest sizes that hold the demands, which it finds by trying them all.
func costOverSmallest(t testing.TB, fit v1alpha1.FlexFit, n int) (total, worst float64) {
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4)})
	f.Ready(fmt.Sprintf("flex: {fit: %s}", fit))
	pool, class := testbed.NodePool(testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)), f.Classes.Get("default")
	f.Store(pool)
	ctx := options.ToContext(t.Context(), &options.Options{FeatureGates: options.DefaultFeatureGates()})
	offered, sizes := lo.Must(f.Provider.GetInstanceTypes(ctx, pool)), legalSizes(class, f.Offerings.Prices())
	var paid, least float64
	for _, pod := range demands(n) {
		claim := f.ScheduleOn(ctx, pool, offered, nil, []*corev1.Pod{pod}).NewNodeClaims[0].ToNodeClaim()
		chosen, _, err := lo.Must(f.Chooser.Plan(ctx, claim, class)).Next(ctx, false)
		f.Must(err)
		requests, smallest := resources.RequestsForPods(pod), math.Inf(1)
		milliCPU, memory := requests.Cpu().MilliValue(), requests.Memory().Value()
		for _, size := range sizes {
			if size.milliCPU >= milliCPU && size.memory >= memory {
				smallest = min(smallest, size.price)
			}
		}
		if !resources.Fits(requests, chosen.Type.Allocatable()) || math.IsInf(smallest, 1) {
			t.Fatalf("%s does not hold %v, or no size that was tried does", chosen.Entry.Name, requests)
		}
		paid, least, worst = paid+chosen.Price, least+smallest, max(worst, chosen.Price/smallest)
	}
	return paid / least, worst
}

func TestExactFitCostsNoMoreThanTheSmallestLegalSize(t *testing.T) {
	if total, worst := costOverSmallest(t, v1alpha1.FitExact, 200); worst > 1 {
		t.Errorf("it costs %.3f times as much in all, and %.3f times at worst", total, worst)
	}
}

func BenchmarkCostOf2000Demands(b *testing.B) {
	for b.Loop() {
		for _, fit := range []v1alpha1.FlexFit{v1alpha1.FitGrid, v1alpha1.FitExact} {
			total, worst := costOverSmallest(b, fit, 2000)
			b.ReportMetric(total, string(fit)+"/smallest")
			b.ReportMetric(worst, string(fit)+"-worst/smallest")
		}
	}
	b.ReportMetric(0, "ns/op")
}
