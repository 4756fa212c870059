package maxprice_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const e4 = "VM.Standard.E4.Flex"

var onDemand = testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)

// capped allows E4 with 2 OCPUs and 8 GB on demand, which costs just that, and twice the size as spot.
func capped(t *testing.T) *testbed.Fixture {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4)})
	f.Ready(`maxHourlyPrice: "0.062"`)
	return f
}

func reported(t *testing.T, f *testbed.Fixture) string {
	f.Must(f.NewMaxPriceController().Report(t.Context()))
	return strings.Join(f.Events("OverMaxPrice"), "\n")
}

func TestNoNodeOverThePriceIsLaunched(t *testing.T) {
	f := capped(t)
	if claim, _ := f.Launch("3", onDemand); claim.Annotations[v1alpha1.AnnotationHourlyPrice] != "0.062" {
		t.Errorf("want a node at the limit, got %v", claim.Annotations)
	}
	if _, instance := f.Launch("7"); instance.CapacityType != ocisim.Spot {
		t.Errorf("launched %s, which is over the limit", instance.CapacityType)
	}
	f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
	err := f.Create(t.Context(), f.Claim("7"))
	if !cloudprovider.IsInsufficientCapacityError(err) || !strings.Contains(err.Error(), "maxHourlyPrice of 0.062") || len(f.Sim.State().Live()) != 2 {
		t.Errorf("a shortage of spot gave %v and %d instances", err, len(f.Sim.State().Live()))
	}
}

func TestLoweringThePriceDriftsNoNode(t *testing.T) {
	f := capped(t)
	claim, _ := f.Launch("3", onDemand)
	f.Ready(`maxHourlyPrice: "0.01"`)
	listed := f.Types()[claim.Labels[corev1.LabelInstanceTypeStable]]
	if reason := lo.Must(f.Provider.IsDrifted(t.Context(), claim)); reason != "" || listed == nil || len(listed.Offerings.Available()) > 0 {
		t.Errorf("want the type listed and unavailable, and no drift: got %v and %q", listed, reason)
	}
}

func TestAPodThatThePriceLeavesPendingIsToldSo(t *testing.T) {
	f := capped(t)
	if planned := f.Schedule(testbed.NodePool(onDemand), testbed.Pod("large", "7", "1Gi")); len(planned) > 0 {
		t.Fatal("core planned a node")
	}
	message := reported(t, f)
	for _, want := range []string{"maxHourlyPrice of OCINodeClass default, $0.062", "on-demand " + e4 + "-4-16, at $0.124 an hour", "Raise maxHourlyPrice"} {
		if !strings.Contains(message, want) {
			t.Errorf("%q does not say %q", message, want)
		}
	}
}

func TestThePriceIsNotBlamedForOtherPendingPods(t *testing.T) {
	f := capped(t)
	pool, spot := testbed.NodePool(onDemand), testbed.NodePool()
	spot.Name = "spot"
	elsewhere := testbed.Pod("for-another-node-pool", "20", "1Gi")
	elsewhere.Spec.NodeSelector = map[string]string{"team": "other"}
	f.Store(pool, spot, elsewhere, testbed.Pod("affordable", "1", "1Gi"), testbed.Pod("affordable-as-spot", "7", "1Gi"), testbed.Pod("too-large", "900", "1Gi"))
	if message := reported(t, f); message != "" {
		t.Errorf("got %q", message)
	}
	f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
	_ = f.Create(t.Context(), f.Claim("7"))
	if reported(t, f); len(f.Events("OverMaxPrice")) != 1 {
		t.Errorf("without spot one pod is over the limit, got %q", f.Events("OverMaxPrice"))
	}
}

func TestAPriceThatIsNotAPositiveNumberIsReported(t *testing.T) {
	f := capped(t)
	for _, price := range []string{"0", "0.00", "-1", "$2", "2,50", "1e3", "NaN", "Inf", " 2"} {
		ready := f.Apply(fmt.Sprintf("maxHourlyPrice: %q", price)).StatusConditions().Root()
		if !ready.IsFalse() || !strings.Contains(ready.Message, "give a positive number") {
			t.Errorf("%q gave %+v", price, ready)
		}
	}
}

func TestThePriceIsNotBlamedWhileADearerNodeCouldNotLaunchEither(t *testing.T) {
	f := capped(t)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{}, 0))
	_ = f.Create(t.Context(), f.Claim("100m", onDemand))
	f.Store(testbed.NodePool(onDemand), testbed.Pod("small", "100m", "100Mi"))
	// The smallest size has been refused, and that covers each size with at least as many OCPUs and GB.
	if message := reported(t, f); message != "" {
		t.Errorf("got %q", message)
	}
}
