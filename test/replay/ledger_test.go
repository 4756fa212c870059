package replay

import (
	"encoding/xml"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// webLedger follows a Deployment whose one replica, "first", serves on the node a.
func webLedger() (*ledger, *workload) {
	w := &workload{Workload: serving.Workload{Kind: serving.Deployment, Namespace: "default", Name: "web"}, replicas: 1, requests: requests{0.5, 2}}
	l := newLedger([]*workload{w}, nodeStates{live: sets.New("a", "b")})
	l.observe(0, webPod("first", "a"), false)
	return l, w
}

// webPod is Ready if it has a node.
func webPod(name, node string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(name), Labels: map[string]string{"pod-template-hash": "1"},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web-1", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	return pod
}

func evicted(pod *corev1.Pod) {
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue})
}

func released(pod *corev1.Pod) {
	pod.OwnerReferences, pod.Annotations = nil, map[string]string{v1alpha1.AnnotationReleased: `{"replicaSet": "web-1", "hash": "1"}`}
}

func TestPodsThatWaitAfterAScaleUpAreNotLostButThoseOfADeadNodeAre(t *testing.T) {
	l, w := webLedger()
	l.count(10*time.Second, l.accounts[w], 2)
	l.observe(10*time.Second, webPod("second", ""), false)
	if demand := l.demand(); demand != (requests{1, 4}) {
		t.Errorf("the demand is %v, not that of two replicas", demand)
	}
	l.observe(40*time.Second, webPod("second", "b"), false)
	l.setNodes(50*time.Second, nodeStates{live: sets.New("b")})
	if r := l.report(time.Minute); r.ServedPercent != 100 || r.WorkloadsAtZero != 0 || r.TimeToSchedule != (Scheduling{1, 30, 30, 30, 0}) {
		t.Errorf("before any loss: %+v", r.Summary)
	}
	l.setNodes(60*time.Second, nodeStates{})
	l.setNodes(70*time.Second, nodeStates{})
	// 40 s of one replica and 30 s of two were owed. One was missing for 10 s, and then both.
	if r := l.report(70 * time.Second); math.Abs(r.ServedPercent-70) > 1e-9 || r.WorkloadsAtZero != 1 || r.Workloads[0].DownSeconds != 10 {
		t.Errorf("after both nodes have died: %+v", r)
	}
}

func TestMovesAreToldFromRolloutsAndFollowedToTheirSuccessors(t *testing.T) {
	l, _ := webLedger()
	at := func(minute time.Duration, pod *corev1.Pod, gone bool) { l.observe(minute*time.Minute, pod, gone) }
	// A surge that is cancelled, and a rollout.
	at(1, webPod("first", "a", released), false)
	at(2, webPod("first", "a"), false)
	at(3, webPod("rolled", "a"), false)
	at(3, webPod("first", "a"), true)
	// A surge, an eviction soon after it, one much later, and a preemption.
	at(5, webPod("rolled", "a", released), false)
	at(5, webPod("surged", "b"), false)
	at(6, webPod("rolled", "a", released), true)
	at(10, webPod("surged", "b", evicted), true)
	at(10, webPod("rested", "a"), false)
	at(30, webPod("rested", "a", evicted), true)
	at(30, webPod("unlucky", "b"), false)
	l.nodes.doomed = sets.New("b")
	at(31, webPod("unlucky", "b"), true)

	r := l.report(2 * time.Hour)
	want := []Move{
		{300, "default/rolled", "a", true, false, true}, {600, "default/surged", "b", true, true, true},
		{1800, "default/rested", "a", true, false, true}, {1860, "default/unlucky", "b", false, false, true},
	}
	if !reflect.DeepEqual(r.Moves, want) || r.MovedVoluntarily != 3 || r.MovedTwice != 1 || r.MovedWhileQuiet != 2 {
		t.Errorf("got %+v and %+v, want %+v", r.Summary, r.Moves, want)
	}
}

func TestAPodIsNotTakenForTheSuccessorOfAnotherMove(t *testing.T) {
	l, _ := webLedger()
	at := func(minute time.Duration, pod *corev1.Pod, gone bool) { l.observe(minute*time.Minute, pod, gone) }
	// One move is under way at the start.
	at(0, webPod("leaving", "a", released), false)
	at(0, webPod("old", "a"), false)
	at(1, webPod("leaving", "a", released), true)
	// This pod goes as its Deployment scales down, so the next new one is the preempted pod's successor.
	at(2, webPod("old", "a", evicted), true)
	l.nodes.doomed = sets.New("a")
	at(3, webPod("first", "a"), true)
	at(3, webPod("new", "b"), false)
	at(4, webPod("new", "b", evicted), true)
	if r := l.report(time.Hour); r.MovedVoluntarily != 3 || r.MovedTwice != 0 {
		t.Errorf("got %+v", r.Moves)
	}
}

func TestOnlyALongStretchWithoutChangeIsQuiet(t *testing.T) {
	const m = time.Minute
	got := quietSpans([]span{{70 * m, 100 * m}, {80 * m, 80 * m}, {180 * m, 180 * m}}, 240*m)
	if want := []span{{115 * m, 180 * m}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestThePlotDrawsTheBillAndTheFloorOnOneScale(t *testing.T) {
	svg := Report{Summary: Summary{Seconds: 60}, Timeline: []Sample{{HourlyCost: 2, HourlyFloor: 1}, {Seconds: 60, HourlyCost: 1}}}.SVG()
	var plot struct {
		Lines []struct {
			Points string `xml:"points,attr"`
		} `xml:"polyline"`
	}
	if err := xml.Unmarshal(svg, &plot); err != nil || strings.Contains(string(svg), "NaN") {
		t.Fatalf("%v in %s", err, svg)
	}
	if bill, floor := plot.Lines[0].Points, plot.Lines[1].Points; bill != "60.0,34.0 870.0,82.0" || floor != "60.0,82.0 870.0,130.0" {
		t.Errorf("the bill is drawn at %s, and the floor at %s", bill, floor)
	}
}
