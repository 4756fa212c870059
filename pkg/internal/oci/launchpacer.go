package oci

import (
	"context"
	"sync"
	"time"
)

// launchPacer paces launches. A 429 does not say whether the shape or the whole tenancy is being throttled. So it
// slows only the launches of its own shape, until a second shape is throttled too.
type launchPacer struct {
	qps, burst int
	all        *pacer

	mu     sync.Mutex
	shapes map[string]*pacer
	// lastThrottled is when each shape last met a 429.
	lastThrottled map[string]time.Time
}

func newLaunchPacer(qps, burst int) *launchPacer {
	return &launchPacer{qps: qps, burst: burst, all: newPacer(qps, burst), shapes: map[string]*pacer{}, lastThrottled: map[string]time.Time{}}
}

// ResetLaunchRate lets a shape's launches go at the full rate again. The rate of all launches together stays.
func (c *Client) ResetLaunchRate(shape string) {
	c.launches.mu.Lock()
	defer c.launches.mu.Unlock()
	delete(c.launches.shapes, shape)
}

// of returns the pace of one launch call.
func (l *launchPacer) of(shape string, wanted func() bool) pace {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.shapes[shape] == nil {
		l.shapes[shape] = newPacer(l.qps, l.burst)
	}
	return launchPace{launchPacer: l, shape: shape, own: l.shapes[shape], wanted: wanted}
}

// noteThrottled reports whether another shape has been throttled recently too.
func (l *launchPacer) noteThrottled(shape string) bool {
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

type launchPace struct {
	*launchPacer
	shape  string
	own    *pacer
	wanted func() bool
}

func (p launchPace) wait(ctx context.Context) error {
	if err := p.own.waitWhile(ctx, p.wanted); err != nil {
		return err
	}
	return p.all.waitWhile(ctx, p.wanted)
}

func (p launchPace) throttled(sent time.Time) {
	if p.noteThrottled(p.shape) {
		p.all.throttled(sent)
	} else {
		p.own.throttled(sent)
	}
}

func (p launchPace) answered() {
	p.own.answered()
	p.all.answered()
}
