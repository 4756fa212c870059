package drain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// Enforcer taints the nodes that have a deadline, and deletes their pods at their eviction deadlines. It runs in a loop
// of its own and shares no state with the Mover, so that it never waits for a scheduling simulation.
type Enforcer struct {
	Core
	// forced has the pods that were deleted lately, which the cache may still show as running.
	forced map[types.UID]time.Time
}

// NewEnforcer returns an Enforcer. Only one goroutine may call its Round.
func NewEnforcer(core Core) *Enforcer {
	return &Enforcer{Core: core, forced: map[types.UID]time.Time{}}
}

// Round deletes the pods whose eviction deadline has come, whatever protects them.
func (e *Enforcer) Round(ctx context.Context) error {
	var list karpv1.NodeClaimList
	if err := e.Kube.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing NodeClaims: %w", err)
	}
	sources := lo.FilterMap(lo.ToSlicePtr(list.Items), func(claim *karpv1.NodeClaim, _ int) (*source, bool) {
		record, evacuating := evacuationOf(claim)
		return &source{Record: record, claim: claim}, evacuating && !record.Deadline.IsZero()
	})
	errs := loop.InParallel(ctx, callTimeout, sources, func(ctx context.Context, s *source) error {
		node, busy, err := s.inspect(ctx, e.Kube, e.Clock, e.EvictionMargin)
		if busy {
			err = e.taint(ctx, s, node)
		}
		return s.explain(err)
	})

	now := e.Clock.Now()
	maps.DeleteFunc(e.forced, func(_ types.UID, at time.Time) bool { return now.Sub(at) > cacheLag })
	overdue := lo.FlatMap(sources, func(s *source, _ int) []move {
		return lo.Filter(s.moves, func(m move, _ int) bool { return m.overdue(now) && e.forced[m.pod.UID].IsZero() })
	})
	for i, err := range loop.InParallel(ctx, callTimeout, overdue, e.force) {
		m := overdue[i]
		if client.IgnoreNotFound(err) != nil {
			errs = append(errs, m.source.explain(fmt.Errorf("deleting pod %s/%s: %w", m.pod.Namespace, m.pod.Name, err)))
			continue
		}
		e.forced[m.pod.UID] = now
		metrics.PodsMoved.WithLabelValues(m.cause(), "forced").Inc()
		e.Publish(m.pod, corev1.EventTypeWarning, "EvictedAtDeadline", fmt.Sprintf("Stopped at its eviction deadline, because node %s ends at %s (%s)",
			m.pod.Spec.NodeName, m.source.Deadline.Format(time.RFC3339), m.source.Reason))
	}
	return errors.Join(errs...)
}

func (e *Enforcer) force(ctx context.Context, m move) error {
	// A grace period of zero would let a StatefulSet start the pod's successor while the pod still runs.
	grace := int64(min(gracePeriod(m.pod), max(time.Second, m.source.Deadline.Sub(e.Clock.Now()))) / time.Second)
	// An eviction tells a Job that the pod did not fail by its own fault, so it comes first unless it may be refused.
	// It leaves most of the time for the deletion that follows a failure.
	if b, err := newWorkloads(e.Kube).budgetOf(ctx, m.pod); b == nil && err == nil {
		evicting, cancel := context.WithTimeout(ctx, callTimeout/3)
		defer cancel()
		if evict(evicting, e.Kube, m.pod, &grace) == nil {
			return nil
		}
	}
	return e.Kube.Delete(ctx, m.pod.DeepCopy(), client.GracePeriodSeconds(grace), client.Preconditions{UID: &m.pod.UID})
}
