package draingroup_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/disruptiontest"
)

var driftedReplica = disruptiontest.Node{Drifted: "Drifted", EditPod: disruptiontest.ReadyReplica}

func TestClosedGroupStartsNothingButRepairs(t *testing.T) {
	for why, spec := range map[string]string{
		"paused":         "spec: {paused: true}",
		"invalid window": "spec: {windows: [{schedule: '* * * * *', duration: 1h, timeZone: Nowhere}]}",
	} {
		for name, node := range disruptiontest.NodeForEachMethod {
			t.Run(why+"/"+name, func(t *testing.T) {
				l := disruptiontest.New(t)
				l.Group(1)
				l.Steer(spec)
				l.AddLike(node, "a")
				l.ExpectCount(lo.Ternary(name == "repair", 1, 0))
				l.Steer("spec: {paused: false, windows: null}")
				l.ExpectGoing("a")
			})
		}
	}
}

func TestInvalidWindowIsReportedWithItsFix(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Steer("spec: {windows: [{schedule: '0 22 * *', duration: 1h}]}")
	l.ExpectCondition("Ready", "give five cron fields")
}

// Berlin's summer time begins during the first of these nights, on 28 March 2027.
func TestDisruptionStartsOnlyInsideAWindow(t *testing.T) {
	l := disruptiontest.New(t)
	at := func(utc string) { l.Clock.SetTime(lo.Must(time.Parse(time.DateTime, utc))) }
	at("2027-03-27 20:58:00")
	l.Group(1)
	l.Steer("spec: {windows: [{schedule: '0 22 * * *', duration: 6h, timeZone: Europe/Berlin}]}")
	l.AddLike(driftedReplica, "a", "b", "c")
	l.ExpectGoing()
	l.ExpectWaitingFor("Window at 2027-03-27T21:00:00Z")
	at("2027-03-27 21:00:00")
	l.ExpectGoing("a")
	l.Finish("a")
	at("2027-03-28 02:59:00")
	l.ExpectGoing("b")
	l.Finish("b")
	at("2027-03-28 03:00:00")
	l.ExpectGoing()
	l.ExpectWaitingFor("Window at 2027-03-28T20:00:00Z")
	at("2027-03-28 20:00:00")
	l.ExpectGoing("c")
}

func TestSequentialGroupFinishesOneBucketBeforeTheNext(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1, "shard")
	l.Steer("spec: {bucketOrder: Sequential}")
	// Left to itself, core would take them in this order.
	for _, name := range []string{"y1", "x1", "y2", "x2"} {
		l.Add(disruptiontest.Node{Name: name, Drifted: "Drifted", Labels: map[string]string{"shard": name[:1]}})
	}
	for i, name := range []string{"y1", "y2", "x1", "x2"} {
		l.ExpectGoing(name)
		if got, want := l.Report(0).Progress, []string{"0/4", "1/4", "2/4", "3/4"}[i]; got != want {
			t.Errorf("the progress is %s, want %s", got, want)
		}
		l.Finish(name)
		l.Report(0)
	}
}

func TestSequentialGroupRemovesEmptyNodesOfOneBucketAtATime(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(5, "shard")
	l.Steer("spec: {bucketOrder: Sequential}")
	for _, name := range []string{"x1", "x2", "y1"} {
		l.Add(disruptiontest.Node{Name: name, Empty: true, Consolidatable: true, Labels: map[string]string{"shard": name[:1]}})
	}
	l.ExpectGoing("x1", "x2")
	l.ExpectWaitingFor("Bucket shard=x")
}

func TestSlotIsKeptUntilTheMovedPodsHaveSettled(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Steer("spec: {settleFor: 5m}")
	l.AddLike(driftedReplica, "a", "b")
	l.ExpectGoing("a")
	l.Replace("a")
	for _, ready := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionTrue} {
		l.SetPodReady("a", ready)
		l.Report(lo.Ternary(ready == corev1.ConditionTrue, 4*time.Minute, time.Hour))
		l.ExpectGoing()
	}
	l.ExpectWaitingFor("Pods from a to settle")
	l.Report(time.Minute)
	l.ExpectGoing("b")
}

