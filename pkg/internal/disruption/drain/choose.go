package drain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// roomTimeout is how long a pod without a deadline waits while no node has room for it and none will be launched.
const roomTimeout = 10 * time.Second

// choose returns those of a workload's pods that can be released or evicted now.
func (e *Mover) choose(ctx context.Context, w workload, moves []move, owners *workloads, hasRoom func(move) bool) ([]move, error) {
	seen := lo.CoalesceOrEmpty(e.moving[w], &progress{releasing: map[types.UID]string{}})
	e.moving[w] = seen
	// Until the cache shows the last releases, every count below would be wrong.
	stale := slices.ContainsFunc(moves, func(m move) bool { return seen.releasing[m.pod.UID] == m.pod.ResourceVersion })
	moves = lo.Filter(moves, func(m move, _ int) bool { return !m.stays })
	if len(moves) == 0 || stale {
		return nil, nil
	}
	p, err := e.paceOf(ctx, w, moves, owners)
	if err != nil {
		return nil, err
	}
	// Pods with a deadline go first, the earliest ahead, and one node is emptied before the next.
	slices.SortFunc(moves, func(a, b move) int {
		return cmp.Or(cmp.Compare(lo.Ternary(a.evictBy.IsZero(), 1, 0), lo.Ternary(b.evictBy.IsZero(), 1, 0)),
			a.evictBy.Compare(b.evictBy), cmp.Compare(a.pod.Spec.NodeName, b.pod.Spec.NodeName), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	maxSurge, workloadRefuses := e.surgeOf(ctx, w, moves[0].pod, seen)
	spare, extra := p.spare(), maxSurge-p.released
	var chosen []move
	for _, m := range moves {
		b, err := owners.budgetOf(ctx, m.pod)
		if err != nil {
			return nil, err
		}
		if m.whyNoSurge = e.whyGiveUp(m); m.whyNoSurge != "" && e.refused[m.pod.UID].IsZero() {
			chosen = append(chosen, m)
			continue
		}
		if isReleased(m.pod) || !e.refused[m.pod.UID].IsZero() {
			continue
		}
		if m.whyNoSurge = workloadRefuses; m.whyNoSurge == "" {
			m.whyNoSurge = e.whyPodCannotSurge(ctx, m.pod)
		}

		// Moving the pod takes one from each of its allowances. Once it is urgent, it waits for no other replacement.
		var allowances []*int
		var urgent bool
		switch {
		case m.whyNoSurge == "":
			// A surge takes nothing down, so the last wave before a deadline can be of any size.
			urgent = m.source != nil && m.source.Forces() && m.evictBy.Sub(e.Clock.Now()) <= p.surgeTime()
			m.ahead = urgent && p.replicas == 1
			if !urgent {
				allowances = []*int{&extra}
			}
			if !urgent && b != nil {
				allowances = append(allowances, &b.allowed)
			}
		case b != nil:
			allowances, urgent = []*int{&b.allowed}, p.pressed(b.atOnce)
		case RunsOnce(m.pod) || staysWithItsKind(m.pod):
			urgent = p.pressed(p.quarter())
		default:
			allowances, urgent = []*int{&spare}, p.pressed(p.quarter())
		}
		if !e.serves(m.pod) {
			allowances = nil
		}
		// kube-scheduler would fill the first replacement to be ready, so the pods wait for all while there is time.
		patient := e.lastSimulation.waiting.Has(w) && !e.underWay(m) && !urgent
		if patient || slices.ContainsFunc(allowances, func(left *int) bool { return *left <= 0 }) || !hasRoom(m) {
			continue
		}
		for _, left := range allowances {
			*left--
		}
		if m.whyNoSurge == "" {
			siblings, err := owners.siblings(ctx, m.pod)
			if err != nil {
				return nil, err
			}
			m.serving = lo.CountBy(siblings, isReady)
			// A released pod and its successor may both be Ready for a moment, and are one replica.
			for _, sibling := range siblings {
				if r, released := releaseOf(sibling); released {
					m.serving = min(m.serving, r.Serving)
				}
			}
		}
		chosen = append(chosen, m)
	}
	return chosen, nil
}

// whyGiveUp says why a pod of a deleted node waits no longer for room or for its workload, or "" if it does. The
// eviction that follows still asks its PodDisruptionBudget.
func (e *Mover) whyGiveUp(m move) string {
	roomless, known := e.lastSimulation.roomless[m.pod.UID]
	switch {
	case m.source == nil || !m.source.mustFinish():
		return ""
	case known && e.Clock.Since(roomless) >= roomTimeout:
		return "no node has room for it, and none can be launched"
	case e.successorIsLate(m):
		return fmt.Sprintf("that is not Ready after %s", e.PodReadyTimeout)
	case e.Clock.Since(m.source.progressed) > stallTimeout:
		return fmt.Sprintf("no pod could be moved for %s", stallTimeout)
	default:
		return ""
	}
}

func (e *Mover) successorIsLate(m move) bool {
	r, released := releaseOf(m.pod)
	return released && e.Clock.Since(r.Since) > e.PodReadyTimeout
}

// serves takes a pod whose eviction had no answer for gone. A slow API server may yet carry the eviction out, and
// evicting another pod meanwhile would take more of the workload down than its pace allows.
func (e *Mover) serves(pod *corev1.Pod) bool {
	return isReady(pod) && e.unanswered[pod.UID].IsZero()
}

func (e *Mover) paceOf(ctx context.Context, w workload, moves []move, owners *workloads) (pace, error) {
	pods, replicas, err := owners.members(ctx, w)
	if err != nil {
		return pace{}, err
	}
	active := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) && e.evicted[pod.UID].IsZero() })
	seen := e.moving[w]
	seen.mostPods = max(seen.mostPods, len(active))
	p := pace{replicas: cmp.Or(replicas, seen.mostPods), serving: lo.CountBy(active, e.serves), start: startTime(active)}
	p.released = lo.CountBy(active, isReleased)
	for _, m := range moves {
		if !m.evictBy.IsZero() && e.serves(m.pod) && !isReleased(m.pod) {
			p.timeLeft = append(p.timeLeft, m.evictBy.Sub(e.Clock.Now()))
		}
	}
	return p, nil
}
