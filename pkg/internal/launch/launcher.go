// Package launch turns placements into instances: it tries them in turn, marks what fails as unavailable, and never makes two
// instances for one NodeClaim.
package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Order is what the launcher may know of a NodeClaim. The requirements are left out on purpose: only the placement
// says what is launched.
type Order struct {
	UID  types.UID
	Name string
	// ClusterUID is the UID of the Namespace kube-system.
	ClusterUID types.UID
	// NodePool is the claim's, or the one for which a probe node's claim stands in. It is empty for a claim of none.
	NodePool string
	Labels   map[string]string
	Taints   []corev1.Taint
	// Recorded is the launch that the claim's annotation tells of, if any.
	Recorded *placement.Record
	// Edit is the distribution's EditLaunch hook, bound to the claim. It is nil if there is none.
	Edit func(context.Context, hooks.Offering, *hooks.Launch) error
	// ForStandby says that the instance will be stopped, and later started for another claim of the NodePool.
	ForStandby bool
	// Standby is nil if the claim's NodePool has no standby node.
	Standby Standby
}

// Standby starts a stopped instance for one claim, in place of a launch.
type Standby interface {
	// Resume finishes a start that an earlier call, or an earlier process, began. It reports false if there was none, or
	// if that has failed.
	Resume(context.Context) (Result, bool)
	// Start reports false if the next placement is to be launched after all. That is nil if the plan has none left.
	Start(ctx context.Context, next *placement.Placement) (Result, bool)
}

// Launcher is safe for concurrent use.
type Launcher struct {
	oci       *oci.Client
	journal   *Journal
	cache     *unavailable.Cache
	gate      unavailable.Gate
	throttles *throttles
	clock     clock.PassiveClock
	timing    settings.Timing
}

// NewLauncher returns a Launcher.
func NewLauncher(client *oci.Client, journal *Journal, cache *unavailable.Cache, clk clock.PassiveClock, timing settings.Timing) *Launcher {
	return &Launcher{oci: client, journal: journal, cache: cache, throttles: newThrottles(timing), clock: clk, timing: timing}
}

// run is one call of Launch.
type run struct {
	*Launcher
	order    Order
	plan     *placement.Plan
	deadline time.Time
	failures []Failure
	// metShortage is set once a shortage has been met. Until then waiting is no reason to give up on spot.
	metShortage bool
}

// Launch tries the plan's placements until OCI accepts one. It never waits for a boot, and starts no call after the
// launch timeout, because core provisions nothing else while a claim is unlaunched.
func (l *Launcher) Launch(ctx context.Context, order Order, plan *placement.Plan) Result {
	// Allow one extra request timeout, so that a call which starts just before the deadline can finish. If it were
	// cancelled, we would not know whether OCI had created the instance.
	ctx, cancel := context.WithTimeout(ctx, l.timing.LaunchTimeout+l.timing.RequestTimeout)
	defer cancel()
	r := &run{Launcher: l, order: order, plan: plan, deadline: l.clock.Now().Add(l.timing.LaunchTimeout)}
	result := r.replay(ctx)
	for result.Outcome == tryNext {
		result = r.next(ctx)
	}
	switch result.Outcome {
	case Launched:
		plan.Accepted(result.Placement, result.Record)
		l.cache.Accepted(requestOf(plan.Class(), result.Record), result.Record.Time)
	case NoCapacity:
		result = r.giveUp(result)
	}
	result.Failures = r.failures
	return result
}

// next tries one placement.
func (r *run) next(ctx context.Context) Result {
	now := r.clock.Now()
	if !now.Before(r.deadline) {
		if r.metShortage {
			return ended(NoCapacity, fmt.Errorf("%w within %s", errNoOffering, r.timing.LaunchTimeout))
		}
		return ended(Waiting, errors.New("earlier launches in the same capacity pool are still waiting for OCI"))
	}
	spotEnds := r.deadline.Add(-r.timing.LaunchTimeout / 3)
	hurry := r.metShortage && !now.Before(spotEnds)
	p, ok, err := r.plan.Next(ctx, hurry)
	if err != nil {
		return ended(Interrupted, err)
	}
	if r.order.Standby != nil {
		if result, started := r.order.Standby.Start(ctx, lo.Ternary(ok, &p, nil)); started {
			return result
		}
	}
	if !ok {
		return ended(NoCapacity, errNoOffering)
	}

	patience := r.deadline
	if r.metShortage && !hurry && p.Location.CapacityType == karpv1.CapacityTypeSpot {
		patience = spotEnds
	}
	waiting, cancel := context.WithTimeout(ctx, patience.Sub(now))
	defer cancel()
	permit, err := r.gate.Enter(waiting, p.Location.Key, p.Record(now).Request().Size)
	if err != nil {
		if ctx.Err() != nil {
			return ended(Waiting, ctx.Err())
		}
		return Result{Outcome: tryNext}
	}
	defer permit.Leave()
	if p.Stale(r.cache.View()) {
		r.metShortage = true
		return Result{Outcome: tryNext}
	}
	record := p.Record(r.clock.Now())
	record.ClusterUID = r.order.ClusterUID
	return r.attempt(ctx, p, record, permit, false)
}

// replay settles a launch that an earlier call, or an earlier process, asked for without hearing the answer.
func (r *run) replay(ctx context.Context) Result {
	if r.order.Standby != nil {
		if result, resumed := r.order.Standby.Resume(ctx); resumed {
			return result
		}
	}
	record := r.journal.Unanswered(r.order)
	if record == nil || record.Started {
		return Result{Outcome: tryNext}
	}
	p, ok := r.plan.Recall(*record)
	if !ok {
		// The NodeClass no longer offers it. If the instance exists, it is collected as an orphan.
		return Result{Outcome: tryNext}
	}
	// The list may lag or fail. Then the retry token finds the instance, unless the NodeClass has changed meanwhile.
	instances, _ := r.oci.Instances(ctx, record.CompartmentID, r.order.Name)
	// The list has the oldest first, so any further match is a clone.
	i := slices.IndexFunc(instances, func(found oci.Instance) bool { return r.order.launchedAs(found, *record) })
	if i >= 0 && !instances[i].State.Ended() {
		return Result{Outcome: Launched, Instance: oci.Launched{Instance: instances[i]}, Placement: p, Record: *record}
	}
	again := p.Record(record.Time)
	again.EditDigest, again.RDMAPlugins = record.EditDigest, record.RDMAPlugins
	// A launch that was recorded without the UID is repeated without it. With it, the retry token would differ.
	if record.ClusterUID != "" {
		again.ClusterUID = r.order.ClusterUID
	}
	return r.attempt(ctx, p, again, &unavailable.Permit{}, true)
}

// giveUp draws the conclusions from a claim that has nothing left to try. Only now can the NodeClass be blamed for
// rejections: until then, the next shape or zone might have worked.
func (r *run) giveUp(result Result) Result {
	if r.plan.WithheldHardware() {
		r.cache.Report(unavailable.Failure{Cause: unavailable.HardwareNotNeeded, Err: result.Err, NodePool: r.order.Labels[karpv1.NodePoolLabelKey]})
	}
	if !slices.ContainsFunc(r.failures, func(f Failure) bool { return f.Cause == unavailable.LaunchRejected }) {
		return result
	}
	class := r.plan.Class()
	if reason, blamed := r.cache.Widen(class.Resource(), unavailable.LaunchRejected, offeredBy(class)); blamed {
		return ended(ClassRejected, fmt.Errorf("OCI rejected the launch: %s", reason.Message))
	}
	return result
}
