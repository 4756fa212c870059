package cloudprovider_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const selectReservation = "capacityReservationSelectorTerms: [{name: base}]"

func reservedOffering(t *core.InstanceType) *core.Offering {
	return lo.FirstOrEmpty(t.Offerings.Compatible(core.ReservedRequirement))
}

func TestReservationsComeFirstAndAreCounted(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	id := f.Sim.AddReservation(ocisim.Reservation{Name: "base", AD: 2, Configs: []ocisim.ReservationConfig{
		// The grid has no size of 5 OCPUs.
		{Shape: e5, OCPUs: 5, MemoryGB: 20, Count: 4, Used: 1},
		{Shape: e4, OCPUs: 2, MemoryGB: 8, FaultDomain: 3, Count: 2, Used: 2},
	}})
	f.Ready("capacityReservationSelectorTerms: [{id: ocid1.capacityreservation.oc1.phx.deleted}, {name: base}]")
	expect.Equal(t, "beside one that is missing", reservedOffering(f.Types()[e5+"-5-20"]).ReservationCapacity, 3)
	f.Ready(selectReservation)
	open, full := reservedOffering(f.Types()[e5+"-5-20"]), reservedOffering(f.Types()[e4+"-2-8"])
	expect.Equal(t, "counts", fmt.Sprint(open.ReservationCapacity, full.ReservationCapacity, full.Available), "3 0 true")
	expect.Equal(t, "core counts the two apart", open.ReservationID() != full.ReservationID(), true)

	claims := lo.Times(6, func(int) *karpv1.NodeClaim { return f.Claim("1") })
	f.Must(errors.Join(f.CreateAll(claims)...))
	reserved := lo.Filter(claims, func(c *karpv1.NodeClaim, _ int) bool { return c.Labels[karpv1.CapacityTypeLabelKey] == "reserved" })
	expect.Equal(t, "reserved of six", len(reserved), 3)
	expect.Equal(t, "failed calls", len(f.Sim.State().Failed()), 0)
	expect.Equal(t, "reservation", lo.Must(f.Sim.Instance(reserved[0].Status.ProviderID)).ReservationID, id)
	expect.Says(t, id, reserved[0].Labels[v1alpha1.LabelCapacityReservationID])
	expect.Equal(t, "billed price", reserved[0].Annotations[v1alpha1.AnnotationHourlyPrice], "0.19")
	expect.Equal(t, "left", reservedOffering(f.Types()[e5+"-5-20"]).ReservationCapacity, 0)

	// A reservation that cannot be read is not gone.
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.ListComputeCapacityReservations}))
	f.Restart()
	expect.Says(t, f.Refresh().StatusConditions().Get(v1alpha1.ConditionShapesReady).Message, "use compute-capacity-reservations")
	expect.Equal(t, "drift", lo.Must(f.Provider.IsDrifted(t.Context(), reserved[0])), "")
	expect.Equal(t, "its type is kept", f.Types()[e5+"-5-20"] != nil, true)

	f.Sim.ClearFaults()
	f.Sim.RemoveReservation(id)
	expect.Equal(t, "ready", f.Refresh().StatusConditions().Root().IsTrue(), true)
	expect.Equal(t, "drift", lo.Must(f.Provider.IsDrifted(t.Context(), reserved[0])), "CapacityReservationDrifted")
}

func TestAReservationThatOthersFilledIsUnavailable(t *testing.T) {
	for _, status := range []int{400, 409, 500} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ReservationFullStatus: status}})
			r := ocisim.Reservation{Name: "base", AD: 1, Configs: []ocisim.ReservationConfig{{Shape: e4, OCPUs: 1, MemoryGB: 4, Count: 1}}}
			r.ID = f.Sim.AddReservation(r)
			f.Ready(selectReservation)
			r.Configs = []ocisim.ReservationConfig{{Shape: e4, OCPUs: 1, MemoryGB: 4, Count: 1, Used: 1}}
			f.Sim.AddReservation(r)

			_, instance := f.Launch("1", in(karpv1.CapacityTypeLabelKey, "reserved", "on-demand"))
			expect.Equal(t, "capacity type", instance.CapacityType, ocisim.OnDemand)
			expect.Equal(t, "unavailable", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "PHX-AD-1 reserved")
			expect.Equal(t, "failed calls", len(f.Sim.State().Failed()), 1)
		})
	}
}

func TestOnDemandStaysOutOfTheDefaultReservation(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{ADs: 1})
	f.Sim.AddReservation(ocisim.Reservation{Default: true, AD: 1, Configs: []ocisim.ReservationConfig{{Shape: e4, OCPUs: 1, MemoryGB: 4, Count: 1}}})
	_, instance := f.Launch("1", testbed.OnDemand)
	expect.Equal(t, "reservation", instance.ReservationID, "")
}
