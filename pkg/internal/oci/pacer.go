package oci

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	slowestRate = 0.5
	// Each answer raises the rate by this factor, so it takes some 25 answers to win back a halving.
	recovery = 1.03
	// After this long without a 429 the full rate is tried again, however few calls there were.
	calm = time.Minute
)

// pacer is an adaptive rate limiter. OCI does not publish its limit, so the pacer halves its rate on a 429 and raises
// it gradually as calls are answered.
type pacer struct {
	// turn admits one waiter at a time to the limiter. Otherwise all calls of a burst would reserve their send times at
	// once, and a later cut of the rate would not slow them.
	turn    chan struct{}
	limiter *rate.Limiter
	full    rate.Limit
	burst   int

	mu      sync.Mutex
	lastCut time.Time
}

func newPacer(qps, burst int) *pacer {
	return &pacer{turn: make(chan struct{}, 1), limiter: rate.NewLimiter(rate.Limit(qps), burst), full: rate.Limit(qps), burst: burst}
}

// errWithdrawn ends the wait of a call that is no longer wanted.
var errWithdrawn = errors.New("the call was withdrawn")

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
		return p.limiter.Wait(ctx)
	case <-ctx.Done():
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
}

func (p *pacer) answered() {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := p.limiter.Limit() * recovery
	if next >= p.full || time.Since(p.lastCut) > calm {
		next = p.full
		p.limiter.SetBurst(p.burst)
	}
	p.limiter.SetLimit(next)
}
