package placement_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// wantReasons checks a claim's record. Each row is the start of "cause capacity-type instance-type label zones".
func wantReasons(t *testing.T, claim *karpv1.NodeClaim, zone placement.ZoneChoice, rows ...string) {
	t.Helper()
	reasons, _ := placement.ReasonsIn(claim.Annotations)
	got := lo.Map(reasons.PassedOver, func(o placement.PassedOver, _ int) string {
		return strings.Join(lo.Compact([]string{string(o.Cause), o.CapacityType, o.InstanceType, o.Label, strings.Join(o.Zones, ",")}), " ")
	})
	if reasons.Zone != zone || !slices.EqualFunc(got, rows, strings.HasPrefix) {
		t.Errorf("%s: want %s and %q, got %s and %q", claim.Labels[corev1.LabelInstanceTypeStable], zone, rows, reasons.Zone, got)
	}
}

const everyZone = " PHX-AD-1,PHX-AD-2,PHX-AD-3"

func TestTheCheapestOfferingPassesNothingOver(t *testing.T) {
	f := threeShapes(t)
	wantReasons(t, f.Provision(testbed.NodePool(), testbed.Pod("a", "1", "1Gi")), placement.ZoneBalanced)
}

func TestAShapeThatCoreLeftOffTheClaimIsRecordedWithItsShortage(t *testing.T) {
	f, pool := threeShapes(t), testbed.NodePool(testbed.OnDemand)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4}, 0))
	// The first launch meets the shortage, and core then plans the second without the shape.
	for _, name := range []string{"first", "second"} {
		wantReasons(t, f.Provision(pool, testbed.Pod(name, "1", "1Gi")), placement.ZoneBalanced,
			"NodePoolRequirement spot "+e4+"-1-4 "+karpv1.CapacityTypeLabelKey, "OutOfCapacity on-demand "+e4+"-1-4"+everyZone)
	}
}

func TestUnderExactFitAShapeIsComparedInItsExactSize(t *testing.T) {
	f, pool := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5)}), testbed.NodePool(in(karpv1.CapacityTypeLabelKey, "spot"))
	f.Ready("flex: {fit: Exact, ocpus: [8], memoryPerVCPU: [4]}")
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4}, 0))
	for _, name := range []string{"first", "second"} {
		wantReasons(t, f.Provision(pool, testbed.Pod(name, "3", "1Gi")), placement.ZoneBalanced, "OutOfCapacity spot "+e4+"-2-")
	}
}

func TestWhatThePodsRuleOutIsRecordedOnceWithItsLabel(t *testing.T) {
	f, pod := threeShapes(t), testbed.Pod("a", "1", "1Gi")
	pod.Spec.NodeSelector = map[string]string{karpv1.CapacityTypeLabelKey: "on-demand", corev1.LabelTopologyZone: "PHX-AD-2"}
	claim := f.Provision(testbed.NodePool(), pod)
	wantReasons(t, claim, placement.ZoneRequired,
		"NodeClaimRequirement spot "+e4+"-1-4 "+corev1.LabelTopologyZone+" PHX-AD-1,PHX-AD-3", "NodeClaimRequirement spot "+e4+"-1-4 "+karpv1.CapacityTypeLabelKey+" PHX-AD-2")
}

func TestAnAvailableOfferingIsRecordedWithTheRuleThatOutrankedIt(t *testing.T) {
	oneZone := in(corev1.LabelTopologyZone, "PHX-AD-1")
	for field, want := range map[string]string{
		"shapePreference: {order: [" + e5 + "]}": "ShapePreference spot " + e4,
		"spot: {maxPercent: 50}":                 "OverShare spot " + e4,
		"spot: {priceTolerancePercent: 100}":     "Spreading spot " + e4,
	} {
		t.Run(field, func(t *testing.T) {
			f, pool := threeShapes(t, field), testbed.NodePool(oneZone, testbed.Shape(e4, e5))
			f.Provision(pool, testbed.Pod("first", "1", "1Gi"))
			rows := lo.Ternary(strings.HasPrefix(want, "OverShare"), []string{want, "OverShare spot " + e5}, []string{want})
			wantReasons(t, f.Provision(pool, testbed.Pod("second", "1", "1Gi")), placement.ZoneOnlyOffered, rows...)
		})
	}
}

func TestAZoneThatWasShortIsRecordedAlthoughItCostTheSame(t *testing.T) {
	f := threeShapes(t)
	for _, ad := range []int{1, 2} {
		f.Must(f.Sim.SetCapacity(ocisim.Pool{AD: ad}, 0))
	}
	wantReasons(t, f.Provision(testbed.NodePool(testbed.Shape(e4)), testbed.Pod("a", "1", "1Gi")), placement.ZoneOnlyAvailable, "OutOfCapacity spot "+e4+"-1-4 PHX-AD-1,PHX-AD-2")
}

func TestALaunchThatIsResumedAfterARestartInventsNoReason(t *testing.T) {
	f := threeShapes(t)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
	claim := f.Claim("1", testbed.Shape(e4))
	// The controller dies before core has stored the result.
	lo.Must(f.Provider.Create(t.Context(), claim.DeepCopy()))
	f.Restart()
	f.Refresh()
	f.Must(f.Create(t.Context(), claim))
	wantReasons(t, claim, placement.ZoneNotChosen, "NotKnown spot "+e4+"-1-4"+everyZone)
}

func TestTheRecordIsBounded(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes()})
	f.Ready()
	for name, instanceType := range f.Types() {
		for _, o := range instanceType.Offerings {
			if !strings.HasPrefix(name, "VM.Optimized3") {
				pool := cloudprovider.Pool{Shape: name, Zone: o.Zone(), CapacityType: o.CapacityType()}
				f.Must(f.Provider.UnavailableOfferings().Mark(pool, strings.Repeat(fmt.Sprint(name, " "), 100), time.Hour))
			}
		}
	}
	claim, _ := f.Launch("1", testbed.OnDemand)
	if reasons, _ := placement.ReasonsIn(claim.Annotations); reasons.More == 0 || len(claim.Annotations[v1alpha1.AnnotationLaunchReasons]) > 4096 {
		t.Errorf("got %s", claim.Annotations[v1alpha1.AnnotationLaunchReasons])
	}
}
