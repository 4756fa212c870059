package moves

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
)

const (
	// successorWithin is how soon after a pod has left, or has finished stopping, a new pod counts as its successor.
	successorWithin = time.Minute
	// nodeRemembered outlasts the time that Kubernetes takes to delete the pods of a node that has gone.
	nodeRemembered = 10 * time.Minute
)

// tracker pairs the pods that leave with their successors. A watch gives the changes of pods in order, and an owner makes
// a successor only once it has seen a pod leave. So the owner's next new pod is the successor.
type tracker struct {
	clock        clock.PassiveClock
	causeOfRoute func(types.UID) string

	mu sync.Mutex
	// nodes has, by name, those that are going or have gone.
	nodes map[string]leavingNode
	// left has the pods that have left and still exist, and awaiting those whose successor has yet to appear.
	left       map[types.UID]*departure
	awaiting   map[owner][]*departure
	successors map[types.UID]successor
}

// successor is a pod that a move made. It is remembered once that is written too, since the cache shows a write late and
// an admission policy may refuse it.
type successor struct {
	Move
	written bool
}

type leavingNode struct {
	claim  types.UID
	reason string
	// gone is when its claim went, or zero.
	gone time.Time
}

// owner is whatever replaces a pod. A StatefulSet replaces each with one of the same name.
type owner struct {
	uid           types.UID
	kind, podName string
}

type departure struct {
	Move
	owner    owner
	replaced bool
	expires  time.Time
}

func newTracker(clk clock.PassiveClock, causeOfRoute func(types.UID) string) *tracker {
	return &tracker{
		clock: clk, causeOfRoute: causeOfRoute, nodes: map[string]leavingNode{},
		left: map[types.UID]*departure{}, awaiting: map[owner][]*departure{}, successors: map[types.UID]successor{},
	}
}

func ownerOf(pod *corev1.Pod) (owner, bool) {
	ref := metav1.GetControllerOfNoCopy(pod)
	if ref == nil || podutils.IsOwnedByDaemonSet(pod) {
		return owner{}, false
	}
	return owner{ref.UID, ref.Kind, lo.Ternary(podutils.IsOwnedByStatefulSet(pod), pod.Name, "")}, true
}

// ReasonOf says why the claim's node is going, with the kind of drift in place of Drifted. It is "" if the node stays.
func ReasonOf(claim *karpv1.NodeClaim) string {
	record, leaving := drain.Departure(claim)
	if record.Reason == string(karpv1.DisruptionReasonDrifted) {
		return cmp.Or(string(advisory.DriftReason(claim)), record.Reason)
	}
	return lo.Ternary(leaving, record.Reason, "")
}

func (t *tracker) claimChanged(claim *karpv1.NodeClaim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A node is named for its address, so a new claim may have the name of one that has gone.
	if reason := ReasonOf(claim); reason == "" {
		delete(t.nodes, claim.Status.NodeName)
	} else if claim.Status.NodeName != "" {
		t.nodes[claim.Status.NodeName] = leavingNode{claim: claim.UID, reason: reason}
	}
}

func (t *tracker) claimGone(claim *karpv1.NodeClaim) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.nodes, func(_ string, n leavingNode) bool { return t.wentLongAgo(n) })
	if n, known := t.nodes[claim.Status.NodeName]; known && n.claim == claim.UID {
		n.gone = t.clock.Now()
		t.nodes[claim.Status.NodeName] = n
	}
}

func (t *tracker) wentLongAgo(n leavingNode) bool {
	return !n.gone.IsZero() && t.clock.Since(n.gone) > nodeRemembered
}

func (t *tracker) podAdded(pod *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o, _ := ownerOf(pod)
	// An earlier pod may have left just as its owner scaled down, and will never have a successor.
	if d, _, found := lo.FindLastIndexOf(t.awaiting[o], t.stillAwaits); found {
		d.replaced, t.successors[pod.UID] = true, successor{Move: d.Move}
	}
}

func (t *tracker) stillAwaits(d *departure) bool {
	return !d.replaced && t.clock.Now().Before(d.expires)
}

func hasLeft(pod *corev1.Pod) bool {
	return podutils.IsTerminating(pod) || metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.AnnotationReleased)
}

func (t *tracker) podChanged(before, pod *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch d := t.left[pod.UID]; {
	case hasLeft(pod) && !hasLeft(before):
		t.depart(before)
	case !hasLeft(pod) && d != nil:
		// A released pod was put back.
		d.replaced = true
		delete(t.left, pod.UID)
	}
}

func (t *tracker) podGone(pod *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch d := t.left[pod.UID]; {
	case d == nil && !hasLeft(pod):
		// The watch missed its last changes.
		t.depart(pod)
	case d != nil && !d.replaced && d.owner.kind != "ReplicaSet":
		// A StatefulSet, and many an operator, makes the successor only now, however long the pod took to stop.
		t.await(d)
	}
	delete(t.left, pod.UID)
	delete(t.successors, pod.UID)
}

// depart takes the pod as it last ran. It does nothing unless the pod left because of Karpenter.
func (t *tracker) depart(pod *corev1.Pod) {
	o, owned := ownerOf(pod)
	if !owned || podutils.IsTerminal(pod) {
		return
	}
	// A node that has no claim may have taken the name.
	if t.wentLongAgo(t.nodes[pod.Spec.NodeName]) {
		delete(t.nodes, pod.Spec.NodeName)
	}
	if reason := cmp.Or(t.nodes[pod.Spec.NodeName].reason, t.causeOfRoute(pod.UID)); reason != "" {
		t.left[pod.UID] = &departure{owner: o, Move: Move{Pod: pod.Name, Node: pod.Spec.NodeName, Time: t.clock.Now().UTC().Truncate(time.Second), Reason: reason}}
		t.await(t.left[pod.UID])
	}
}

func (t *tracker) await(d *departure) {
	d.expires = t.clock.Now().Add(successorWithin)
	maps.DeleteFunc(t.awaiting, func(_ owner, all []*departure) bool { return !slices.ContainsFunc(all, t.stillAwaits) })
	others := lo.Filter(t.awaiting[d.owner], func(other *departure, _ int) bool { return other != d && t.stillAwaits(other) })
	t.awaiting[d.owner] = append(others, d)
}

// madeBy returns the move that made the pod, whether or not it has been written yet.
func (t *tracker) madeBy(pod *corev1.Pod) Move {
	t.mu.Lock()
	defer t.mu.Unlock()
	written, _ := Of(pod)
	return cmp.Or(t.successors[pod.UID].Move, written)
}

// toWrite returns the move that a successor should be annotated with now. That waits until it runs, so that the writes
// do not compete with evictions and with the scheduler while time is short.
func (t *tracker) toWrite(pod *corev1.Pod) (Move, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s, known := t.successors[pod.UID]
	return s.Move, known && !s.written && pod.Status.Phase == corev1.PodRunning
}

func (t *tracker) written(pod *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s, known := t.successors[pod.UID]; known {
		t.successors[pod.UID] = successor{s.Move, true}
	}
}
