package coreadapter

import (
	"context"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	clocktesting "k8s.io/utils/clock/testing"
)

type loopThatWaits time.Duration

func (l loopThatWaits) Reconcile(context.Context) (reconciler.Result, error) {
	return reconciler.Result{RequeueAfter: time.Duration(l)}, nil
}

func TestTheDisruptionLoopWaitsAtTheGivenPace(t *testing.T) {
	pace := Pace(time.Second)
	for core, want := range map[time.Duration]time.Duration{corePace: time.Second, singleton.RequeueImmediately: singleton.RequeueImmediately, 0: 0} {
		if got, _ := (pacedLoop{loopThatWaits(core), pace}).Reconcile(t.Context()); got.RequeueAfter != want {
			t.Errorf("a wait of %s became %s, want %s", core, got.RequeueAfter, want)
		}
	}

	fake := clocktesting.NewFakeClock(time.Now())
	over := pace.Clock(fake).After(15 * time.Second)
	fake.Step(time.Second)
	early := len(over)
	if fake.Step(time.Second / 2); early != 0 || len(over) != 1 {
		t.Error("want a wait of 15 s to end after 1.5 s")
	}
}
