package oci

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
)

// limited makes n calls that each take 10 ms to a cloud with a rate limit, and returns how long they took and how many were
// throttled. It runs on simulated time, so neither depends on the machine.
func limited(t *testing.T, qps, burst, n int, cloudRate rate.Limit) (took time.Duration, throttled int32) {
	synctest.Test(t, func(t *testing.T) {
		p, cloud, began := newRateLimiter(qps, burst), rate.NewLimiter(cloudRate, 10), time.Now()
		var wg sync.WaitGroup
		for range n {
			wg.Go(func() {
				for {
					lo.Must0(p.wait(t.Context()))
					sent, allowed := time.Now(), cloud.Allow()
					time.Sleep(10 * time.Millisecond)
					if allowed {
						p.answered()
						return
					}
					p.throttled(sent)
					atomic.AddInt32(&throttled, 1)
				}
			})
		}
		wg.Wait()
		took = time.Since(began)
	})
	return took, throttled
}

func TestCallsGoAsFastAsACloudThatNeverThrottlesAnswers(t *testing.T) {
	// At the starting rate they would take 4.75 s.
	if took, _ := limited(t, 0, 0, 100, rate.Inf); took > 250*time.Millisecond {
		t.Errorf("100 calls took %v", took)
	}
}

func TestTheRateRisesPastItsStartToTheCloudsLimit(t *testing.T) {
	// The cloud itself needs 20 s, and the starting rate 100 s. Winning back a halving takes 24 answers, so about one
	// call in 24 is throttled.
	if took, throttled := limited(t, 0, 0, 2000, 100); took > 35*time.Second || throttled > 150 {
		t.Errorf("2,000 calls took %v, and %d were throttled", took, throttled)
	}
}

func TestALimitThatTheUserSetIsNeverExceeded(t *testing.T) {
	for _, c := range []struct {
		qps, burst int
		cloud      rate.Limit
		least      time.Duration
	}{
		{20, 0, rate.Inf, 4750 * time.Millisecond},
		{0, 10, rate.Inf, 4500 * time.Millisecond},
		{50, 1, rate.Inf, 1980 * time.Millisecond},
		// The first calls are throttled, and the recovery must stop at the limit.
		{10, 20, 1000, 8 * time.Second},
	} {
		if took, _ := limited(t, c.qps, c.burst, 100, c.cloud); took < c.least {
			t.Errorf("with ociQPS %d and ociBurst %d, 100 calls took only %v", c.qps, c.burst, took)
		}
	}
}
