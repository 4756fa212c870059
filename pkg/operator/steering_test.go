package operator

import (
	"testing"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

var driftedReplica = loopNode{drifted: "Drifted", editPod: readyReplica}

func TestClosedGroupStartsNothingButRepairs(t *testing.T) {
	for why, spec := range map[string]string{
		"paused":         "spec: {paused: true}",
		"invalid window": "spec: {windows: [{schedule: '* * * * *', duration: 1h, timeZone: Nowhere}]}",
	} {
		for name, node := range loopMethods {
			t.Run(why+"/"+name, func(t *testing.T) {
				l := newLoop(t)
				l.group(1)
				l.steer(spec)
				l.addLike(node, "a")
				l.expectCount(lo.Ternary(name == "repair", 1, 0))
				l.steer("spec: {paused: false, windows: null}")
				l.expectGoing("a")
			})
		}
	}
}

func TestInvalidWindowIsReportedWithItsFix(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.steer("spec: {windows: [{schedule: '0 22 * *', duration: 1h}]}")
	l.expectCondition("Ready", "give five cron fields")
}

// Berlin's summer time begins during the first of these nights, on 28 March 2027.
func TestDisruptionStartsOnlyInsideAWindow(t *testing.T) {
	l := newLoop(t)
	at := func(utc string) { l.clock.SetTime(lo.Must(time.Parse(time.DateTime, utc))) }
	at("2027-03-27 20:58:00")
	l.group(1)
	l.steer("spec: {windows: [{schedule: '0 22 * * *', duration: 6h, timeZone: Europe/Berlin}]}")
	l.addLike(driftedReplica, "a", "b", "c")
	l.expectGoing()
	l.expectWaitingFor("Window at 2027-03-27T21:00:00Z")
	at("2027-03-27 21:00:00")
	l.expectGoing("a")
	l.finish("a")
	at("2027-03-28 02:59:00")
	l.expectGoing("b")
	l.finish("b")
	at("2027-03-28 03:00:00")
	l.expectGoing()
	l.expectWaitingFor("Window at 2027-03-28T20:00:00Z")
	at("2027-03-28 20:00:00")
	l.expectGoing("c")
}

func TestSequentialGroupFinishesOneBucketBeforeTheNext(t *testing.T) {
	l := newLoop(t)
	l.group(1, "shard")
	l.steer("spec: {bucketOrder: Sequential}")
	// Left to itself, core would take them in this order.
	for _, name := range []string{"y1", "x1", "y2", "x2"} {
		l.add(loopNode{name: name, drifted: "Drifted", labels: map[string]string{"shard": name[:1]}})
	}
	for i, name := range []string{"y1", "y2", "x1", "x2"} {
		l.expectGoing(name)
		if got, want := l.report(0).Progress, []string{"0/4", "1/4", "2/4", "3/4"}[i]; got != want {
			t.Errorf("the progress is %s, want %s", got, want)
		}
		l.finish(name)
		l.report(0)
	}
}

func TestSequentialGroupRemovesEmptyNodesOfOneBucketAtATime(t *testing.T) {
	l := newLoop(t)
	l.group(5, "shard")
	l.steer("spec: {bucketOrder: Sequential}")
	for _, name := range []string{"x1", "x2", "y1"} {
		l.add(loopNode{name: name, empty: true, consolidatable: true, labels: map[string]string{"shard": name[:1]}})
	}
	l.expectGoing("x1", "x2")
	l.expectWaitingFor("Bucket shard=x")
}

func TestSlotIsKeptUntilTheMovedPodsHaveSettled(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.steer("spec: {settleFor: 5m}")
	l.addLike(driftedReplica, "a", "b")
	l.expectGoing("a")
	l.replace("a")
	for _, ready := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionTrue} {
		l.setPodReady("a", ready)
		l.report(lo.Ternary(ready == corev1.ConditionTrue, 4*time.Minute, time.Hour))
		l.expectGoing()
	}
	l.expectWaitingFor("Pods from a to settle")
	l.report(time.Minute)
	l.expectGoing("b")
}

func TestRolloutHaltsAfterFailuresInARowUntilItIsResumed(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.steer("spec: {haltAfterFailures: 2}")
	l.addLike(driftedReplica, "a", "b", "c", "d", "e")
	l.report(0)
	neverReady := func(name string) {
		l.expectGoing(name)
		l.replace(name)
		l.report(l.deps.Timing.PodReadyTimeout / 2)
		l.expectGoing()
		l.report(l.deps.Timing.PodReadyTimeout)
	}
	neverReady("a")
	l.expectGoing("b")
	l.replace("b")
	l.setPodReady("b", corev1.ConditionTrue)
	l.report(time.Minute)

	l.expectGoing("c")
	l.fail("c")
	l.report(time.Minute)
	l.expectCondition(v1alpha1.ConditionHalted, "")
	neverReady("d")
	l.expectGoing()
	l.expectCondition(v1alpha1.ConditionHalted, "pod default/d, which moved off node d, is not Ready")
	l.setPodReady("d", corev1.ConditionTrue)
	l.report(time.Hour)
	l.expectCondition(v1alpha1.ConditionHalted, "kubectl annotate --overwrite draingroup tier "+v1alpha1.AnnotationResume)

	l.steer("metadata: {annotations: {" + v1alpha1.AnnotationResume + ": now}}")
	l.expectCondition(v1alpha1.ConditionHalted, "")
	l.expectGoing("e")
}

func TestCommandThatDiedWithAnEarlierProcessIsNoFailure(t *testing.T) {
	l := newLoop(t)
	l.group(1)
	l.steer("spec: {haltAfterFailures: 1}")
	l.addLike(driftedReplica, "a")
	l.expectGoing("a")
	l.fail("a")
	// This is the DrainGroup controller's first round.
	l.report(time.Minute)
	l.expectGoing("a")
}

func TestLossInAnotherBucketHoldsBothAndDoesNotChangeTheOrder(t *testing.T) {
	l := newLoop(t)
	l.group(2, "shard")
	l.steer("spec: {bucketOrder: Sequential}")
	add := func(name string, node loopNode) {
		node.name, node.labels = name, map[string]string{"shard": name[:1]}
		l.add(node)
	}
	add("x1", driftedReplica)
	l.expectGoing("x1")
	add("y1", l.dueIn(time.Minute))
	add("y2", driftedReplica)
	add("x2", driftedReplica)
	l.enforce(0)
	l.expectGoing("x1", "y1")
	l.finish("x1")
	l.drop("y1")
	l.report(0)
	l.expectGoing("x2")
}

// That is what a StatefulSet does while one of its earlier pods is not Ready.
func TestPodThatIsNeverRecreatedIsAFailure(t *testing.T) {
	for replicas, halts := range map[int32]bool{1: true, 0: false} {
		l := newLoop(t)
		l.group(1)
		l.steer("spec: {haltAfterFailures: 1}")
		l.create(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "a", Namespace: "default"}, Spec: appsv1.StatefulSetSpec{Replicas: &replicas}})
		l.addLike(driftedReplica, "a", "b")
		l.expectGoing("a")
		l.replace("a")
		lo.Must0(l.kube.Delete(l.ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a", Namespace: "default"}}))
		l.report(time.Minute)
		l.expectCount(lo.Ternary(halts, 0, 1))
		l.report(l.deps.Timing.PodReadyTimeout)
		l.expectCondition(v1alpha1.ConditionHalted, lo.Ternary(halts, "StatefulSet default/a has not replaced its pods", ""))
	}
}
