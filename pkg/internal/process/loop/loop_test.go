package loop

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// runner is a manager that runs what it is given at once.
type runner struct {
	manager.Manager
	ctx context.Context
}

func (r runner) Add(runnable manager.Runnable) error { return runnable.Start(r.ctx) }
func (runner) GetLogger() logr.Logger                { return logr.Discard() }

func TestLoopGoesOnAfterAPanic(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	rounds := 0
	err := Add(runner{ctx: ctx}, "test", time.Nanosecond, func(context.Context) error {
		if rounds++; rounds == 3 {
			stop()
		}
		panic("a bug")
	})
	if err != nil || rounds != 3 {
		t.Errorf("%d rounds ran, and the loop returned %v", rounds, err)
	}
}

func TestPanicCostsOneItemAndSaysWhereItHappened(t *testing.T) {
	errs := InParallel(t.Context(), time.Minute, []int{1, 0, 2}, func(_ context.Context, divisor int) error {
		_ = 1 / divisor
		return nil
	})
	if errs[0] != nil || errs[2] != nil || errs[1] == nil || !strings.Contains(errs[1].Error(), "loop/loop_test.go") {
		t.Errorf("got %v", errs)
	}
}