func TestRolloutHaltsAfterFailuresInARowUntilItIsResumed(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Steer("spec: {haltAfterFailures: 2}")
	l.AddLike(driftedReplica, "a", "b", "c", "d", "e")
	l.Report(0)
	neverReady := func(name string) {
		l.ExpectGoing(name)
		l.Replace(name)
		l.Report(l.Deps.Timing.PodReadyTimeout / 2)
		l.ExpectGoing()
		l.Report(l.Deps.Timing.PodReadyTimeout)
	}
	neverReady("a")
	l.ExpectGoing("b")
	l.Replace("b")
	l.SetPodReady("b", corev1.ConditionTrue)
	l.Report(time.Minute)

	l.ExpectGoing("c")
	l.Fail("c")
	l.Report(time.Minute)
	l.ExpectCondition(v1alpha1.ConditionHalted, "")
	neverReady("d")
	l.ExpectGoing()
	l.ExpectCondition(v1alpha1.ConditionHalted, "pod default/d, which moved off node d, is not Ready")
	l.SetPodReady("d", corev1.ConditionTrue)
	l.Report(time.Hour)
	l.ExpectCondition(v1alpha1.ConditionHalted, "kubectl annotate --overwrite draingroup tier "+v1alpha1.AnnotationResume)

	l.Steer("metadata: {annotations: {" + v1alpha1.AnnotationResume + ": now}}")
	l.ExpectCondition(v1alpha1.ConditionHalted, "")
	l.ExpectGoing("e")
}

func TestCommandThatDiedWithAnEarlierProcessIsNoFailure(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(1)
	l.Steer("spec: {haltAfterFailures: 1}")
	l.AddLike(driftedReplica, "a")
	l.ExpectGoing("a")
	l.Fail("a")
	// This is the DrainGroup controller's first round.
	l.Report(time.Minute)
	l.ExpectGoing("a")
}

func TestLossInAnotherBucketHoldsBothAndDoesNotChangeTheOrder(t *testing.T) {
	l := disruptiontest.New(t)
	l.Group(2, "shard")
	l.Steer("spec: {bucketOrder: Sequential}")
	add := func(name string, node disruptiontest.Node) {
		node.Name, node.Labels = name, map[string]string{"shard": name[:1]}
		l.Add(node)
	}
	add("x1", driftedReplica)
	l.ExpectGoing("x1")
	add("y1", l.DueIn(time.Minute))
	add("y2", driftedReplica)
	add("x2", driftedReplica)
	l.Enforce(0)
	l.ExpectGoing("x1", "y1")
	l.Finish("x1")
	l.Drop("y1")
	l.Report(0)
	l.ExpectGoing("x2")
}

// That is what a StatefulSet does while one of its earlier pods is not Ready.
func TestPodThatIsNeverRecreatedIsAFailure(t *testing.T) {
	for replicas, halts := range map[int32]bool{1: true, 0: false} {
		l := disruptiontest.New(t)
		l.Group(1)
		l.Steer("spec: {haltAfterFailures: 1}")
		l.Create(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "a", Namespace: "default"}, Spec: appsv1.StatefulSetSpec{Replicas: &replicas}})
		l.AddLike(driftedReplica, "a", "b")
		l.ExpectGoing("a")
		l.Replace("a")
		lo.Must0(l.Kube.Delete(l.Ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", Namespace: "default"}}))
		l.Report(time.Minute)
		l.ExpectCount(lo.Ternary(halts, 0, 1))
		l.Report(l.Deps.Timing.PodReadyTimeout)
		l.ExpectCondition(v1alpha1.ConditionHalted, lo.Ternary(halts, "StatefulSet default/a has not replaced its pods", ""))
	}
}
