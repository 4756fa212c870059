package rehearsal

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 500 * time.Millisecond
	// settleTime is how long every replica must serve before the workloads count as steady.
	settleTime = 3 * time.Second
	// Pods are given up on once nothing has been under way for a while. If Karpenter has refused them, that while
	// need only outlast its next attempt. If nobody has said anything, the machine may just be busy.
	refusalPatience = 12 * time.Second
	silencePatience = 30 * time.Second
)

// Outcome is how a wait for the workloads ended.
type Outcome string

// The outcomes.
const (
	// Recovered means that every replica serves, and none on a node whose event is still to come.
	Recovered Outcome = "recovered"
	// Stuck means that replicas are missing and nothing is under way that would bring them back.
	Stuck Outcome = "stuck"
	// TimedOut means that the plan's timeout passed first.
	TimedOut Outcome = "timed-out"
)

// ending is the result of a wait.
type ending struct {
	outcome Outcome
	last    snapshot
	// after is how long the workloads took to recover, if they did.
	after time.Duration
	// problems explains each workload that did not.
	problems []string
}

func poll(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) { return done() })
}

// awaitWorkloads reports the counts as they change, until the workloads have recovered or will not.
func (r *run) awaitWorkloads(ctx context.Context) (end ending, err error) {
	start := time.Now()
	counts, countsSince, quietSince := "", start, start
	err = poll(ctx, func() (bool, error) {
		if end.last, err = r.observe(ctx); err != nil {
			return false, err
		}
		if now := end.last.String(); now != counts {
			counts, countsSince, quietSince = now, time.Now(), time.Now()
			r.progress(fmt.Sprintf("  %5.1fs  %s", time.Since(start).Seconds(), counts))
		}
		if end.last.busy() {
			quietSince = time.Now()
		}
		quiet, expired := time.Since(quietSince), time.Since(start) >= r.plan.Timeout
		if end.last.recovered() {
			end.outcome, end.after = Recovered, countsSince.Sub(start)
			return time.Since(countsSince) >= settleTime && !end.last.launching || expired, nil
		}
		if quiet < refusalPatience && !expired {
			return false, nil
		}
		diagnoses, err := r.diagnose(ctx, end.last)
		stuck := quiet >= silencePatience || quiet >= refusalPatience && lo.SomeBy(diagnoses, func(d diagnosis) bool { return d.refused })
		if stuck || expired {
			end.outcome, end.after = lo.Ternary(stuck, Stuck, TimedOut), 0
			end.problems = lo.Map(diagnoses, func(d diagnosis, _ int) string { return d.text })
		}
		return stuck || expired, err
	})
	return end, err
}
