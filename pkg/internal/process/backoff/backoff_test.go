package backoff

import (
	"math"
	"testing"
	"time"
)

func TestPauseDoublesUpToTheLongest(t *testing.T) {
	for failures, want := range map[int]time.Duration{0: 3, 1: 3, 2: 6, 4: 24, 5: 30, math.MaxInt: 30} {
		if got := After(failures, 3*time.Minute, 30*time.Minute); got != want*time.Minute {
			t.Errorf("after %d failures: got %s", failures, got)
		}
	}
}
