package watchdog_test

import (
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/watchdog"
)

func TestOnlyUnfinishedWorkPastItsLimitAndTheSlackFailsTheProbe(t *testing.T) {
	clk := clocktesting.NewFakeClock(time.Now())
	w := watchdog.New(clk, time.Minute)
	done := w.Watch("the poll", time.Minute)
	clk.Step(2 * time.Minute)
	if err := w.Check(nil); err != nil {
		t.Errorf("within the slack: %v", err)
	}
	clk.Step(time.Second)
	if err := w.Check(nil); err == nil || !strings.Contains(err.Error(), "the poll has stalled") {
		t.Errorf("past the slack: %v", err)
	}
	done()
	if err := w.Check(nil); err != nil {
		t.Errorf("after the work has ended: %v", err)
	}
}
