package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

const (
	// cacheLag is the longest that the cache is expected to show an evicted pod as it was.
	cacheLag = time.Minute
	// retryRefusedAfter is the pause before an eviction that failed is tried again.
	retryRefusedAfter = time.Second
)

// progress is how far a workload has got.
type progress struct {
	// begun says that one of its pods has been evicted.
	begun bool
	// mostPods is the most pods that it was seen to have. It stands in for the replicas of an owner of an unknown kind.
	mostPods int
}

func (e *Mover) forgetOldEvictions() {
	maps.DeleteFunc(e.evicted, func(_ types.UID, at time.Time) bool { return e.Clock.Since(at) > cacheLag })
	maps.DeleteFunc(e.unanswered, func(_ types.UID, at time.Time) bool { return e.Clock.Since(at) > cacheLag })
	maps.DeleteFunc(e.refused, func(_ types.UID, at time.Time) bool { return e.Clock.Since(at) >= retryRefusedAfter })
}

// underWay reports whether the pod no longer waits for every replacement to be ready.
func (e *Mover) underWay(m move) bool {
	return m.evictBy.IsZero() || e.moving[m.workload] != nil && e.moving[m.workload].begun
}

// evictPaced evicts the pods that have room elsewhere and that their workloads can spare.
func (e *Mover) evictPaced(ctx context.Context, moves []move, owners *workloads) error {
	byWorkload := lo.GroupBy(moves, func(m move) workload { return m.workload })
	maps.DeleteFunc(e.moving, func(w workload, _ *progress) bool { return byWorkload[w] == nil })

	// The simulation is run only if some pod could otherwise go.
	var room sets.Set[types.UID]
	var errs []error
	hasRoom := func(m move) bool {
		if m.source == nil {
			// Its node is not tainted, so at worst the pod's successor comes back to it.
			return true
		}
		if room == nil {
			room = sets.New[types.UID]()
			if now := e.situation(len(moves)); e.noRoom.due(e.Clock.Now(), now) {
				var err error
				room, err = e.withRoom(ctx, podsOf(lo.Filter(moves, func(m move, _ int) bool { return m.source != nil })))
				errs = append(errs, err)
				e.noRoom.ran(e.Clock.Now(), now)
			}
		}
		if room.Has(m.pod.UID) {
			e.noRoom = repetition{}
		}
		return room.Has(m.pod.UID)
	}
	var going []move
	for w, own := range byWorkload {
		chosen, err := e.choose(ctx, w, own, owners, hasRoom)
		going, errs = append(going, chosen...), append(errs, err)
	}
	for i, err := range loop.InParallel(ctx, callTimeout, going, func(ctx context.Context, m move) error { return evict(ctx, e.Kube, m.pod, nil) }) {
		errs = append(errs, e.note(going[i], err))
	}
	return errors.Join(errs...)
}

// choose returns those of a workload's pods that can be evicted now.
func (e *Mover) choose(ctx context.Context, w workload, moves []move, owners *workloads, hasRoom func(move) bool) ([]move, error) {
	e.moving[w] = lo.CoalesceOrEmpty(e.moving[w], &progress{})
	moves = lo.Filter(moves, func(m move, _ int) bool { return !m.stays })
	if len(moves) == 0 {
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
	var chosen []move
	spare := p.spare()
	for _, m := range moves {
		b, err := owners.budgetOf(ctx, m.pod)
		if err != nil {
			return nil, err
		}
		allowed, atOnce := &spare, p.quarter()
		if b != nil {
			allowed, atOnce = &b.allowed, b.atOnce
		}
		// kube-scheduler would fill the first replacement to be ready, so the pods wait for all while there is time.
		patient := e.lastSimulation.waiting.Has(w) && !e.underWay(m) && !p.pressed(atOnce)
		// A pod that is not serving costs its workload nothing, and neither does a Job's or a bare one.
		costs := e.serves(m.pod) && (b != nil || !RunsOnce(m.pod))
		if patient || costs && *allowed <= 0 || !e.refused[m.pod.UID].IsZero() || !hasRoom(m) {
			continue
		}
		if costs {
			*allowed--
		}
		chosen = append(chosen, m)
	}
	return chosen, nil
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
	for _, m := range moves {
		if !m.evictBy.IsZero() && e.serves(m.pod) {
			p.timeLeft = append(p.timeLeft, m.evictBy.Sub(e.Clock.Now()))
		}
	}
	return p, nil
}

// CanSpare reports whether the workload of each of the pods has enough replicas serving for a voluntary evacuation to
// begin. Otherwise replacements would be launched and then wait, empty, for it to recover. Core has already checked
// the pods that a PodDisruptionBudget covers. It may be called from any goroutine.
func (e *Mover) CanSpare(ctx context.Context, pods []*corev1.Pod) (bool, error) {
	owners, checked := newWorkloads(e.Kube), sets.New[workload]()
	for _, pod := range pods {
		w := owners.ownerOf(ctx, pod).workload
		b, err := owners.budgetOf(ctx, pod)
		if err != nil {
			return false, err
		}
		if b != nil || !isReady(pod) || RunsOnce(pod) || checked.Has(w) {
			continue
		}
		checked.Insert(w)
		members, replicas, err := owners.members(ctx, w)
		active := lo.Filter(members, func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) })
		if p := (pace{replicas: cmp.Or(replicas, len(active)), serving: lo.CountBy(active, isReady)}); err != nil || p.spare() == 0 {
			return false, err
		}
	}
	return true, nil
}

// note records the outcome of an eviction or deletion, and returns its error unless that is in the ordinary course.
func (e *Mover) note(m move, err error) error {
	now := e.Clock.Now()
	if client.IgnoreNotFound(err) == nil {
		e.evicted[m.pod.UID] = now
		if seen := e.moving[m.workload]; seen != nil {
			seen.begun = true
		}
		if m.source != nil {
			m.source.progressed = now
		}
		return nil
	}
	e.refused[m.pod.UID] = now
	// The first is a PodDisruptionBudget's refusal. The second means that the name is already a new pod's.
	if apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) {
		return nil
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered || apierrors.IsTimeout(err) {
		e.unanswered[m.pod.UID] = now
	}
	return fmt.Errorf("evicting pod %s/%s: %w", m.pod.Namespace, m.pod.Name, err)
}

func evict(ctx context.Context, kube client.Client, pod *corev1.Pod, grace *int64) error {
	return kube.SubResource("eviction").Create(ctx, pod.DeepCopy(), &policyv1.Eviction{
		DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: grace, Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
}
