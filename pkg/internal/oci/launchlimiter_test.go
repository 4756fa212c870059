package oci

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// This runs on simulated time, so its waits do not depend on the machine.
func TestA429SlowsOtherShapesOnlyOnceASecondShapeMeetsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		launches, wanted := newLaunchLimiter(20, 20), func() bool { return true }
		throttle := func(shape string) {
			for range 10 {
				time.Sleep(time.Millisecond)
				launches.of(shape, wanted).throttled(time.Now())
			}
		}
		slowed := func(shape string) bool {
			began := time.Now()
			for range 5 {
				if err := launches.of(shape, wanted).wait(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			return time.Since(began) > time.Second
		}
		if throttle("E4"); !slowed("E4") || slowed("E6") {
			t.Error("the 429s of one shape must slow that shape alone")
		}
		began := time.Now()
		if err := launches.of("E4", func() bool { return false }).wait(t.Context()); !errors.Is(err, errWithdrawn) || time.Since(began) > 0 {
			t.Errorf("a call that is not wanted got %v after %v", err, time.Since(began))
		}
		if throttle("E5"); !slowed("E6") {
			t.Error("the 429s of two shapes must slow all")
		}
	})
}
