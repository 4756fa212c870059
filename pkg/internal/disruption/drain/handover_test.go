package drain

import (
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/operator/injection"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
)

// asCore returns the client of core's controllers.
func (f *fixture) asCore() client.Client {
	return coreadapter.WithDrainer{Client: f.Kube, Drainer: Handover{Kube: f.Kube, Clock: f.Clock}}
}

// deleteOldClaim deletes the claim "a-old" as a user does, and then its Node as core does.
func (f *fixture) deleteOldClaim() {
	const name = "a-old"
	f.must(f.Kube.Delete(f.ctx, f.claim(name)))
	f.Cluster.UpdateNodeClaim(f.claim(name))
	f.must(f.asCore().Delete(f.ctx, f.node(name)))
}

// disrupt does to the claim what core's disruption queue does.
func (f *fixture) disrupt(claim *karpv1.NodeClaim, reason karpv1.DisruptionReason) {
	claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{Type: karpv1.ConditionTypeDisruptionReason, Status: metav1.ConditionTrue, Reason: string(reason)})
	f.must(f.Kube.Update(f.ctx, claim))
	f.Cluster.MarkForDeletion(claim.Status.ProviderID)
	f.must(f.asCore().Delete(injection.WithControllerName(f.ctx, new(disruption.Queue).Name()), claim))
}

func (f *fixture) hasNode(name string) bool {
	return f.Kube.Get(f.ctx, client.ObjectKey{Name: name}, &corev1.Node{}) == nil
}

func TestCoreLeavesTheDrainToTheMover(t *testing.T) {
	for name, c := range map[string]struct {
		reason               karpv1.DisruptionReason
		grace                *metav1.Duration
		pods                 int
		claimStays, nodeHeld bool
	}{
		"drift":                               {karpv1.DisruptionReasonDrifted, nil, 1, true, true},
		"drift with a terminationGracePeriod": {karpv1.DisruptionReasonDrifted, &metav1.Duration{Duration: time.Hour}, 1, false, true},
		"an empty node":                       {karpv1.DisruptionReasonEmpty, nil, 0, false, false},
		"repair":                              {karpv1.DisruptionReasonUnhealthy, nil, 1, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := rolling(t, c.pods)
			claim := f.claim("a-old")
			claim.Spec.TerminationGracePeriod = c.grace
			f.disrupt(claim, c.reason)
			record, evacuating := Of(f.claim("a-old"))
			f.check(evacuating == c.claimStays && f.claim("a-old").DeletionTimestamp.IsZero() == c.claimStays, "the claim should be either annotated or deleted, as its cause says")
			f.check(!evacuating || record.Reason == string(c.reason), "the evacuation has another reason than core's")
			f.must(f.asCore().Delete(f.ctx, f.node("a-old")))
			f.check(f.hasNode("a-old") == c.nodeHeld, "the Node should stay just while it has pods for the mover")
		})
	}
}

func TestDeletedClaimKeepsItsNodeUntilItsPodsHaveMovedAndStopped(t *testing.T) {
	f := rolling(t, 1, func(pod *corev1.Pod) { pod.Finalizers = []string{"example.com/slow-to-stop"} })
	f.deleteOldClaim()
	f.after(0, 1)
	f.expectReleased(1)
	f.serve(1, "a-new")
	f.after(1, 1)
	f.check(f.hasNode("a-old"), "core would end the instance during the pod's grace period")

	pod := &corev1.Pod{}
	f.must(f.Kube.Get(f.ctx, client.ObjectKey{Namespace: "default", Name: "app-1"}, pod))
	pod.Finalizers = nil
	f.must(f.Kube.Update(f.ctx, pod))
	f.after(1, 0)
	f.check(!f.hasNode("a-old"), "the empty Node was not handed to core")
}

func TestDeletionFinishesWithNowhereToGoAndNamesWhatProtectsPods(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(8, "a-old")
	f.serve(1, "a-old", protected)
	f.must(f.Kube.Delete(f.ctx, &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default"}}))
	f.deleteOldClaim()
	f.after(0, 9)
	f.after(10, 1)
	f.expectEvent("Evicting", "no node has room")
	f.serve(1, "a-old")
	f.budget(0)
	f.after(10, 2)
	f.expectEvent("DrainBlocked", "pod default/app-9 has the annotation karpenter.sh/do-not-disrupt")
	f.expectEvent("DrainBlocked", "PodDisruptionBudget default/app allows no eviction")
}

func TestDeletionEvictsAPodWhoseSuccessorIsNeverReady(t *testing.T) {
	f := rolling(t, 1)
	f.deleteOldClaim()
	f.after(0, 1)
	f.after(600, 1)
	f.after(1, 0)
}

func TestTerminationGracePeriodBoundsTheDrainAndBuysNoRoomEarly(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-old")
	f.deploy(1, "a-old", protected)
	claim := f.claim("a-old")
	claim.Annotations = map[string]string{karpv1.NodeClaimTerminationTimestampAnnotationKey: f.clock.Now().Add(time.Hour).Format(time.RFC3339)}
	f.must(f.Kube.Update(f.ctx, claim))
	f.deleteOldClaim()
	f.after(3566, 1)
	f.check(f.launched() == 0, "a node was bought for a pod that may stay for an hour")
	f.after(1, 0)
}
