package oci

import (
	"context"
	"sync"
	"time"
)

// launchLimiter limits the rate of launches. A 429 does not say whether the shape or the whole tenancy is being
// throttled. So it slows only the launches of its own shape, until a second shape is throttled too.
type launchLimiter struct {
	qps, burst int
	all        *rateLimiter

	mu     sync.Mutex
	shapes map[string]*rateLimiter
	// lastThrottled is when each shape last met a 429.
	lastThrottled map[string]time.Time
}

func newLaunchLimiter(qps, burst int) *launchLimiter {
	return &launchLimiter{qps: qps, burst: burst, all: newRateLimiter(qps, burst), shapes: map[string]*rateLimiter{}, lastThrottled: map[string]time.Time{}}
}

// ResetLaunchRate lets a shape's launches go at the full rate again. The rate of all launches together stays.
func (c *Client) ResetLaunchRate(shape string) {
	c.launches.mu.Lock()
	defer c.launches.mu.Unlock()
	delete(c.launches.shapes, shape)
}

// of returns the limiter of one launch call.
func (l *launchLimiter) of(shape string, wanted func() bool) limiter {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shapes[shape] == nil {
		l.shapes[shape] = newRateLimiter(l.qps, l.burst)
	}
	return shapeLimiter{launchLimiter: l, shape: shape, own: l.shapes[shape], wanted: wanted}
}

// noteThrottled reports whether another shape has been throttled recently too.
func (l *launchLimiter) noteThrottled(shape string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastThrottled[shape] = time.Now()
	for other, at := range l.lastThrottled {
		if other != shape && time.Since(at) < calm {
			return true
		}
	}
	return false
}

type shapeLimiter struct {
	*launchLimiter
	shape  string
	own    *rateLimiter
	wanted func() bool
}

func (l shapeLimiter) wait(ctx context.Context) error {
	if err := l.own.waitWhile(ctx, l.wanted); err != nil {
		return err
	}
	return l.all.waitWhile(ctx, l.wanted)
}

func (l shapeLimiter) throttled(sent time.Time) {
	if l.noteThrottled(l.shape) {
		l.all.throttled(sent)
	} else {
		l.own.throttled(sent)
	}
}

func (l shapeLimiter) answered() {
	l.own.answered()
	l.all.answered()
}
