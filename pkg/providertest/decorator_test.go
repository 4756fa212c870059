package providertest_test

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/providertest"
)

// e5InOneZone hides E4, and shows E5 in the third zone only.
type e5InOneZone struct{ *cloudprovider.CloudProvider }

func (d e5InOneZone) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*core.InstanceType, error) {
	types, err := d.CloudProvider.GetInstanceTypes(ctx, pool)
	return lo.FilterMap(types, func(t *core.InstanceType, _ int) (*core.InstanceType, bool) {
		own := t.DeepCopy()
		own.Offerings = slices.DeleteFunc(own.Offerings, func(o *core.Offering) bool { return o.Zone() != "PHX-AD-3" })
		return own, strings.HasPrefix(t.Name, e5)
	}), err
}

func TestCreateLaunchesOnlyWhatTheDecoratorOffers(t *testing.T) {
	env := twoShapes(t, providertest.Options{Decorate: func(p *cloudprovider.CloudProvider) core.CloudProvider { return e5InOneZone{p} }})
	env.SetCapacity(providertest.Pools{CapacityType: "spot"}, 0)
	lo.Must(env.Launch("1"))
	env.SetCapacity(providertest.Pools{Shape: e5, Zone: "PHX-AD-3"}, 0)
	if _, err := env.Launch("1"); !core.IsInsufficientCapacityError(err) {
		t.Errorf("with all that the decorator offers exhausted, Create gave %v", err)
	}
	for _, r := range env.Requests() {
		if r.Shape != e5 || r.Zone != "PHX-AD-3" {
			t.Errorf("a launch asked for %s in %s", r.Shape, r.Zone)
		}
	}
}

func TestMarkUnderAnySpellingHidesThePoolFromCoreAndFromCreate(t *testing.T) {
	env := twoShapes(t, providertest.Options{})
	cache, plain := env.CloudProvider.UnavailableOfferings(), cloudprovider.Pool{Shape: e4, Zone: "PHX-AD-2", CapacityType: "spot"}
	there := []karpv1.NodeSelectorRequirementWithMinValues{providertest.In(corev1.LabelTopologyZone, "PHX-AD-2"), providertest.In(v1alpha1.LabelInstanceShape, e4)}
	offered := func() bool {
		return slices.ContainsFunc(env.InstanceTypes(), func(t *core.InstanceType) bool {
			return strings.HasPrefix(t.Name, e4) && slices.ContainsFunc(t.Offerings.Available(), func(o *core.Offering) bool {
				return o.Zone() == "PHX-AD-2" && o.CapacityType() == "spot"
			})
		})
	}
	for _, spelling := range []cloudprovider.Pool{plain, {Shape: e4 + "-2-8", Zone: "Uocm:PHX-AD-2", CapacityType: "Preemptible"}, {Shape: " vm.standard.e4.flex ", Zone: "phx-ad-2", CapacityType: "SPOT"}} {
		lo.Must0(cache.Mark(spelling, "mine", time.Hour))
		lo.Must(env.Launch("1", there...))
		if offered() || lastRequest(env).CapacityType != "on-demand" || len(cache.Marks(plain)) != 1 {
			t.Errorf("%+v is marked %v, and is still offered or launched", spelling, cache.Marks(plain))
		}
		lo.Must0(cache.Mark(plain, "", 0))
		lo.Must(env.Launch("1", there...))
		if !offered() || lastRequest(env).CapacityType != "spot" {
			t.Errorf("the mark of %+v was not lifted", spelling)
		}
	}
	if err := cache.Mark(cloudprovider.Pool{Shape: e4, Zone: "PHX-AD-2", CapacityType: "cheap"}, "", time.Hour); err == nil {
		t.Error("an unknown capacity type was accepted")
	}
}

func TestEachFaultIsMetAndCanBeReadFromTheCache(t *testing.T) {
	for fault, cause := range map[providertest.Fault]string{providertest.ServiceLimit: "ServiceLimit", providertest.Quota: "Quota", providertest.Denied: "LaunchRejected"} {
		env := twoShapes(t, providertest.Options{})
		env.Fail(providertest.Pools{Shape: e4}, fault, 0)
		lo.Must(env.Launch("1", onDemand))
		marks := env.CloudProvider.UnavailableOfferings().Marks(cloudprovider.Pool{Shape: e4, Zone: env.Requests()[0].Zone, CapacityType: "on-demand"})
		if lastRequest(env).Shape != e5 || len(marks) == 0 || marks[0].Cause != cause {
			t.Errorf("%s: launched %s, with the marks %v", fault, lastRequest(env).Shape, marks)
		}
	}
}

func TestTheSimulatorStaysOutOfADistributionsBinary(t *testing.T) {
	imports := string(lo.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", "../../examples/distribution").Output()))
	if !strings.Contains(imports, "/pkg/operator") || strings.Contains(imports, "ocisim") || strings.Contains(imports, "testbed") {
		t.Errorf("it imports:\n%s", imports)
	}
}
