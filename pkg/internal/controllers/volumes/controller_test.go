package volumes_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/volumes"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

const twoVolumes = "blockVolumes: [{size: 50Gi}, {size: 60Gi}]"

type tenancy struct {
	*testbed.Fixture
	t          *testing.T
	controller *volumes.Controller
}

func newTenancy(t *testing.T, fields ...string) *tenancy {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex"), Behaviours: ocisim.Behaviours{ListLag: ocisim.None, TerminateDelay: ocisim.None}})
	f.Ready(fields...)
	return &tenancy{f, t, f.NewVolumesController()}
}

// sweep lets enough time pass for any instance to be listed, and makes a round.
func (f *tenancy) sweep() error {
	f.Time.Skip(2 * time.Minute)
	_, err := f.Inventory.List(f.t.Context())
	f.Must(err)
	return f.controller.Sweep(f.t.Context())
}

func (f *tenancy) awaitEnd(id string) {
	f.Eventually("the instance end", func() bool { return lo.Must(f.Sim.Instance(id)).State == ocisim.Terminated })
}

// preempted launches an instance, and has OCI take it back.
func (f *tenancy) preempted() {
	claim, instance := f.Launch("1")
	lo.Must(f.Sim.Preempt(ocisim.Preemption{InstanceID: instance.ID}))
	f.awaitEnd(instance.ID)
	f.Must(f.Kube.Delete(f.t.Context(), claim))
}

func (f *tenancy) expectVolumes(when string, want int) {
	f.t.Helper()
	if left := f.Sim.State().LiveVolumes(); len(left) != want {
		f.t.Fatalf("%s, want %d volumes, got %+v", when, want, left)
	}
}

func volumeName(clusterID string, clusterUID, claim types.UID) string {
	return bootstrap.VolumeOwner{Cluster: bootstrap.ClusterDigest(clusterID, clusterUID), NodeClass: "default", Claim: claim}.VolumeName(0)
}

func TestTerminatingAnInstanceDeletesItsVolumes(t *testing.T) {
	f := newTenancy(t, twoVolumes)
	claim, instance := f.Launch("1")
	f.Must(f.sweep())
	f.expectVolumes("while it runs", 2)
	f.Must(f.Provider.Delete(t.Context(), claim))
	f.awaitEnd(instance.ID)
	f.expectVolumes("afterwards", 0)
}

func TestTheVolumesOfPreemptedAndFailedInstancesAreDeleted(t *testing.T) {
	f := newTenancy(t, twoVolumes)
	f.Launch("1")
	f.preempted()
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.LateCapacity, Count: 1}))
	_, failed := f.Launch("1")
	f.awaitEnd(failed.ID)
	f.expectVolumes("before the sweep", 6)
	f.Must(f.sweep())
	f.expectVolumes("after it", 2)
}

func TestVolumesAreFoundAfterARestartAndAnEditThatLeavesTheirCompartment(t *testing.T) {
	f := newTenancy(t, twoVolumes, "compartmentID: "+ocisim.OtherCompartmentID)
	f.preempted()
	f.Ready()
	f.Restart()
	f.controller = f.NewVolumesController()
	f.Must(f.sweep())
	f.expectVolumes("after the sweep", 0)
	f.Must(f.sweep())
	f.Must(f.sweep())
	f.Sim.ResetCounts()
	f.Must(f.sweep())
	if calls := f.Sim.State().Calls[ocisim.ListVolumes]; calls > 0 || len(f.Refresh().Status.VolumeCompartmentIDs) > 0 {
		t.Errorf("with no volumes left, a round makes %d calls for %v", calls, f.Refresh().Status.VolumeCompartmentIDs)
	}
}

func TestADeletedNodeClassStaysUntilItsVolumesAreGone(t *testing.T) {
	f := newTenancy(t, twoVolumes)
	f.preempted()
	class := f.Refresh()
	f.Must(f.Kube.Delete(t.Context(), class))
	released := func() bool {
		_, err := f.NewNodeClassController().Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(class)})
		f.Must(err)
		return apierrors.IsNotFound(f.Kube.Get(t.Context(), client.ObjectKeyFromObject(class), class))
	}
	if released() {
		t.Fatal("the NodeClass went before its volumes")
	}
	for range 3 {
		f.Must(f.sweep())
	}
	if f.expectVolumes("in the end", 0); !released() {
		t.Errorf("the NodeClass is kept: %+v", class.Status)
	}
}

