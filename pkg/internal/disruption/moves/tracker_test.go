package moves

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

type story struct {
	*tracker
	t      *testing.T
	time   *clocktesting.FakeClock
	routes map[types.UID]string
	pods   int
}

func newStory(t *testing.T) *story {
	s := &story{t: t, time: clocktesting.NewFakeClock(time.Now()), routes: map[types.UID]string{}}
	s.tracker = newTracker(s.time, func(uid types.UID) string { return s.routes[uid] })
	return s
}

func (s *story) pod(ownerKind, name, node string) *corev1.Pod {
	s.pods++
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, UID: types.UID(rune('a' + s.pods)),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, UID: types.UID(ownerKind), Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
}

func claimOf(node string, annotations map[string]string) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}, Status: karpv1.NodeClaimStatus{NodeName: node}}
}

// evacuated returns the claim of the node "old".
func evacuated(reason string) *karpv1.NodeClaim {
	return claimOf("old", map[string]string{v1alpha1.AnnotationEvacuation: `{"reason":"` + reason + `"}`})
}

func (s *story) evict(pod *corev1.Pod) *corev1.Pod {
	stopping := pod.DeepCopy()
	stopping.DeletionTimestamp = new(metav1.Now())
	s.podChanged(pod, stopping)
	return stopping
}

// wantNext adds a pod, and checks which pod it is taken to succeed and why.
func (s *story) wantNext(ownerKind, name, predecessor, reason string) {
	s.t.Helper()
	pod := s.pod(ownerKind, name, "new")
	s.podAdded(pod)
	if m, _ := s.toWrite(pod); m.Pod != predecessor || m.Reason != reason {
		s.t.Errorf("pod %s: want %q for %q, got %+v", name, predecessor, reason, m)
	}
}

func TestEachPodThatLeavesHasOneSuccessor(t *testing.T) {
	s := newStory(t)
	s.claimChanged(evacuated("Underutilized"))
	crowding := s.pod("ReplicaSet", "crowding", "staying")
	s.routes[crowding.UID] = "Spreading"
	s.evict(s.pod("ReplicaSet", "rolled", "staying"))
	s.evict(s.pod("ReplicaSet", "first", "old"))
	s.evict(crowding)
	s.wantNext("Job", "of another owner", "", "")
	s.wantNext("ReplicaSet", "a", "crowding", "Spreading")
	s.wantNext("ReplicaSet", "b", "first", "Underutilized")
	s.wantNext("ReplicaSet", "scaled up", "", "")
}

func TestAPodThatWasNotReplacedExplainsNoLaterPod(t *testing.T) {
	s := newStory(t)
	s.claimChanged(evacuated("Underutilized"))
	stopping := s.evict(s.pod("ReplicaSet", "scaled down", "old"))
	s.time.Step(2 * successorWithin)
	s.podGone(stopping)
	s.wantNext("ReplicaSet", "scaled up", "", "")

	serving := s.pod("ReplicaSet", "put back", "old")
	released := serving.DeepCopy()
	released.Annotations = map[string]string{v1alpha1.AnnotationReleased: "{}"}
	s.podChanged(serving, released)
	s.podChanged(released, serving)
	s.wantNext("ReplicaSet", "scaled up", "", "")
}

func TestAStatefulSetsSuccessorHasTheSameNameHoweverLateItComes(t *testing.T) {
	s := newStory(t)
	claim := evacuated("Drifted")
	claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "ImageDrifted", "")
	s.claimChanged(claim)
	stopping := s.evict(s.pod("StatefulSet", "db-0", "old"))
	s.wantNext("StatefulSet", "db-1", "", "")
	s.time.Step(time.Hour)
	s.podGone(stopping)
	s.wantNext("StatefulSet", "db-0", "db-0", "ImageDrifted")
}

func TestPodsThatOutliveTheirClaimAreExplainedUntilItsAddressIsReused(t *testing.T) {
	s := newStory(t)
	lost := claimOf("10.0.10.7", map[string]string{v1alpha1.AnnotationPreempted: "true"})
	lost.DeletionTimestamp = new(metav1.Now())
	s.claimChanged(lost)
	s.claimGone(lost)
	s.podGone(s.pod("ReplicaSet", "stranded", "10.0.10.7"))
	s.wantNext("ReplicaSet", "a", "stranded", "Preempted")

	s.claimChanged(claimOf("10.0.10.7", nil))
	s.evict(s.pod("ReplicaSet", "rolled", "10.0.10.7"))
	s.wantNext("ReplicaSet", "b", "", "")
}

func TestANodeThatWentLongAgoExplainsNothingOnAManagedNodeWithItsAddress(t *testing.T) {
	s := newStory(t)
	claim := evacuated("Underutilized")
	s.claimChanged(claim)
	s.claimGone(claim)
	s.time.Step(2 * nodeRemembered)
	s.evict(s.pod("ReplicaSet", "rolled", "old"))
	s.wantNext("ReplicaSet", "a", "", "")
}

func TestASuccessorIsKnownBeforeItsAnnotationIsWrittenAndWhileTheCacheLacksIt(t *testing.T) {
	s := newStory(t)
	s.claimChanged(evacuated("Underutilized"))
	s.evict(s.pod("ReplicaSet", "first", "old"))
	pod := s.pod("ReplicaSet", "second", "")
	s.podAdded(pod)
	before := s.madeBy(pod)
	s.written(pod)
	if !before.ByConsolidation() || s.madeBy(pod) != before {
		t.Errorf("got %+v, and then %+v", before, s.madeBy(pod))
	}
}

func TestAnOperatorsPodThatStopsSlowlyStillHasASuccessor(t *testing.T) {
	s := newStory(t)
	s.claimChanged(evacuated("Underutilized"))
	stopping := s.evict(s.pod("Cluster", "first", "old"))
	s.time.Step(10 * time.Minute)
	s.podGone(stopping)
	s.wantNext("Cluster", "second", "first", "Underutilized")
}
