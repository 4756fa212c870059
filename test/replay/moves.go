package replay

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	// restTime is how soon a second voluntary move counts as one too many.
	restTime = 15 * time.Minute
	// A stretch without change is quiet from settleTime after its start, if quietTime or more is then left of it.
	settleTime, quietTime = 15 * time.Minute, time.Hour
)

// Move is a pod that had to leave its node, for another cause than a rollout, a scale-down or its own end.
type Move struct {
	Seconds float64 `json:"seconds"`
	Pod     string  `json:"pod"`
	Node    string  `json:"node"`
	// Voluntary is false if the node was preempted or due for maintenance.
	Voluntary bool `json:"voluntary"`
	// Again says that the move was voluntary, and so was one within restTime before it that made this pod.
	Again bool `json:"again"`

	done bool
}

// moveLog finds the moves among the changes of pods.
//
// A moved pod is replaced by one of another name. Its owner makes that pod as soon as the old one is released or
// deleted, so the owner's next new pod is taken for the successor.
type moveLog struct {
	moves []Move
	// leaving has the move of each pod that has begun one, and origins the move that made a pod.
	leaving, origins map[types.UID]*Move
	// vacancies has, by owner, the moves whose successors have yet to appear.
	vacancies map[string][]*Move
}

func newMoveLog() *moveLog {
	return &moveLog{leaving: map[types.UID]*Move{}, origins: map[types.UID]*Move{}, vacancies: map[string][]*Move{}}
}

// created takes the latest vacancy, since an earlier pod may have left just as its owner scaled down.
func (l *moveLog) created(owner string, pod *corev1.Pod) {
	if open := l.vacancies[owner]; len(open) > 0 {
		l.origins[pod.UID], l.vacancies[owner] = open[len(open)-1], open[:len(open)-1]
	}
}

// changed takes each version of a pod. Doomed says that its node is preempted or due for maintenance.
func (l *moveLog) changed(now time.Duration, owner string, pod *corev1.Pod, deleted, doomed bool) {
	released := pod.Annotations[v1alpha1.AnnotationReleased] != ""
	evicted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
	move := l.leaving[pod.UID]
	switch {
	case pod.Spec.NodeName == "" || finished(pod):
		return
	case move == nil && (released || deleted && (evicted || doomed)):
		move = &Move{Seconds: now.Seconds(), Pod: pod.Namespace + "/" + pod.Name, Node: pod.Spec.NodeName, Voluntary: !doomed}
		// The pods that are there at the start come in any order, so their successors cannot be told.
		if l.leaving[pod.UID] = move; now > 0 {
			l.vacancies[owner] = append(l.vacancies[owner], move)
		}
	case move != nil && !released && !deleted:
		// The move was cancelled, and the pod is back in its ReplicaSet.
		delete(l.leaving, pod.UID)
		l.vacancies[owner] = lo.Without(l.vacancies[owner], move)
	}
	if move != nil && deleted && !move.done {
		origin := l.origins[pod.UID]
		move.done = true
		move.Again = move.Voluntary && origin != nil && origin.done && origin.Voluntary && move.Seconds-origin.Seconds < restTime.Seconds()
		l.moves = append(l.moves, *move)
	}
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// span is a stretch of scenario time.
type span struct{ from, to time.Duration }

// quietSpans returns the quiet stretches between changes, which are in order of their starts.
func quietSpans(changes []span, end time.Duration) (quiet []span) {
	var last time.Duration
	for _, change := range append(slices.Clone(changes), span{end, end}) {
		if change.from-last >= settleTime+quietTime {
			quiet = append(quiet, span{last + settleTime, change.from})
		}
		last = max(last, change.to)
	}
	return quiet
}
