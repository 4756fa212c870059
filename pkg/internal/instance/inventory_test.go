package instance_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func withID(providerID string) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{Status: karpv1.NodeClaimStatus{ProviderID: providerID}}
}

func TestDeleteIsNotFoundOnlyOnceTheInstanceHasEnded(t *testing.T) {
	for _, status := range []int{204, 404, 409} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{TerminateAgainStatus: status, ListLag: ocisim.None}})
			claim, instance := f.Launch("1")
			f.Eventually("not-found", func() bool {
				err := f.Provider.Delete(t.Context(), claim)
				f.Must(core.IgnoreNodeClaimNotFoundError(err))
				return err != nil
			})
			ended := lo.Must(f.Sim.Instance(instance.ID))
			expect.Equal(t, "state", ended.State, ocisim.Terminated)
			expect.Equal(t, "terminate calls", ended.TerminateCalls, 1)

			// This one ends between a listing and Delete.
			claim, instance = f.Launch("1")
			lo.Must(f.Provider.List(t.Context()))
			f.Must(f.Sim.Kill(instance.ID))
			f.Eventually("its end", func() bool { return lo.Must(f.Sim.Instance(instance.ID)).State == ocisim.Terminated })
			f.Must(f.Provider.Delete(t.Context(), claim))
		})
	}
}

func TestForeignInstancesAreNeitherListedNorTerminated(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	_, ours := f.Launch("1")
	theirs := f.Sim.Inject(ocisim.Instance{FreeformTags: lo.Assign(ours.FreeformTags, map[string]string{v1alpha1.TagCluster: ocisim.OtherClusterID})})
	for _, id := range []string{theirs, f.Sim.Inject(ocisim.Instance{}), "aws:///us-east-1a/i-1", "ocid1.instance.oc1.phx.never"} {
		expect.Equal(t, id, core.IsNodeClaimNotFoundError(f.Provider.Delete(t.Context(), withID(id))), true)
	}
	f.Time.Skip(time.Hour)
	f.Must(f.Liveness.Poll(t.Context()))
	expect.Equal(t, "terminate calls", f.Sim.State().Calls[ocisim.TerminateInstance], 0)
	listed := lo.Must(f.Provider.List(t.Context()))
	if len(listed) != 1 || listed[0].Status.ProviderID != ours.ID {
		t.Errorf("listed %v", listed)
	}
}

func TestAFailedReadNeverMeansGone(t *testing.T) {
	for _, kind := range []ocisim.FaultKind{ocisim.Denied, ocisim.Throttle, ocisim.Outage} {
		t.Run(string(kind), func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{})
			claim, _ := f.Launch("1")
			f.Time.Skip(time.Hour)
			f.Must(f.Sim.AddFault(ocisim.Fault{Kind: kind}))
			_, getErr := f.Provider.Get(t.Context(), claim.Status.ProviderID)
			_, listErr := f.Provider.List(t.Context())
			for call, err := range map[string]error{"Get": getErr, "List": listErr, "Delete": f.Provider.Delete(t.Context(), claim)} {
				if err == nil || core.IsNodeClaimNotFoundError(err) {
					t.Errorf("%s returned %v", call, err)
				}
			}
			f.Refresh()
			expect.Equal(t, "drift", lo.Must(f.Provider.IsDrifted(t.Context(), claim)), "")
			expect.Equal(t, "instance types", len(f.Types()) > 0, true)
		})
	}
}

func TestANewInstanceIsNotGoneWhileOCILags(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: time.Hour, GetLag: time.Hour}})
	claim, _ := f.Launch("1")
	expect.Equal(t, "listed", len(lo.Must(f.Provider.List(t.Context()))), 1)
	expect.Equal(t, "gone", core.IsNodeClaimNotFoundError(f.Provider.Delete(t.Context(), claim)), false)

	// Past the lag that is allowed for, the instance is asked for by itself.
	f.Sim.SetBehaviours(ocisim.Behaviours{ListLag: time.Hour})
	f.Time.Skip(10 * time.Minute)
	expect.Equal(t, "listed later", len(lo.Must(f.Provider.List(t.Context()))), 1)
}

func TestNodesStayListedAfterTheirNodeClassMovesCompartment(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: ocisim.None}})
	f.Ready("compartmentID: " + ocisim.OtherCompartmentID)
	f.Launch("1")
	f.Ready()
	f.Restart()
	f.Time.Skip(time.Hour)
	expect.Equal(t, "listed", len(lo.Must(f.Provider.List(t.Context()))), 1)
	expect.Equal(t, "single reads", f.Sim.State().Calls[ocisim.GetInstance], 0)
}

func TestReadsGrowWithPagesAndNotWithNodes(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Behaviours: ocisim.Behaviours{ListLag: ocisim.None, PageSize: 20}})
	claims := lo.Times(60, func(int) *karpv1.NodeClaim { return lo.T2(f.Launch("1")).A })
	f.Sim.ResetCounts()
	f.Must(f.Liveness.Poll(t.Context()))
	for _, claim := range claims {
		lo.Must(f.Provider.Get(t.Context(), claim.Status.ProviderID))
		lo.Must(f.Provider.IsDrifted(t.Context(), claim))
	}
	expect.Equal(t, "calls for 60 nodes", f.Sim.State().TotalCalls(), 3)
}

func TestRebootResetsOnDemandOnceAndRefusesSpot(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	claim, instance := f.Launch("1", testbed.OnDemand)
	f.Eventually("it run", func() bool { return lo.Must(f.Sim.Instance(instance.ID)).State == ocisim.Running })
	f.Must(f.Provider.Reboot(t.Context(), claim, "first"))
	f.Must(f.Provider.Reboot(t.Context(), claim, "first"))
	expect.Equal(t, "actions", fmt.Sprint(lo.Must(f.Sim.Instance(instance.ID)).Actions), "[RESET]")

	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.InstanceAction}))
	expect.Equal(t, "without permission", core.IsNodeRebootFailedError(f.Provider.Reboot(t.Context(), claim, "second")), true)
	claim, _ = f.Launch("1", testbed.Spot)
	f.Sim.ResetCounts()
	expect.Equal(t, "spot", core.IsNodeRebootFailedError(f.Provider.Reboot(t.Context(), claim, "third")), true)
	expect.Equal(t, "calls for spot", f.Sim.State().Calls[ocisim.InstanceAction], 0)
}
