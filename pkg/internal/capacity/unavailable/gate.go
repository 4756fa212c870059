package unavailable

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// openWidth is how many launches may be under way in a pool that has just accepted one.
const openWidth = 8

// Gate limits concurrent launches in each pool. In a burst, many claims choose the same pool before any has learned
// that it is empty. The gate lets one launch through at a time until one is accepted, so that an empty pool costs one
// refused call. A pool that becomes idle goes back to one at a time. The zero value is ready to use.
type Gate struct {
	mu    sync.Mutex
	lanes map[Key]*lane
}

type lane struct {
	open    bool
	inside  int
	waiting []*waiter
}

type waiter struct {
	size  Size
	admit chan struct{}
}

// Permit is the right to make one launch. Only the first of its methods to be called has an effect, and the zero
// value belongs to no gate.
type Permit struct {
	gate *Gate
	key  Key
	once sync.Once
}

// Enter waits for a permit to launch in the pool. The smallest size goes first, because if it fails, the larger ones
// need not be tried. Another launch may have failed during the wait, so the caller must check the cache again before it
// launches.
func (g *Gate) Enter(ctx context.Context, key Key, size Size) (*Permit, error) {
	w := &waiter{size: size, admit: make(chan struct{})}
	g.update(key, func(l *lane) {
		l.waiting = append(l.waiting, w)
		slices.SortStableFunc(l.waiting, func(a, b *waiter) int {
			return cmp.Or(cmp.Compare(a.size.OCPUs, b.size.OCPUs), cmp.Compare(a.size.MemoryGB, b.size.MemoryGB))
		})
	})
	select {
	case <-w.admit:
		return &Permit{gate: g, key: key}, nil
	case <-ctx.Done():
		g.update(key, func(l *lane) {
			if i := slices.Index(l.waiting, w); i >= 0 {
				l.waiting = slices.Delete(l.waiting, i, i+1)
			} else {
				l.inside--
			}
		})
		return nil, ctx.Err()
	}
}

// update changes a lane, and then admits as many waiters as fit.
func (g *Gate) update(key Key, change func(*lane)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lanes == nil {
		g.lanes = map[Key]*lane{}
	}
	l := cmp.Or(g.lanes[key], &lane{})
	change(l)
	for len(l.waiting) > 0 && (l.inside == 0 || l.open && l.inside < openWidth) {
		close(l.waiting[0].admit)
		l.waiting = l.waiting[1:]
		l.inside++
	}
	g.lanes[key] = l
	if l.inside == 0 {
		delete(g.lanes, key)
	}
}

// Accepted releases the permit, and allows several launches at once in the pool.
func (p *Permit) Accepted() { p.leave(func(l *lane) { l.open = true }) }

// Refused releases the permit, and limits the pool to one launch at a time. Mark the failure before calling it, so that
// the next waiter sees the entry.
func (p *Permit) Refused() { p.leave(func(l *lane) { l.open = false }) }

// Leave releases the permit without changing how many launches the pool allows.
func (p *Permit) Leave() { p.leave(func(*lane) {}) }

func (p *Permit) leave(change func(*lane)) {
	if p.gate == nil {
		return
	}
	p.once.Do(func() {
		p.gate.update(p.key, func(l *lane) {
			l.inside--
			change(l)
		})
	})
}
