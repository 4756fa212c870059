package standbynodes_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// The claim comes before the controller has seen the change.
func TestStaleStandbyNodeIsNeverStartedAndIsReplaced(t *testing.T) {
	for name, change := range map[string]func(*fixture, string){
		"user data":       func(f *fixture, _ string) { f.Ready(keepOne, `userData: "#!/bin/sh"`) },
		"subnet":          func(f *fixture, _ string) { f.Ready(keepOne, "subnetSelectorTerms: [{name: pods}]") },
		"security groups": func(f *fixture, _ string) { f.Ready(keepOne, "networkSecurityGroupSelectorTerms: [{name: workers}]") },
		"image":           func(f *fixture, _ string) { f.Ready(keepOne, "image: {family: Ubuntu}") },
		"age":             func(f *fixture, _ string) { f.Time.Skip(168 * time.Hour) },
		"terminated":      func(f *fixture, id string) { f.Must(f.Sim.Kill(id)) },
		"started by hand": func(f *fixture, id string) { f.Must(f.Cloud.Start(f.t.Context(), id, "by-hand")) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "standby: {minNodes: 2}")
			stopped := f.awaitStandby(2)
			for _, id := range stopped {
				change(f, id)
			}
			claim, got := f.Launch("1", testbed.OnDemand)
			expect.Equal(t, "a stale one was used", lo.Contains(stopped, got.ID), false)
			f.join(claim)
			f.until("the end of both", func() bool { return !f.instance(stopped[0]).Alive() && !f.instance(stopped[1]).Alive() })
			f.until("a new one", func() bool { return len(f.standbyNodes()) > 0 && !lo.Contains(stopped, f.standbyNodes()[0].InstanceID) })
			f.awaitNoLeak()
		})
	}
}

func TestSuccessorIsStoppedBeforeAStandbyNodeReachesItsAge(t *testing.T) {
	f := newFixture(t, "standby: {minNodes: 1, maxAge: 10h}")
	old := f.awaitStandby(1)[0]
	f.Time.Skip(9 * time.Hour)
	f.until("its successor", func() bool {
		return len(f.standbyNodes()) == 2 && f.standbyNodes()[1].State == v1alpha1.StandbyStopped || !f.instance(old).Alive()
	})
	expect.Equal(t, "the old one is still there", f.instance(old).Alive(), true)
	f.awaitStandby(1, old)
}

func TestNoInstanceOrVolumeOutlastsTheFieldTheNodePoolOrTheNodeClass(t *testing.T) {
	const volume = "blockVolumes: [{size: 50Gi}]"
	for name, remove := range map[string]func(*fixture){
		"field":     func(f *fixture) { f.Ready(volume) },
		"NodePool":  func(f *fixture) { f.Remove(f.pool) },
		"NodeClass": func(f *fixture) { f.Remove(f.Refresh()) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, keepOne, volume)
			f.awaitStandby(1)
			f.Ready("standby: {minNodes: 2}", volume)
			f.joining = false
			f.until("a second that is booting", func() bool { return len(f.Sim.State().LiveVolumes()) == 2 })
			remove(f)
			f.until("an empty cloud", func() bool {
				return len(f.Sim.State().Live())+len(f.Sim.State().LiveVolumes())+len(f.StoredClaims())+len(f.standbyNodes()) == 0
			})
		})
	}
}

func TestNodeClassIsKeptUntilItsStandbyNodesHaveEnded(t *testing.T) {
	f := newFixture(t, keepOne)
	f.awaitStandby(1)
	class := f.Refresh()
	f.Remove(class)
	f.Refresh()
	f.WantEvent("WaitingForStandbyNodes", "1 standby")
	f.awaitStandby(0)
	lo.Must(f.NewNodeClassController().Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(class)}))
	expect.Equal(t, "the NodeClass has gone", apierrors.IsNotFound(f.Kube.Get(t.Context(), client.ObjectKeyFromObject(class), class)), true)
}

func TestInstanceThatAPersonStoppedIsNeverTakenForAStandbyNode(t *testing.T) {
	f := newFixture(t)
	working, _ := f.Launch("1", testbed.OnDemand)
	f.join(working)
	_, orphan := f.Launch("1", testbed.OnDemand)
	f.step()
	f.Ready(keepOne)
	f.until("a node that is being prepared", func() bool {
		return lo.CountBy(f.StoredClaims(), func(claim *karpv1.NodeClaim) bool { return claim.Status.NodeName != "" }) == 2
	})
	f.Remove(&karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: orphan.Name}})
	byHand := lo.Map(f.Sim.State().Live(), func(in ocisim.Instance, _ int) string {
		f.Must(f.Sim.Stop(in.ID))
		return in.ID
	})
	prepared := f.instance(byHand[2])
	byHand = append(byHand, f.Sim.Inject(ocisim.Instance{State: ocisim.Stopped, Shape: prepared.Shape, FreeformTags: prepared.FreeformTags, Created: time.Now()}))

	f.steps(2)
	expect.Equal(t, "standby nodes", len(f.standbyNodes()), 0)
	_, got := f.Launch("1", testbed.OnDemand)
	expect.Equal(t, "the claim got one of them", lo.Contains(byHand, got.ID), false)
	f.awaitStandby(1, byHand...)
	expect.Equal(t, "the clone is left alone", f.instance(byHand[3]).State, ocisim.Stopped)
	expect.Equal(t, "the working node is left alone", f.instance(byHand[0]).State, ocisim.Stopped)
}

func TestNodeThatHasRunAPodDoesNotBecomeAStandbyNode(t *testing.T) {
	for moment, recorded := range map[string]int{"while it settles": 0, "as it is stopped": 1} {
		t.Run(moment, func(t *testing.T) {
			f := newFixture(t, keepOne)
			f.until("the moment", func() bool {
				return len(f.StoredClaims()) == 1 && f.StoredClaims()[0].Status.NodeName != "" && len(f.standbyNodes()) == recorded
			})
			claim := f.StoredClaims()[0]
			f.addPods(claim, 1, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
			f.awaitStandby(1, claim.Status.ProviderID)
			expect.Equal(t, "alive", f.instance(claim.Status.ProviderID).Alive(), false)
		})
	}
}

func TestStandbyNodeIsNoOrphanAndOutlastsAnOutage(t *testing.T) {
	f := newFixture(t, keepOne)
	stopped := f.awaitStandby(1)[0]
	f.restart()
	f.Poll(4)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied}))
	f.Time.Skip(time.Minute)
	expect.Equal(t, "the listing failed", f.TryPoll() != nil, true)
	f.Must(f.controller.Poll(t.Context()))
	f.Sim.ClearFaults()
	f.steps(3)
	expect.Equal(t, "standby node", f.standbyNodes()[0].InstanceID, stopped)
	f.WantTerminations(0)
}

func TestStandbyNodeThatHasJoinedUnaskedIsDrainedBeforeItIsTerminated(t *testing.T) {
	f := newFixture(t, keepOne)
	stopped := f.awaitStandby(1)[0]
	f.Must(f.Cloud.Start(t.Context(), stopped, "by-hand"))
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "unasked"}, Spec: corev1.NodeSpec{ProviderID: stopped, Taints: []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}}}
	f.Store(node)
	f.until("its drain", func() bool { return f.Draining(node) })
	expect.Equal(t, "alive", f.instance(stopped).Alive(), true)
	expect.Equal(t, "recorded", lo.ContainsBy(f.standbyNodes(), func(n v1alpha1.StandbyNode) bool { return n.InstanceID == stopped }), false)
	f.FinishDrain(node)
	f.until("its end", func() bool { return !f.instance(stopped).Alive() })
}
