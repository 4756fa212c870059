package savings

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	pscheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

const (
	spot     = karpv1.CapacityTypeSpot
	onDemand = karpv1.CapacityTypeOnDemand
)

// perVCPU has each shape's on-demand price. Spot is half of it.
var perVCPU = map[string]float64{"cheap": 1, "fair": 1.25, "dear": 2}

type node struct {
	shape, capacityType string
	vcpus               int
}

func (n node) price() float64 {
	return perVCPU[n.shape] * float64(n.vcpus) * lo.Ternary(n.capacityType == spot, 0.5, 1)
}

func (n node) labels() map[string]string {
	return map[string]string{
		karpv1.NodePoolLabelKey: "default", karpv1.CapacityTypeLabelKey: n.capacityType, corev1.LabelTopologyZone: "z",
		v1alpha1.LabelInstanceShape: n.shape, v1alpha1.LabelInstanceCPU: fmt.Sprint(n.vcpus),
	}
}

func (n node) claim() *karpv1.NodeClaim {
	return &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Labels: n.labels()}, Status: karpv1.NodeClaimStatus{ProviderID: "launched"}}
}

// planned is a claim that every shape can serve at that size.
func planned(vcpus int, spotAvailable bool) *pscheduling.NodeClaim {
	claim := &pscheduling.NodeClaim{NodeClaimTemplate: pscheduling.NodeClaimTemplate{NodePoolName: "default", Requirements: scheduling.NewRequirements()}}
	for shape := range perVCPU {
		t := &cloudprovider.InstanceType{Name: shape, Requirements: scheduling.NewLabelRequirements(lo.OmitByKeys(node{shape, "", vcpus}.labels(), []string{karpv1.CapacityTypeLabelKey}))}
		for _, capacityType := range []string{spot, onDemand} {
			t.Offerings = append(t.Offerings, &cloudprovider.Offering{
				Price: node{shape, capacityType, vcpus}.price(), Available: spotAvailable || capacityType == onDemand,
				Requirements: scheduling.NewLabelRequirements(map[string]string{karpv1.CapacityTypeLabelKey: capacityType, corev1.LabelTopologyZone: "z"}),
			})
		}
		claim.InstanceTypeOptions = append(claim.InstanceTypeOptions, t)
	}
	return claim
}

func first(_ *pscheduling.NodeClaim, pools []unavailable.Key) unavailable.Key { return pools[0] }

