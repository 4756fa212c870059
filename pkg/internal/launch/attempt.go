package launch

import (
	"context"
	"errors"
	"fmt"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
)

// conflictTries is how often a conflict is taken to be passing. One in a reservation may mean that it is full.
const conflictTries = 3

// attempt launches one placement. unsure says that an earlier call for it may have made an instance. It returns
// neither a result nor an error if OCI turned it down and another may work.
func (r *run) attempt(ctx context.Context, p placement.Placement, record placement.Record, pass *unavailable.Pass, unsure bool) (*Result, error) {
	request, err := r.order.request(p)
	if errors.Is(err, bootstrap.ErrBadClaim) {
		return nil, fmt.Errorf("%w: %w", ErrNoCapacity, err)
	}
	if err != nil {
		return nil, r.refused(p, record, &oci.Error{Op: "LaunchInstance", Class: oci.Rejected, Message: err.Error()})
	}
	if err := r.journal.Write(ctx, r.order, record); err != nil {
		return nil, err
	}

	launched, failure, unsure := r.call(ctx, request, pass, unsure)
	switch {
	case failure == nil:
		pass.Accepted()
		metrics.Launches.WithLabelValues("Accepted", record.Shape, record.CapacityType).Inc()
		return &Result{Launched: launched, Placement: p, Record: record}, nil
	case failure.Class == oci.Uncertain && r.clock.Since(record.Time) > 2*r.timing.LaunchTimeout:
		// The whole cluster is waiting. Giving up the claim is safe: an instance that turns up later has no
		// claim, and is collected. Trying another offering for this claim would not be.
		_ = r.refused(p, record, failure)
		return nil, fmt.Errorf("%w: OCI did not answer", ErrNoCapacity)
	case oci.IsPassing(failure):
		if !unsure {
			r.journal.Answered(r.order)
		}
		return nil, failure
	default:
		defer pass.Refused()
		r.journal.Answered(r.order)
		return nil, r.refused(p, record, failure)
	}
}

// call repeats one request with one token until OCI says yes or no, or the time is up.
func (r *run) call(ctx context.Context, request oci.LaunchRequest, pass *unavailable.Pass, unsure bool) (oci.Launched, *oci.Error, bool) {
	token := r.order.token(request)
	for try := 1; ; try++ {
		launched, err := r.oci.Launch(ctx, request, token)
		if err == nil {
			return launched, r.stillborn(ctx, launched), unsure
		}
		failure := oci.AsError(err)
		unsure = unsure || failure.Class == oci.Uncertain
		switch {
		case failure.Class != oci.Conflict:
		case unsure:
			// It may be the earlier call that is in the way.
			failure.Class = oci.Uncertain
		case request.ReservationID != "" || try >= conflictTries:
			failure.Class = oci.Failed
		}
		if errors.Is(err, context.DeadlineExceeded) {
			// One call that hangs must not hold up the others in its pool.
			pass.Leave()
		}
		if !oci.IsPassing(failure) || !r.clock.Now().Before(r.deadline) || !oci.Pause(ctx, try) {
			return launched, failure, unsure
		}
	}
}

// stillborn catches a token that brings back an instance which has failed since.
func (r *run) stillborn(ctx context.Context, launched oci.Launched) *oci.Error {
	if !launched.State.Ended() {
		return nil
	}
	if outcome, err := r.oci.LaunchOutcome(ctx, launched.Instance, launched.WorkRequestID); err == nil && outcome.Failure != nil {
		return outcome.Failure
	}
	return &oci.Error{Op: "LaunchInstance", Class: oci.TokenSpent, Message: "an earlier launch for this NodeClaim has ended"}
}

// refused marks a failure. It returns an error only if no other placement can do better.
func (r *run) refused(p placement.Placement, record placement.Record, failure *oci.Error) error {
	r.plan.Failed(p)
	if causeOf(record, failure) == unavailable.LaunchRejected && failure.Status != 0 && failure.Class != oci.Unauthenticated && len(r.rejections) < shapesInDoubt {
		r.plan.Avoid(record.Shape)
		r.rejections = append(r.rejections, rejection{p.Snapshot.Class, record, failure})
		return nil
	}
	reason := r.marker.Mark(p.Snapshot.Class, record, failure)
	r.failures, r.short = append(r.failures, Failure{record, reason}), true
	if reason.Cause == unavailable.LaunchRejected {
		return fmt.Errorf("%w: %s", ErrRejected, reason.Message)
	}
	return nil
}

// shapesInDoubt is how many shapes may be rejected before the fault is taken to be the NodeClass's.
const shapesInDoubt = 4

// rejection is a refusal whose words do not say whether the shape or the whole NodeClass is at fault.
type rejection struct {
	class   *resolve.Class
	record  placement.Record
	failure *oci.Error
}

// settleRejections blames the shapes if another was accepted, and the NodeClass if none is left to try.
func (r *run) settleRejections(err error) error {
	for _, doubt := range r.rejections {
		switch {
		case err == nil:
			r.failures = append(r.failures, Failure{doubt.record, r.marker.markMisfit(doubt.class, doubt.record, doubt.failure)})
		case errors.Is(err, ErrNoCapacity), errors.Is(err, ErrRejected):
			err = fmt.Errorf("%w: %s", ErrRejected, r.marker.Mark(doubt.class, doubt.record, doubt.failure).Message)
		}
	}
	return err
}
