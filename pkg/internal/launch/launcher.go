// Package launch turns placements into instances: it tries them in turn, marks what fails, and never makes two
// instances for one NodeClaim.
package launch

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
)

// The ways in which a launch can end without an instance. Any other error means that it is worth trying again.
var (
	// ErrNoCapacity means that the claim is hopeless, and that all that was tried for it is marked.
	ErrNoCapacity = errors.New("no offering could be launched")
	// ErrRejected means that no launch of the NodeClass can work until someone mends it.
	ErrRejected = errors.New("OCI rejected the launch")
)

// Order is what the launcher may know of a NodeClaim. The requirements are left out on purpose: only the placement
// says what is launched.
type Order struct {
	UID    types.UID
	Name   string
	Labels map[string]string
	Taints []corev1.Taint
	// Recorded is the launch that the claim's annotation tells of, if any.
	Recorded *placement.Record
}

// Result is an accepted launch.
type Result struct {
	oci.Launched
	Placement placement.Placement
	Record    placement.Record
}

// Failure is one launch that OCI turned down.
type Failure struct {
	Record placement.Record
	unavailable.Reason
}

// Launcher is safe for concurrent use.
type Launcher struct {
	oci     *oci.Client
	journal *Journal
	cache   *unavailable.Cache
	marker  *Marker
	gate    unavailable.Gate
	clock   clock.PassiveClock
	timing  settings.Timing
}

// NewLauncher returns a Launcher.
func NewLauncher(client *oci.Client, journal *Journal, cache *unavailable.Cache, clk clock.PassiveClock, timing settings.Timing) *Launcher {
	return &Launcher{oci: client, journal: journal, cache: cache, marker: NewMarker(cache), clock: clk, timing: timing}
}

// run is one call of Launch.
type run struct {
	*Launcher
	order      Order
	plan       *placement.Plan
	deadline   time.Time
	failures   []Failure
	rejections []rejection
	// short is set once a shortage has been met. Until then waiting is no reason to give up on spot.
	short bool
}

// Launch tries the plan's placements until OCI accepts one. It never waits for a boot, and starts no call after the
// launch timeout, because core provisions nothing else while a claim is unlaunched.
func (l *Launcher) Launch(ctx context.Context, order Order, plan *placement.Plan) (*Result, []Failure, error) {
	// A call that is cut short leaves its outcome unknown, so the last one may run over.
	ctx, cancel := context.WithTimeout(ctx, l.timing.LaunchTimeout+l.timing.RequestTimeout)
	defer cancel()
	r := &run{Launcher: l, order: order, plan: plan, deadline: l.clock.Now().Add(l.timing.LaunchTimeout)}
	result, err := r.resume(ctx)
	for result == nil && err == nil {
		result, err = r.next(ctx)
	}
	if result != nil {
		plan.Accepted(result.Placement, result.Record)
	}
	err = r.settleRejections(err)
	return result, r.failures, err
}

// next tries one placement. It returns neither a result nor an error if another should be tried.
func (r *run) next(ctx context.Context) (*Result, error) {
	now := r.clock.Now()
	if !now.Before(r.deadline) {
		if r.short {
			return nil, fmt.Errorf("%w within %s", ErrNoCapacity, r.timing.LaunchTimeout)
		}
		return nil, errors.New("earlier launches in the same pool are still waiting for OCI")
	}
	spotEnds := r.deadline.Add(-r.timing.LaunchTimeout / 3)
	hurry := r.short && !now.Before(spotEnds)
	p, ok, err := r.plan.Next(ctx, hurry)
	if err != nil {
		return nil, err
	}
	if !ok {
		return nil, ErrNoCapacity
	}

	patience := r.deadline
	if r.short && !hurry && p.Slot.CapacityType == karpv1.CapacityTypeSpot {
		patience = spotEnds
	}
	record := p.Record(now)
	waiting, cancel := context.WithTimeout(ctx, patience.Sub(now))
	defer cancel()
	pass, err := r.gate.Enter(waiting, p.Slot.Key, record.Request().Size)
	if err != nil {
		return nil, ctx.Err()
	}
	defer pass.Leave()
	if p.Stale(r.cache.View()) {
		r.short = true
		return nil, nil
	}
	return r.attempt(ctx, p, p.Record(r.clock.Now()), pass, false)
}

// resume settles a launch that an earlier call, or an earlier process, asked for without hearing the answer.
func (r *run) resume(ctx context.Context) (*Result, error) {
	record := r.journal.Unanswered(r.order)
	if record == nil {
		return nil, nil
	}
	p, ok := r.plan.Recall(*record)
	if !ok {
		// The NodeClass no longer offers it. If the instance exists, it is collected as an orphan.
		return nil, nil
	}
	// The list may lag or fail. Then the retry token finds the instance, unless the NodeClass has changed meanwhile.
	instances, _ := r.oci.Instances(ctx, record.CompartmentID, r.order.Name)
	for _, instance := range instances {
		if !instance.State.Ended() && r.order.owns(instance, p.Snapshot.Class.Cluster.ID) && launchedAs(instance, *record) {
			return &Result{Launched: oci.Launched{Instance: instance}, Placement: p, Record: *record}, nil
		}
	}
	return r.attempt(ctx, p, p.Record(record.Time), &unavailable.Pass{}, true)
}