func TestPin(t *testing.T) {
	for name, c := range map[string]struct {
		old        node
		others     []node
		sizes      []int
		noSpot     bool
		maxPercent int32
		// want gives each new claim's capacity type and shapes, or is empty if the node should stay.
		want string
	}{
		"back to spot as two":             {old: node{"cheap", onDemand, 4}, sizes: []int{4, 2}, want: "spot cheap fair, spot cheap fair"},
		"several that cost the same":      {old: node{"cheap", onDemand, 3}, sizes: []int{2, 2, 2}},
		"smaller on-demand without spot":  {old: node{"cheap", onDemand, 8}, sizes: []int{4, 3}, noSpot: true, want: "on-demand cheap, on-demand cheap"},
		"spot shrinks":                    {old: node{"fair", spot, 4}, sizes: []int{3}, want: "spot cheap fair"},
		"spot within the tolerance stays": {old: node{"fair", spot, 4}, sizes: []int{4}},
		"spot leaves a far dearer pool":   {old: node{"dear", spot, 4}, sizes: []int{4}, want: "spot cheap fair"},
		"spot does not turn on-demand":    {old: node{"cheap", spot, 16}, sizes: []int{2}, noSpot: true},
		"one of two is within the share": {
			old: node{"cheap", onDemand, 4}, others: []node{{"cheap", onDemand, 2}}, sizes: []int{2, 2}, maxPercent: 50, want: "spot cheap fair, on-demand cheap fair",
		},
		"the share is used up":                 {old: node{"cheap", onDemand, 2}, others: []node{{"cheap", spot, 2}}, sizes: []int{2}, maxPercent: 50},
		"shrinking would put spot over it":     {old: node{"cheap", onDemand, 4}, others: []node{{"cheap", spot, 4}}, sizes: []int{2}, maxPercent: 50},
		"spot at its share may still shrink":   {old: node{"cheap", spot, 4}, others: []node{{"cheap", onDemand, 4}}, sizes: []int{2}, maxPercent: 50, want: "spot cheap fair"},
		"a NodePool's only node may be spot":   {old: node{"cheap", onDemand, 2}, sizes: []int{2}, maxPercent: 40, want: "spot cheap fair"},
		"but not each of several in its place": {old: node{"cheap", onDemand, 4}, sizes: []int{2, 2}, maxPercent: 40},
	} {
		t.Run(name, func(t *testing.T) {
			old := c.old.claim()
			fleet := placement.FleetOf("default", append(lo.Map(c.others, func(n node, _ int) *karpv1.NodeClaim { return n.claim() }), old))
			move := Move{
				Old: []Old{{old, c.old.price()}}, Pick: first,
				New: lo.Map(c.sizes, func(vcpus, _ int) *pscheduling.NodeClaim { return planned(vcpus, !c.noSpot) }),
				NodePools: map[string]NodePool{"default": {
					Shares: placement.SharesOf(v1alpha1.Spot{MaxPercent: lo.EmptyableToPtr(c.maxPercent)}, instancetype.Constraints{}), Fleet: fleet, TolerancePercent: 30,
				}},
			}
			var got []string
			if outcome, ok := move.Pin(); ok && outcome.NetSaving > 1e-3 {
				got = lo.Map(move.New, func(claim *pscheduling.NodeClaim, _ int) string {
					shapes := lo.Map(claim.InstanceTypeOptions, func(t *cloudprovider.InstanceType, _ int) string { return t.Name })
					return strings.Join(append(claim.Requirements.Get(karpv1.CapacityTypeLabelKey).Values(), shapes...), " ")
				})
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestReturnToSpotIsPricedByTheNodesPreferredShape(t *testing.T) {
	// As spot, the new nodes cost 6 in the old node's shape and 3 in the cheapest.
	for price, want := range map[float64]bool{7: true, 5: false} {
		old := node{"dear", onDemand, 4}.claim()
		move := Move{
			Old: []Old{{old, price}}, Pick: first, New: []*pscheduling.NodeClaim{planned(4, true), planned(2, true)},
			NodePools:  map[string]NodePool{"default": {Shares: placement.Unlimited, Fleet: placement.FleetOf("default", []*karpv1.NodeClaim{old})}},
			ShapeRanks: placement.ShapeRanks{placement.ShapeRankOf(old.Labels, &karpv1.NodePool{}, []string{"dear"})},
		}
		if _, got := move.Pin(); got != want || got && len(move.New[0].InstanceTypeOptions) != len(perVCPU) {
			t.Errorf("from a price of %v, the move is made: %t, with %d shapes; want %t with all", price, got, len(move.New[0].InstanceTypeOptions), want)
		}
	}
}

func TestAMovePaysMoreForAnEmptierCapacityPoolOnlyOnceTheCheapestIsWellUsed(t *testing.T) {
	for vcpus, want := range map[int]string{placement.LoadStep - 1: "cheap z spot", placement.LoadStep: "fair z spot"} {
		old := node{"cheap", onDemand, 4}.claim()
		fleet := placement.FleetOf("default", []*karpv1.NodeClaim{old, node{"cheap", spot, vcpus}.claim()})
		move := Move{
			Old: []Old{{old, 4}}, New: []*pscheduling.NodeClaim{planned(4, true)}, Pick: first,
			NodePools: map[string]NodePool{"default": {Shares: placement.Unlimited, Fleet: fleet, TolerancePercent: 30}},
		}
		if _, ok := move.Pin(); !ok || move.New[0].Annotations[v1alpha1.AnnotationPlannedPool] != want {
			t.Errorf("with %d vCPUs in the cheapest, the claim has %v, want %s", vcpus, move.New[0].Annotations, want)
		}
	}
}

func TestSpotMayMoveIntoAReservation(t *testing.T) {
	old, claim := node{"cheap", spot, 4}.claim(), planned(4, true)
	claim.Requirements = scheduling.NewLabelRequirements(map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeReserved})
	claim.InstanceTypeOptions[0].Offerings = cloudprovider.Offerings{{
		Available: true, ReservationCapacity: 1, Requirements: scheduling.NewLabelRequirements(map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeReserved, corev1.LabelTopologyZone: "z"}),
	}}
	move := Move{
		Old: []Old{{old, 2}}, New: []*pscheduling.NodeClaim{claim}, Pick: first,
		NodePools: map[string]NodePool{"default": {Shares: placement.Unlimited, Fleet: placement.FleetOf("default", []*karpv1.NodeClaim{old})}},
	}
	if outcome, ok := move.Pin(); !ok || outcome.NetSaving != 2 || outcome.BuysSpot {
		t.Errorf("got %+v, %t", outcome, ok)
	}
}
