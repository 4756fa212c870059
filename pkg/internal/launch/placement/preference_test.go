package placement_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const standard3 = "VM.Standard3.Flex"

func TestShapesAreTriedInTheirOrderWithinEachCapacityType(t *testing.T) {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5, e6, standard3)})
	f.Ready("flex: {ocpus: [1], memoryPerVCPU: [2]}", `shapePreference: {order: [" vm.standard3.FLEX ", VM.Standard.E9.Flex, VM.Standard.E5.Flex, VM.Standard3.Flex]}`)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{}, 0))
	var tried []string
	f.BeforeLaunch = func(r placement.Record) { tried = append(tried, r.CapacityType+" "+r.Shape) }
	if err := f.Create(t.Context(), f.Claim("1")); !cloudprovider.IsInsufficientCapacityError(err) {
		t.Fatalf("want no capacity, got %v", err)
	}
	inEveryZone := func(capacityType string, shapes ...string) []string {
		return lo.FlatMap(shapes, func(shape string, _ int) []string { return slices.Repeat([]string{capacityType + " " + shape}, 3) })
	}
	if want := slices.Concat(inEveryZone("spot", standard3, e5, e4, e6), inEveryZone("on-demand", standard3, e5, e4, e6)); !slices.Equal(tried, want) {
		t.Errorf("want %q, got %q", want, tried)
	}
}

func TestPreferredSpotIsSpreadOverItsZonesAtItsRealPrice(t *testing.T) {
	f := threeShapes(t, "spot: {priceTolerancePercent: 0}", "shapePreference: {order: ["+e5+"]}")
	pools := launchTogether(t, f, 6)
	if len(pools) != 3 || !lo.EveryBy(lo.Entries(pools), func(e lo.Entry[ocisim.Pool, int]) bool { return e.Key.Shape == e5 && e.Value == 2 }) {
		t.Errorf("want two nodes in each zone of E5, got %v", pools)
	}
	types := f.Types()
	if preferred, other := types[e5+"-1-4"].Offerings.Cheapest().Price, types[e4+"-1-4"].Offerings.Cheapest().Price; preferred <= other {
		t.Errorf("E5 is shown at %v, and E4 at %v", preferred, other)
	}
}

func TestFallbackFromADearerShapeIsReportedAndItsUseIsNot(t *testing.T) {
	f, onDemand := threeShapes(t, "shapePreference: {order: ["+e5+"]}"), in(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)
	f.Must(f.Kube.Create(t.Context(), testbed.NodePool(onDemand)))
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4, AD: 1}, 0))
	f.Launch("1", onDemand, in(v1alpha1.LabelInstanceShape, e4))
	if f.Launch("1", onDemand); len(f.Events("FellBack")) != 1 {
		t.Errorf("launching the first shape was reported as a fallback: %q", f.Events("FellBack"))
	}
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e5}, 0))
	f.Launch("1", onDemand)
	f.Launch("1", onDemand)
	if last := lo.LastOrEmpty(f.Events("FellBack")); !strings.Contains(last, "on-demand "+e5+" in") {
		t.Errorf("the event does not name the shape that was passed over: %s", last)
	}
}

func TestListingSpecialHardwareDoesNotBuyItForOrdinaryPods(t *testing.T) {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a10)})
	f.Ready("shapePreference: {order: [" + a10 + "]}")
	if _, instance := f.Launch("1"); instance.Shape != e4 {
		t.Errorf("a %s was launched", instance.Shape)
	}
}

// available returns the shapes that a context leaves available on-demand.
func available(ctx context.Context, f *testbed.Fixture, pool *karpv1.NodePool) []string {
	var shapes []string
	for _, t := range lo.Must(f.Provider.GetInstanceTypes(ctx, pool)) {
		if t.Name != placement.PlaceholderType && t.Offerings.Available().HasCompatible(cloudprovider.OnDemandRequirement) {
			shapes = append(shapes, t.Requirements.Get(v1alpha1.LabelInstanceShape).Any())
		}
	}
	return slices.Sorted(slices.Values(lo.Uniq(shapes)))
}

func TestStepsUpAndDownFromANode(t *testing.T) {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5, e6, a10)})
	f.Ready()
	named := requirements{in(v1alpha1.LabelInstanceShape, e4, e5, e6, a10)}
	for name, c := range map[string]struct {
		shape       string
		pool        requirements
		up, notDown []string
	}{
		"the first ordinary shape":        {shape: e5, notDown: []string{a10, e5}},
		"the second":                      {shape: e4, up: []string{e5}, notDown: []string{a10, e4, e5}},
		"one that is not listed":          {shape: e6, up: []string{e4, e5}, notDown: []string{a10, e4, e5, e6}},
		"a GPU that its pods needed":      {shape: a10, notDown: []string{a10, e4, e5, e6}},
		"a GPU that the NodePool names":   {shape: a10, pool: named, notDown: []string{a10}},
		"below a GPU that the pool names": {shape: e5, pool: named, up: []string{a10}, notDown: []string{a10, e5}},
	} {
		claim, _ := f.Launch("1", in(v1alpha1.LabelInstanceShape, c.shape), in(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		pool := testbed.NodePool(c.pool...)
		node := placement.ShapeRankOf(claim.Labels, pool, catalog.ShapeOrder{a10, e5, e4})
		up := available(placement.ForVoluntaryMove(t.Context(), node.AllButStepsUp(pool.Name)), f, pool)
		notDown := available(placement.ForVoluntaryMove(t.Context(), placement.ShapeRanks{node}.StepsDown), f, pool)
		if got, want := fmt.Sprint(up, notDown), fmt.Sprint(c.up, c.notDown); got != want {
			t.Errorf("%s: the steps up and the shapes that are no step down are %s, want %s", name, got, want)
		}
	}
}

func TestNoPodIsMovedByChoiceToAPoolThatIsBeingReclaimed(t *testing.T) {
	f, pool := threeShapes(t), testbed.NodePool(in(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot))
	ctx := placement.ForVoluntaryMove(t.Context(), nil)
	zones := func() int {
		better, _ := lo.Find(lo.Must(f.Provider.GetInstanceTypes(ctx, pool)), func(t *cloudprovider.InstanceType) bool { return t.Name == e5+"-1-4" })
		return len(better.Offerings.Available().Compatible(cloudprovider.SpotRequirement))
	}
	before := zones()
	f.Unavailable.Preempted(unavailable.NewKey(e5, ocisim.Zone(1), karpv1.CapacityTypeSpot), "instance")
	if after := zones(); before != 3 || after != 2 {
		t.Errorf("E5 was offered in %d zones, and after a preemption in one of them it is in %d", before, after)
	}
}
