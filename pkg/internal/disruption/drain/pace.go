package drain

import (
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

const (
	// handover is allowed for each wave of evictions beyond the pods' own start: for the owner to make the new pods,
	// and for the scheduler to place them.
	handover = 2 * time.Second
	// A pod that seems to have taken longer than longestStart to become Ready is taken to need assumedStart.
	longestStart, assumedStart = 10 * time.Minute, 30 * time.Second
)

func gracePeriod(pod *corev1.Pod) time.Duration {
	return time.Duration(lo.FromPtrOr(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)) * time.Second
}

// EvictBy is the latest that a pod can be deleted and still have its grace period before the deadline.
func EvictBy(pod *corev1.Pod, deadline time.Time) time.Time {
	return deadline.Add(-gracePeriod(pod))
}

// pace decides how fast the serving pods of one workload are evicted.
type pace struct {
	// replicas is how many pods the workload should have, and serving how many are Ready and not on their way out.
	replicas, serving int
	// start is how long a new pod is expected to take to become Ready.
	start time.Duration
	// timeLeft has, for each serving pod that must move by a deadline, the time until its eviction deadline.
	timeLeft []time.Duration
	// released is how many of its pods are out of their ReplicaSets while their successors start.
	released int
}

// surgeTime is how long before its eviction deadline a pod must be released. Too early costs only an extra pod for a
// few seconds, so it is generous. A single replica gets twice as long, so that it goes before the last waves of pods that start as fast.
func (p pace) surgeTime() time.Duration {
	return (p.start*5/4 + 2*handover) * lo.Ternary[time.Duration](p.replicas == 1, 2, 1)
}

// quarter is how many pods may be down at once while there is time.
func (p pace) quarter() int { return max(1, (p.replicas+3)/4) }

// spare returns how many serving pods may be evicted now, if no PodDisruptionBudget says.
//
// If a quarter at a time would not finish by the eviction deadline, all that are left would then go together. Waves of
// equal size leave more pods serving than that, so the limit is raised just far enough to finish.
func (p pace) spare() int {
	limit := p.quarter()
	for i, left := range slices.Sorted(slices.Values(p.timeLeft)) {
		waves := 1 + int(max(left, 0)/max(p.start, time.Second))
		limit = max(limit, (i+waves)/waves)
	}
	return max(0, limit-max(0, p.replicas-p.serving))
}

// pressed reports whether the pods must begin to move now, so many at a time, to be sure of finishing. Until then they
// can wait for every replacement node to be ready.
func (p pace) pressed(atOnce int) bool {
	for i, left := range slices.Sorted(slices.Values(p.timeLeft)) {
		if waves := i/max(atOnce, 1) + 1; left <= time.Duration(waves)*(p.start+handover) {
			return true
		}
	}
	return false
}

// startTime estimates how long a workload's pods take from being scheduled to being Ready. It is the median of those
// that are Ready now, since a pod whose probe has failed and recovered shows a much longer time. Such a time is
// replaced if it is too long to be true.
func startTime(pods []*corev1.Pod) time.Duration {
	var took []time.Duration
	for _, pod := range pods {
		scheduled, ready := since(pod, corev1.PodScheduled), since(pod, corev1.PodReady)
		if !scheduled.IsZero() && !ready.IsZero() {
			took = append(took, lo.Ternary(ready.Sub(scheduled) > longestStart, assumedStart, max(0, ready.Sub(scheduled))))
		}
	}
	if len(took) == 0 {
		return 0
	}
	slices.Sort(took)
	return took[(len(took)-1)/2]
}

// since returns when a condition of the pod became true, or zero if it is not.
func since(pod *corev1.Pod, condition corev1.PodConditionType) time.Time {
	c, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition && c.Status == corev1.ConditionTrue })
	return c.LastTransitionTime.Time
}

// ReadySince returns when the pod last became Ready, or zero if it is not.
func ReadySince(pod *corev1.Pod) time.Time { return since(pod, corev1.PodReady) }

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
