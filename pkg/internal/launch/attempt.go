package launch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// conflictTries is how often a conflict is taken to be passing. One in a reservation may mean that it is full.
const conflictTries = 3

// attempt launches one placement. unsure says that an earlier call for it may have made an instance.
func (r *run) attempt(ctx context.Context, p placement.Placement, record placement.Record, permit *unavailable.Permit, unsure bool) Result {
	class, digest, err := r.order.editedClass(ctx, p)
	if err != nil {
		return ended(Interrupted, err)
	}
	if unsure && digest != record.EditDigest {
		// Another request has another retry token, and so could make a second instance for the claim.
		return ended(NoCapacity, fmt.Errorf("%w: an earlier call may have made an instance, and the EditLaunch hook now gives another result", errNoOffering))
	}
	record.EditDigest = digest
	request, err := r.order.request(p, class, record)
	if errors.Is(err, bootstrap.ErrBadClaim) {
		return ended(NoCapacity, fmt.Errorf("%w: %w", errNoOffering, err))
	}
	if err != nil {
		return r.refused(p, record, &oci.Error{Op: "LaunchInstance", Class: oci.Rejected, Message: err.Error()}, unsure)
	}
	if err := r.journal.Write(ctx, r.order, record); err != nil {
		return ended(Interrupted, err)
	}

	a := r.call(ctx, request, p.Location.Key, permit, unsure)
	if a.failure == nil {
		permit.Accepted()
		metrics.Launches.WithLabelValues("Accepted", record.Shape, record.CapacityType).Inc()
		return Result{Outcome: Launched, Instance: a.instance, Placement: p, Record: record}
	}
	if a.unsure && oci.IsTransient(a.failure) {
		if r.clock.Since(record.Time) <= 2*r.timing.LaunchTimeout {
			return ended(Waiting, a.failure)
		}
		// The whole cluster is waiting. Giving up the claim is safe: an instance that turns up later has no
		// claim, and is collected. Trying another offering for this claim would not be.
		r.report(p, record, a.failure)
		return ended(NoCapacity, fmt.Errorf("%w: OCI did not answer", errNoOffering))
	}
	// OCI checks credentials and permissions before it looks at the retry token, so such a refusal says nothing about
	// an earlier call.
	unsure = a.unsure && (a.failure.Class == oci.NotFound || a.failure.Class == oci.Unauthenticated)
	if !unsure {
		r.journal.Answered(r.order)
	}
	switch {
	case !oci.IsTransient(a.failure):
		defer permit.Refused()
		return r.refused(p, record, a.failure, unsure)
	case a.poolThrottled:
		defer permit.Refused()
		r.report(p, record, a.failure)
		// The capacity pool is now unavailable, so the shape's other pools need not be slowed.
		r.oci.ResetLaunchRate(record.Shape)
		return Result{Outcome: tryNext}
	case ctx.Err() == nil && (r.markedThrottled(p.Location.Key) || r.metShortage && !r.clock.Now().Before(r.deadline)):
		// Another claim has found the capacity pool unavailable, or the time is up for a claim that has already met a failure.
		r.metShortage = true
		return Result{Outcome: tryNext}
	default:
		return ended(Waiting, a.failure)
	}
}

// answer is the last thing that came of one request.
type answer struct {
	instance oci.Launched
	failure  *oci.Error
	// unsure says that one of the calls had no clear answer, and may have made an instance.
	unsure bool
	// poolThrottled says that 429s have lasted too long to be waited out.
	poolThrottled bool
}

// call repeats one request with one token until OCI says yes or no, or the time is up.
func (r *run) call(ctx context.Context, request oci.LaunchRequest, pool unavailable.Key, permit *unavailable.Permit, unsure bool) answer {
	a, token := answer{unsure: unsure}, r.order.token(request)
	wanted := func() bool { return a.unsure || !r.markedThrottled(pool) }
	for try := 1; ; try++ {
		var err error
		if a.instance, err = r.oci.Launch(ctx, request, token, wanted); err == nil {
			r.throttles.answered(request.Shape, pool, r.clock.Now())
			a.failure = r.alreadyEnded(ctx, a.instance)
			return a
		}
		a.failure = oci.AsError(err)
		a.unsure = a.unsure || a.failure.Class == oci.Uncertain
		switch {
		case a.failure.Status == http.StatusTooManyRequests:
			a.poolThrottled = r.throttles.throttled(request.Shape, pool, r.clock.Now()) && !a.unsure
		case !oci.IsTransient(a.failure):
			r.throttles.answered(request.Shape, pool, r.clock.Now())
		case a.failure.Class != oci.Conflict:
		case a.unsure:
			// It may be the earlier call that is in the way.
			a.failure.Class = oci.Uncertain
		case request.ReservationID != "" || try >= conflictTries:
			a.failure.Class = oci.Failed
		}
		if errors.Is(err, context.DeadlineExceeded) {
			// One call that hangs must not hold up the others in its pool.
			permit.Leave()
		}
		if !oci.IsTransient(a.failure) || a.poolThrottled || !wanted() || !r.clock.Now().Before(r.deadline) || !oci.Pause(ctx, try) {
			return a
		}
	}
}

func (r *run) markedThrottled(pool unavailable.Key) bool {
	return slices.ContainsFunc(r.cache.View().Entries(pool), func(m unavailable.Entry) bool { return m.Cause == unavailable.Throttled })
}

// alreadyEnded catches a token that brings back an instance which has failed since.
func (r *run) alreadyEnded(ctx context.Context, launched oci.Launched) *oci.Error {
	if !launched.State.Ended() {
		return nil
	}
	if outcome, err := r.oci.LaunchOutcome(ctx, launched.Instance, launched.WorkRequestID); err == nil && outcome.Failure != nil {
		return outcome.Failure
	}
	return &oci.Error{Op: "LaunchInstance", Class: oci.TokenSpent, Message: "an earlier launch for this NodeClaim has ended"}
}

// refused reports a refusal. The claim goes on to another placement, unless it may have an instance already.
func (r *run) refused(p placement.Placement, record placement.Record, failure *oci.Error, unsure bool) Result {
	// A standby node uses only what is left of a limit. Its refusal must not make offerings unavailable to pods.
	if cause := unavailable.CauseOf(failure.Class); r.order.ForStandby && cause.IsLimit() {
		r.plan.FailedInAnySize(p)
		r.failures = append(r.failures, Failure{record, unavailable.Reason{Cause: cause, Message: failure.Message}})
	} else {
		r.report(p, record, failure)
	}
	if unsure {
		return ended(NoCapacity, fmt.Errorf("%w: an earlier call may have made an instance", errNoOffering))
	}
	return Result{Outcome: tryNext}
}

func (r *run) report(p placement.Placement, record placement.Record, failure *oci.Error) {
	r.plan.Failed(p)
	reason := ReportFailure(r.cache, p.Snapshot.Class, record, failure)
	if reason.Cause == unavailable.OutOfCapacity {
		r.cache.KeepToSmallest(record.Request(), r.plan.SmallestSize(p))
	}
	r.failures, r.metShortage = append(r.failures, Failure{record, reason}), true
}
