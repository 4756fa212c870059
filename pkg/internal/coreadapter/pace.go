package coreadapter

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// corePace is the pause between two passes of core's disruption loop. Core has no setting for it.
const corePace = 10 * time.Second

// Pace is the pause to take in place of core's. The loop's other waits grow and shrink with it.
type Pace time.Duration

// scale never turns a wait into none, which would end the loop.
func (p Pace) scale(wait time.Duration) time.Duration {
	return max(time.Duration(float64(wait)*float64(p)/float64(corePace)), min(wait, time.Nanosecond))
}

// Clock returns the clock for core's disruption methods, which wait on it before they check a command again.
func (p Pace) Clock(c clock.Clock) clock.Clock { return pacedClock{c, p} }

type pacedClock struct {
	clock.Clock
	pace Pace
}

func (c pacedClock) After(wait time.Duration) <-chan time.Time {
	return c.Clock.After(c.pace.scale(wait))
}

// PaceDisruption has the disruption loop run at that pace.
func (all Controllers) PaceDisruption(p Pace) error {
	loop, err := Find[*disruption.Controller](all)
	if err != nil {
		return err
	}
	return Replace[*disruption.Controller](all, pacedLoop{loop, p})
}

type pacedLoop struct {
	core singleton.Reconciler
	pace Pace
}

func (l pacedLoop) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named(new(disruption.Controller).Name()).WatchesRawSource(singleton.Source()).Complete(singleton.AsReconciler(l))
}

func (l pacedLoop) Reconcile(ctx context.Context) (reconciler.Result, error) {
	result, err := l.core.Reconcile(ctx)
	result.RequeueAfter = l.pace.scale(result.RequeueAfter)
	return result, err
}
