package unavailable

import (
	"cmp"
	"context"
	"slices"
	"sync"
)

// openWidth is how many launches may be under way in a pool that has just accepted one.
const openWidth = 8

// Gate lets one launch at a time into a pool until one is accepted, so that a hundred claims aimed at an empty pool
// cost one call. A pool that nobody is using starts again at one. The zero value is ready to use.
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

// Enter waits for a turn. The smallest size goes first, since its failure answers for the larger ones. The caller
// must look at the cache again once inside.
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

// Accepted leaves, and opens the pool to several launches at once.
func (p *Permit) Accepted() { p.leave(func(l *lane) { l.open = true }) }

// Refused leaves, and narrows the pool to one launch at a time. Mark the failure first, so that the next sees it.
func (p *Permit) Refused() { p.leave(func(l *lane) { l.open = false }) }

// Leave leaves without having learned anything.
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
