package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

const (
	// cacheLag is the longest that the cache is expected to show an evicted pod as it was.
	cacheLag = time.Minute
	// retryRefusedAfter is the pause before an eviction that failed is tried again.
	retryRefusedAfter = time.Second
)

// progress is how far a workload has got.
type progress struct {
	// begun says that one of its pods has been released or evicted.
	begun bool
	// mostPods is the most pods that it was seen to have. It stands in for the replicas of an owner of an unknown kind.
	mostPods int
	// releaseRefused is the answer with which the API server refused to release one of its pods, if it did.
	releaseRefused error
	// releasing has the resource versions at which its pods were released lately. The cache may still show those.
	releasing map[types.UID]string
}

func (e *Mover) forgetOldEvictions() {
	maps.DeleteFunc(e.evicted, func(_ types.UID, at time.Time) bool { return e.Clock.Since(at) > cacheLag })
	maps.DeleteFunc(e.unanswered, func(_ types.UID, at time.Time) bool { return e.Clock.Since(at) > cacheLag })
	maps.DeleteFunc(e.refused, func(_ types.UID, at time.Time) bool { return e.Clock.Since(at) >= retryRefusedAfter })
}

// underWay reports whether the pod no longer waits for every replacement to be ready.
func (e *Mover) underWay(m move) bool {
	return m.source == nil || m.source.cancellable() || e.moving[m.workload] != nil && e.moving[m.workload].begun
}

// movePods releases or evicts the pods that have room elsewhere and that their workloads can spare.
func (e *Mover) movePods(ctx context.Context, moves []move, owners *workloads) error {
	moves, origins := e.followRoutes(ctx, moves, owners)
	if e.hasLanded(ctx, owners) {
		e.lastWave = wave{}
	}
	byWorkload := lo.GroupBy(moves, func(m move) workload { return m.workload })
	maps.DeleteFunc(e.moving, func(w workload, _ *progress) bool { return byWorkload[w] == nil })
	e.policies = lo.PickByKeys(e.policies, lo.Map(lo.Keys(byWorkload), func(w workload, _ int) string { return w.namespace }))

	// The simulation is run only if some pod could otherwise go.
	var room sets.Set[types.UID]
	var simulated bool
	var errs []error
	hasRoom := func(m move) bool {
		if m.ahead {
			return true // aheadFirst looks for its room.
		}
		// The room that the last wave's successors take does not show until they are scheduled.
		if m.to != nil && len(e.lastWave.moves) > 0 {
			return false
		}
		if room == nil {
			room = sets.New[types.UID]()
			if now := e.situation(len(moves)); e.noRoom.due(e.Clock.Now(), now) {
				var err error
				room, err = e.withRoom(ctx, lo.Map(lo.Reject(moves, func(m move, _ int) bool { return isReleased(m.pod) }), tiedToDestination))
				errs, simulated = append(errs, err), err == nil
				e.noRoom.ran(e.Clock.Now(), now)
			}
		}
		switch {
		case room.Has(m.pod.UID):
			e.noRoom = repetition{}
		case !simulated:
		case m.to != nil:
			e.offRoute.Insert(m.pod.UID)
		default:
			m.source.roomless = cmp.Or(m.source.roomless, e.Clock.Now())
		}
		return room.Has(m.pod.UID)
	}
	var going []move
	for w, own := range byWorkload {
		chosen, err := e.choose(ctx, w, own, owners, hasRoom)
		going, errs = append(going, chosen...), append(errs, err)
	}
	going, aheadErr := e.aheadFirst(ctx, going)
	going, err := e.steer(ctx, going, origins)
	errs = append(errs, aheadErr, err)
	outcomes := loop.InParallel(ctx, callTimeout, going, func(ctx context.Context, m move) error {
		if m.whyNoSurge == "" {
			return e.release(ctx, m)
		}
		return evict(ctx, e.Kube, m.pod, nil)
	})
	for i, m := range going {
		errs = append(errs, e.note(m, byWorkload[m.workload], outcomes[i]))
	}
	return errors.Join(errs...)
}

// aheadFirst returns the urgent single replicas that have room now. If there are any, the other chosen pods wait a round,
// since they may have counted on the same room. If there are none, it returns those other pods.
func (e *Mover) aheadFirst(ctx context.Context, chosen []move) ([]move, error) {
	ahead, others := lo.FilterReject(chosen, func(m move, _ int) bool { return m.ahead })
	if len(ahead) == 0 {
		return others, nil
	}
	now := e.situation(len(ahead))
	if !e.noRoomAhead.due(e.Clock.Now(), now) {
		return others, nil
	}
	room, err := e.withRoom(ctx, podsOf(ahead))
	if ahead = lo.Filter(ahead, func(m move, _ int) bool { return room.Has(m.pod.UID) }); len(ahead) == 0 {
		e.noRoomAhead.ran(e.Clock.Now(), now)
		return others, err
	}
	e.noRoomAhead = repetition{}
	return ahead, err
}

func evict(ctx context.Context, kube client.Client, pod *corev1.Pod, grace *int64) error {
	return kube.SubResource("eviction").Create(ctx, pod.DeepCopy(), &policyv1.Eviction{
		DeleteOptions: &metav1.DeleteOptions{GracePeriodSeconds: grace, Preconditions: &metav1.Preconditions{UID: &pod.UID}},
	})
}

// note records the outcome of a release or an eviction, and returns its error unless that is in the ordinary course.
// The others are all of the workload's moves.
func (e *Mover) note(m move, others []move, err error) error {
	now, seen, surged := e.Clock.Now(), e.moving[m.workload], m.whyNoSurge == ""
	_, answered := errors.AsType[*apierrors.StatusError](err)
	uncertain := err != nil && (!answered || apierrors.IsTimeout(err))
	if client.IgnoreNotFound(err) != nil {
		if e.refused[m.pod.UID] = now; uncertain && !surged {
			e.unanswered[m.pod.UID] = now
		}
		if surged && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) {
			seen.releaseRefused = err
		}
		// The first is a PodDisruptionBudget's refusal. The second means that the pod has changed since it was read.
		if apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err) {
			return nil
		}
		return fmt.Errorf("moving pod %s/%s: %w", m.pod.Namespace, m.pod.Name, err)
	}
	seen.begun = true
	for _, other := range others {
		if other.source != nil {
			other.source.progressed, other.source.roomless = now, time.Time{}
		}
	}
	if surged {
		seen.releasing[m.pod.UID] = m.pod.ResourceVersion
		e.Publish(m.pod, corev1.EventTypeNormal, "Surging", fmt.Sprintf("Leaves node %s (%s) once its successor is Ready", m.pod.Spec.NodeName, m.cause()))
		return nil
	}
	e.evicted[m.pod.UID] = now
	metrics.PodsMoved.WithLabelValues(m.cause(), "eviction").Inc()
	e.Publish(m.pod, corev1.EventTypeNormal, "Evicting", fmt.Sprintf("Leaves node %s (%s) before its successor has started, because %s", m.pod.Spec.NodeName, m.cause(), m.whyNoSurge))
	return nil
}
