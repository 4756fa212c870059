package oci

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A rate limiter starts with these, unless the user has set others.
	startingRate, startingBurst = 20, 5
	slowestRate                 = 0.5
	// Each answer raises the rate by this factor, so it takes some 25 answers to win back a halving.
	recovery = 1.03
	// After this long without a 429 the limiter starts afresh, however few calls there were.
	calm = time.Minute
)

// rateLimiter is adaptive. OCI does not publish its limit, so the limiter speeds up until it meets a 429, halves
// its rate, and raises it gradually as calls are answered.
//
// Until the first 429, each answered call lets one more start beside those that the rate allows. So calls go as fast as OCI
// answers them, and the number under way, which is how many can be throttled at once, grows only by the rate.
type rateLimiter struct {
	// turn admits one waiter at a time to the limiter. Otherwise all calls of a burst would reserve their send times at
	// once, and a later cut of the rate would not slow them.
	turn    chan struct{}
	limiter *rate.Limiter
	start   rate.Limit
	burst   int
	// capped says that the user has set a limit, which the limiter never exceeds.
	capped bool
	// credits has one value for each answer that no call has followed yet.
	credits chan struct{}

	mu      sync.Mutex
	lastCut time.Time
}

// newRateLimiter takes zero for what the user has not set.
func newRateLimiter(qps, burst int) *rateLimiter {
	l := &rateLimiter{turn: make(chan struct{}, 1), start: rate.Limit(cmp.Or(qps, startingRate)), burst: cmp.Or(burst, startingBurst), capped: qps > 0 || burst > 0}
	l.limiter, l.credits = rate.NewLimiter(l.start, l.burst), make(chan struct{}, l.burst)
	return l
}

var (
	// errWithdrawn ends the wait of a call that is no longer wanted.
	errWithdrawn = errors.New("the call was withdrawn")
	errNoTime    = errors.New("the call's turn would come after its deadline")
)

func (l *rateLimiter) wait(ctx context.Context) error {
	return l.waitWhile(ctx, func() bool { return true })
}

// waitWhile lets a call that is no longer wanted leave the queue without using up its share of the rate.
func (l *rateLimiter) waitWhile(ctx context.Context, wanted func() bool) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		if !wanted() {
			return errWithdrawn
		}
		return l.take(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take waits for the limiter or for a credit, whichever comes first.
func (l *rateLimiter) take(ctx context.Context) error {
	reservation := l.limiter.Reserve()
	delay := reservation.Delay()
	if delay == 0 {
		return nil
	}
	// A call that starts with no time left would be cut short, and its outcome would be unknown.
	if deadline, limited := ctx.Deadline(); limited && time.Until(deadline) < delay {
		reservation.Cancel()
		return errNoTime
	}
	select {
	case <-time.After(delay):
		return nil
	case <-l.credits:
		reservation.Cancel()
		return nil
	case <-ctx.Done():
		reservation.Cancel()
		return ctx.Err()
	}
}

// throttled halves the rate after a 429. A call that was sent before the last cut says nothing about the new rate, so
// its 429 is ignored.
func (l *rateLimiter) throttled(sent time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if sent.Before(l.lastCut) {
		return
	}
	l.lastCut = time.Now()
	l.limiter.SetLimit(max(l.limiter.Limit()/2, slowestRate))
	l.limiter.SetBurst(1)
	for range len(l.credits) {
		select {
		case <-l.credits:
		default:
		}
	}
}

func (l *rateLimiter) answered() {
	l.mu.Lock()
	defer l.mu.Unlock()
	next := l.limiter.Limit() * recovery
	switch {
	case time.Since(l.lastCut) > calm:
		l.restart()
	case next < l.start:
		l.limiter.SetLimit(next)
	case l.capped:
		l.restart()
	case l.limiter.Tokens() < 1:
		// The rate rises past its start only while it holds calls back. Otherwise it would grow far beyond anything that
		// was tried, and take many 429s to come down.
		l.limiter.SetLimit(next)
	}
}

// restart needs the lock.
func (l *rateLimiter) restart() {
	l.limiter.SetLimit(l.start)
	l.limiter.SetBurst(l.burst)
	if !l.capped {
		select {
		case l.credits <- struct{}{}:
		default:
		}
	}
}
