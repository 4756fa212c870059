package placement_test

import (
	"math"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/operator/injection"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// overlayFunc stands for core's store, which has an overlay for each type of the grid.
type overlayFunc func(copied *cloudprovider.InstanceType)

func (edit overlayFunc) Apply(_ string, t *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error) {
	copied := instancetype.WithOfferings(t, lo.Map(t.Offerings, func(o *cloudprovider.Offering, _ int) *cloudprovider.Offering { return new(*o) }))
	edit(copied)
	return copied, nil
}

func exactE4(t *testing.T) (*testbed.Fixture, *karpv1.NodePool) {
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex")})
	f.Ready("flex: {fit: Exact}")
	return f, testbed.NodePool(testbed.In(karpv1.CapacityTypeLabelKey, "on-demand"))
}

func TestAnExactSizeGetsTheDiscountOfTheGridOnce(t *testing.T) {
	f, pool := exactE4(t)
	name := f.Provision(pool, testbed.Pod("app", "9", "16Gi")).Labels[corev1.LabelInstanceTypeStable]
	chooser := placement.NewChooser(f.Kube, f.Offerings, overlayFunc(func(t *cloudprovider.InstanceType) {
		for _, o := range t.Offerings {
			o.ApplyPriceOverlay("-40%")
		}
	}), f.ServiceLimits)
	isExact := func(t *cloudprovider.InstanceType) bool { return t.Name == name }
	listed, _ := lo.Find(lo.Must(chooser.Offered(t.Context(), pool, f.Classes.Get("default"))), isExact)
	if price, _ := listed.OfferingPrice(ocisim.Zone(1), "on-demand"); math.Abs(price-0.6*0.155) > 1e-6 {
		t.Errorf("%s costs %v, want 40%% off 0.155", name, price)
	}
	evaluating := injection.WithControllerName(t.Context(), new(nodeoverlay.Controller).Name())
	if lo.SomeBy(lo.Must(chooser.Offered(evaluating, pool, f.Classes.Get("default"))), isExact) {
		t.Error("core would work out a second overlay for the exact size")
	}
}

func TestASizeWhoseResourcesAnOverlayChangesIsNotShrunk(t *testing.T) {
	f, pool := exactE4(t)
	claim := f.StorePlanned(f.Schedule(pool, testbed.Pod("app", "9", "16Gi"))[0])
	chooser := placement.NewChooser(f.Kube, f.Offerings, overlayFunc(func(t *cloudprovider.InstanceType) {
		t.ApplyCapacityOverlay(corev1.ResourceList{"hugepages-2Mi": resource.MustParse("2Gi")})
	}), f.ServiceLimits)
	chosen, found, err := lo.Must(chooser.Plan(t.Context(), claim, f.Classes.Get("default"))).Next(t.Context(), false)
	if !found || chosen.Entry.OffGrid {
		t.Errorf("want a size of the grid, got %+v and %v", chosen.Entry, err)
	}
}
