package launchable_test

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestStatusAloneGivesTheControllersAvailability(t *testing.T) {
	const e4, e5 = "VM.Standard.E4.Flex", "VM.Standard.E5.Flex"
	in := testbed.In
	f := testbed.New(t, ocisim.Options{})
	zonal := lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "workers", AD: 1}))
	f.Ready()
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4, CapacityType: ocisim.Spot}, 4))
	f.Launch("14", in(v1alpha1.LabelInstanceShape, e4))
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e5, AD: 2}, 0))
	f.Launch("1", in(v1alpha1.LabelInstanceShape, e5), in(v1alpha1.LabelFaultDomain, "FAULT-DOMAIN-1"), in(corev1.LabelTopologyZone, "PHX-AD-2", "PHX-AD-3"))
	f.Unavailable.Preempted(unavailable.NewKey(e5, "PHX-AD-1", "spot"), "one")

	for _, full := range []string{zonal, ocisim.WorkersSubnetID} {
		f.Unavailable.Block(unavailable.OCID(full), unavailable.Reason{Cause: unavailable.SubnetFull})
		class := f.Refresh()
		for _, requirements := range [][]testbed.Requirement{nil, {in(karpv1.CapacityTypeLabelKey, "spot")}, {in(v1alpha1.LabelFaultDomain, "FAULT-DOMAIN-1")}} {
			pool, types := testbed.NodePool(requirements...), f.Types(requirements...)
			// The CLI's own cache knows of no failure.
			blank := instancetype.NewBuilder(unavailable.NewCache(f.Time, f.Timing), false).Snapshot(f.Classes.Get("default"), instancetype.ConstraintsOf(pool))
			listed := launchable.Offerings(blank, pool, class, f.Time.Now())
			for _, o := range listed {
				available := lo.SomeBy(types[o.InstanceType].Offerings.Available().Compatible(instancetype.ConstraintsOf(pool).All()), func(have *core.Offering) bool {
					return have.Zone() == o.Zone && have.CapacityType() == o.CapacityType
				})
				if available != (o.Blocked == nil) {
					t.Fatalf("with %v, the controller has available=%t for %+v, blocked by %+v", requirements, available, o, o.Blocked)
				}
			}
			if open := lo.CountBy(listed, func(o launchable.Offering) bool { return o.Blocked == nil }); open == len(listed) || (open == 0) != (full != zonal) {
				t.Errorf("with %v, %d of %d offerings are open", requirements, open, len(listed))
			}
		}
	}
}
