package unavailable

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	gocache "github.com/patrickmn/go-cache"
	"k8s.io/utils/clock"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Entry makes the offerings in its scope unavailable until it expires.
type Entry struct {
	Scope Scope
	Obstacle
}

// record is an Entry and its history. It is kept after the entry expires, so that if the failure repeats, the next entry
// can last longer.
type record struct {
	Entry
	made    time.Time
	strikes int
}

// Cache is safe for concurrent use. Readers take a View.
type Cache struct {
	clock  clock.PassiveClock
	timing settings.Timing

	mu sync.Mutex
	// Each record has its own expiry time, which is compared with the injected clock. The stores also expire entries,
	// but later, and only to drop history that is no longer needed.
	entries store[Key, []record]
	blocks  store[Resource, block]
	pools   store[Key, pool]
	// evidence is by NodeClass.
	evidence store[Resource, *evidence]

	// view caches the result of View. Every write resets it to nil.
	view    atomic.Pointer[View]
	changed chan struct{}
}

// NewCache returns an empty cache.
func NewCache(clk clock.PassiveClock, timing settings.Timing) *Cache {
	return &Cache{
		clock: clk, timing: timing, changed: make(chan struct{}, 1),
		entries: newStore[Key, []record](), blocks: newStore[Resource, block](), pools: newStore[Key, pool](),
		evidence: newStore[Resource, *evidence](),
	}
}

// Changed receives a value after one or more writes. It serves a single reader.
func (c *Cache) Changed() <-chan struct{} { return c.changed }

func (c *Cache) touch() {
	c.view.Store(nil)
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Mark records a failure. Concurrent launches often fail from the same shortage, so if an unexpired entry with the same
// cause already covers the scope, nothing changes and the backoff does not grow.
func (c *Cache) Mark(scope Scope, reason Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	records, _ := c.entries.get(scope.Key)
	strikes := 1
	for _, r := range records {
		if !r.Scope.Covers(Request(scope)) || r.Cause != reason.Cause {
			continue
		}
		if r.Until.After(now) {
			return
		}
		if c.remembers(r.Until, now) {
			strikes = max(strikes, r.strikes+1)
		}
	}
	records = slices.DeleteFunc(slices.Clone(records), func(r record) bool {
		return r.Scope == scope && r.Cause == reason.Cause || !c.remembers(r.Until, now)
	})
	obstacle := Obstacle{Reason: reason, Until: now.Add(rules[reason.Cause].lasts.after(c.timing, strikes))}
	c.putEntries(scope.Key, append(records, record{Entry: Entry{scope, obstacle}, made: now, strikes: strikes}), now)
}

// MarkExternal makes a whole pool unavailable for d, at the request of a program that uses the provider as a library.
// It replaces any earlier external entry of that pool.
func (c *Cache) MarkExternal(key Key, message string, d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	records, _ := c.entries.get(key)
	records = slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Cause == External })
	entry := Entry{Scope{Key: key}, Obstacle{Reason{External, message}, now.Add(d)}}
	c.putEntries(key, append(records, record{Entry: entry, made: now}), now)
}

// Succeeded records that a launch made at the given time produced an instance. Earlier entries that cover the launch are
// out of date, so it removes them and resets their backoff. Entries made after the launch are kept, because this launch
// may have taken the last host.
func (c *Cache) Succeeded(r Request, launched time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noteNode(r, launched)
	records, _ := c.entries.get(r.Key)
	kept := slices.DeleteFunc(slices.Clone(records), func(rec record) bool {
		return rec.Scope.Covers(r) && rec.made.Before(launched)
	})
	if len(kept) != len(records) {
		c.putEntries(r.Key, kept, c.clock.Now())
	}
}

// LiftLimits forgets every refusal for a service limit or quota, because room has been made under one. Those that still
// hold cost one refused call each to learn again.
func (c *Cache) LiftLimits() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, records := range c.entries.all {
		if kept := slices.DeleteFunc(slices.Clone(records), func(r record) bool { return r.Cause.IsLimit() }); len(kept) != len(records) {
			c.putEntries(key, kept, c.clock.Now())
		}
	}
}

func (c *Cache) putEntries(key Key, records []record, now time.Time) {
	var longest time.Duration
	for _, r := range records {
		longest = max(longest, r.Until.Sub(now))
	}
	c.entries.put(key, records, longest+c.memory())
	c.touch()
}

// memory is how long an expired entry is remembered. A failure within that time counts as a repeat, and gets a longer
// entry.
func (c *Cache) memory() time.Duration { return 2 * c.timing.UnavailableMaxTTL }

func (c *Cache) remembers(until, now time.Time) bool { return now.Sub(until) < c.memory() }

type storeKey interface {
	comparable
	String() string
}

// store gives go-cache typed keys and values.
type store[K storeKey, V any] struct{ cache *gocache.Cache }

type item[K storeKey, V any] struct {
	key   K
	value V
}

func newStore[K storeKey, V any]() store[K, V] {
	return store[K, V]{gocache.New(gocache.NoExpiration, 10*time.Minute)}
}

func (s store[K, V]) get(key K) (V, bool) {
	found, _ := s.cache.Get(key.String())
	e, ok := found.(item[K, V])
	return e.value, ok
}

func (s store[K, V]) put(key K, value V, keep time.Duration) {
	s.cache.Set(key.String(), item[K, V]{key, value}, keep)
}

func (s store[K, V]) all(yield func(K, V) bool) {
	for _, stored := range s.cache.Items() {
		if e, ok := stored.Object.(item[K, V]); ok && !yield(e.key, e.value) {
			return
		}
	}
}
