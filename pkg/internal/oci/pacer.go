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
	// A pacer starts with these, unless the user has set others.
	startingRate, startingBurst = 20, 5
	slowestRate                 = 0.5
	// Each answer raises the rate by this factor, so it takes some 25 answers to win back a halving.
	recovery = 1.03
	// After this long without a 429 the pacer starts afresh, however few calls there were.
	calm = time.Minute
)

// pacer is an adaptive rate limiter. OCI does not publish its limit, so the pacer speeds up until it meets a 429, halves
// its rate, and raises it gradually as calls are answered.
//
// Until the first 429, each answered call lets one more start beside those that the rate allows. So calls go as fast as OCI
// answers them, and the number under way, which is how many can be throttled at once, grows only by the rate.
type pacer struct {
	// turn admits one waiter at a time to the limiter. Otherwise all calls of a burst would reserve their send times at
	// once, and a later cut of the rate would not slow them.
	turn    chan struct{}
	limiter *rate.Limiter
	start   rate.Limit
	burst   int
	// capped says that the user has set a limit, which the pacer never exceeds.
	capped bool
	// credits has one value for each answer that no call has followed yet.
	credits chan struct{}

	mu      sync.Mutex
	lastCut time.Time
}

// newPacer takes zero for what the user has not set.
func newPacer(qps, burst int) *pacer {
	p := &pacer{turn: make(chan struct{}, 1), start: rate.Limit(cmp.Or(qps, startingRate)), burst: cmp.Or(burst, startingBurst), capped: qps > 0 || burst > 0}
	p.limiter, p.credits = rate.NewLimiter(p.start, p.burst), make(chan struct{}, p.burst)
	return p
}

var (
	// errWithdrawn ends the wait of a call that is no longer wanted.
	errWithdrawn = errors.New("the call was withdrawn")
	errNoTime    = errors.New("the call's turn would come after its deadline")
)

func (p *pacer) wait(ctx context.Context) error {
	return p.waitWhile(ctx, func() bool { return true })
}

// waitWhile lets a call that is no longer wanted leave the queue without using up its share of the rate.
func (p *pacer) waitWhile(ctx context.Context, wanted func() bool) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
		if !wanted() {
			return errWithdrawn
		}
		return p.take(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// take waits for the limiter or for a credit, whichever comes first.
func (p *pacer) take(ctx context.Context) error {
	reservation := p.limiter.Reserve()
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
	case <-p.credits:
		reservation.Cancel()
		return nil
	case <-ctx.Done():
		reservation.Cancel()
		return ctx.Err()
	}
}

// throttled halves the rate after a 429. A call that was sent before the last cut says nothing about the new rate, so
// its 429 is ignored.
func (p *pacer) throttled(sent time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sent.Before(p.lastCut) {
		return
	}
	p.lastCut = time.Now()
	p.limiter.SetLimit(max(p.limiter.Limit()/2, slowestRate))
	p.limiter.SetBurst(1)
	for range len(p.credits) {
		select {
		case <-p.credits:
		default:
		}
	}
}

func (p *pacer) answered() {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := p.limiter.Limit() * recovery
	switch {
	case time.Since(p.lastCut) > calm:
		p.restart()
	case next < p.start:
		p.limiter.SetLimit(next)
	case p.capped:
		p.restart()
	case p.limiter.Tokens() < 1:
		// The rate rises past its start only while it holds calls back. Otherwise it would grow far beyond anything that
		// was tried, and take many 429s to come down.
		p.limiter.SetLimit(next)
	}
}

// restart needs the lock.
func (p *pacer) restart() {
	p.limiter.SetLimit(p.start)
	p.limiter.SetBurst(p.burst)
	if !p.capped {
		select {
		case p.credits <- struct{}{}:
		default:
		}
	}
}