func TestNoVolumeIsDeletedThatIsNotProvablyALeftover(t *testing.T) {
	f := newTenancy(t, twoVolumes)
	ours := volumeName(ocisim.ClusterID, testbed.ClusterUID, "gone")
	kept := lo.Map([]ocisim.Volume{
		{Name: "database"},
		{Name: volumeName(ocisim.OtherClusterID, testbed.ClusterUID, "gone")},
		{Name: ours + "-keep"},
		{Name: "copy of " + ours},
		{Name: ours, ClonedFrom: "ocid1.volume.oc1.phx.original"},
		{Name: ours, InstanceID: f.Sim.Inject(ocisim.Instance{})},
		// This one is so new that its instance may not be listed yet.
		{Name: ours, Created: f.Time.Now().Add(90 * time.Second)},
	}, func(v ocisim.Volume, _ int) string { return f.Sim.AddVolume(v) })
	_, running := f.Launch("1")
	// The user has detached this one from a node that still runs.
	kept = append(kept, f.Sim.AddVolume(ocisim.Volume{Name: running.Request.LaunchVolumeAttachments[0].Create.DisplayName}))
	leftover := f.Sim.AddVolume(ocisim.Volume{Name: ours})

	f.Must(f.sweep())
	left := lo.Map(f.Sim.State().LiveVolumes(), func(v ocisim.Volume, _ int) string { return v.ID })
	if !lo.Every(left, kept) || slices.Contains(left, leftover) || f.Sim.State().Calls[ocisim.DeleteVolume] != 1 {
		t.Errorf("want %v kept and one call that deletes %s, got %+v", kept, leftover, f.Sim.State().Volumes)
	}
}

func TestTheVolumesOfAnotherClusterWithTheSameIDAreKept(t *testing.T) {
	f := newTenancy(t, twoVolumes)
	f.preempted()
	system := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: "another"}}
	f.Must(f.Kube.Update(t.Context(), system))
	f.Must(f.sweep())
	f.expectVolumes("after the sweep", 2)
}

// The names that the first releases gave do not tell two clusters with one ID apart.
func TestAVolumeOfTheFirstReleasesIsDeletedOnlyIfItsInstanceWasOurs(t *testing.T) {
	f := newTenancy(t, twoVolumes)
	claim := f.Claim("1")
	claim.Status.ProviderID = f.Sim.Inject(ocisim.Instance{FreeformTags: map[string]string{v1alpha1.TagCluster: ocisim.ClusterID, v1alpha1.TagNodeClaim: string(claim.UID)}})
	f.Must(f.Kube.Update(t.Context(), claim))
	f.Sim.AddVolume(ocisim.Volume{Name: volumeName(ocisim.ClusterID, "", claim.UID)})
	unknown := f.Sim.AddVolume(ocisim.Volume{Name: volumeName(ocisim.ClusterID, "", "unknown")})
	f.Must(f.sweep())
	f.expectVolumes("while the instance runs", 2)

	f.Must(f.Sim.Kill(claim.Status.ProviderID))
	f.awaitEnd(claim.Status.ProviderID)
	f.Must(f.Kube.Delete(t.Context(), claim))
	f.Must(f.sweep())
	if left := f.Sim.State().LiveVolumes(); len(left) != 1 || left[0].ID != unknown {
		t.Errorf("want only %s left, got %+v", unknown, left)
	}
}

func TestAFailedReadDeletesNothingAndARefusalShowsInTheStatus(t *testing.T) {
	for _, operation := range []ocisim.Operation{ocisim.ListInstances, ocisim.ListVolumes, ocisim.ListVolumeAttachments, ocisim.DeleteVolume} {
		t.Run(string(operation), func(t *testing.T) {
			f := newTenancy(t, twoVolumes)
			f.preempted()
			f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: operation}))
			_ = f.sweep()
			f.expectVolumes("after the sweep", 2)
			if message := f.Refresh().StatusConditions().Root().Message; !strings.Contains(message, string(operation)) {
				t.Errorf("the status says %q", message)
			}
		})
	}
}

func TestVolumesHaveTheNamesThatTenanciesHold(t *testing.T) {
	owner := bootstrap.VolumeOwner{Cluster: bootstrap.ClusterDigest("ab", "c"), NodeClass: "web.v2", Claim: "0a-1b"}
	const name = "karpenter-oci_ba7816bf8f01cfea414140de5dae2223_web.v2_0a-1b_9"
	if read, ours := bootstrap.OwnerOfVolume(name); owner.VolumeName(9) != name || !ours || read != owner {
		t.Errorf("wrote %s, and read %+v", owner.VolumeName(9), read)
	}
}
