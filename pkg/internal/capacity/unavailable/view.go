package unavailable

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
)

// View is what is unavailable at one moment. It never changes, and Cache.View returns the same one until something
// is written or expires, so comparing pointers tells whether anything happened.
type View struct {
	entries   map[Key][]Entry
	blocks    map[Resource]Obstacle
	cooldowns map[Key]Obstacle
	allSpot   Obstacle
	// silent has the pools in which OCI gave no answer.
	silent []Key
	// notJoined has, for each NodeClass, the pools whose instances did not join since its last working node was launched.
	notJoined map[Resource][]Key
	expires   time.Time
}

// View returns the present state. It allocates nothing unless that has changed.
func (c *Cache) View() *View {
	if v := c.view.Load(); v != nil && (v.expires.IsZero() || c.clock.Now().Before(v.expires)) {
		return v
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	if v := c.view.Load(); v != nil && (v.expires.IsZero() || now.Before(v.expires)) {
		return v
	}
	v := &View{entries: map[Key][]Entry{}, blocks: map[Resource]Obstacle{}, cooldowns: map[Key]Obstacle{}, notJoined: map[Resource][]Key{}}
	for key, records := range c.entries.all {
		for _, r := range records {
			if !v.admit(r.Until, now) {
				continue
			}
			v.entries[key] = append(v.entries[key], r.Entry)
			if r.Cause == NoAnswer {
				v.silent = append(v.silent, key)
			}
		}
	}
	for resource, b := range c.blocks.all {
		if v.admit(b.Until, now) {
			v.blocks[resource] = b.Obstacle
		}
	}
	for class, e := range c.evidence.all {
		for failed, d := range e.failed {
			if failed.cause == NotJoining && d.at.After(e.lastNode) && v.admit(d.at.Add(c.memory()), now) {
				v.notJoined[class] = append(v.notJoined[class], failed.key)
			}
		}
	}
	var stormEnds []time.Time
	for key, p := range c.pools.all {
		if !v.admit(p.cooldown.Until, now) {
			continue
		}
		v.cooldowns[key] = p.cooldown
		if p.cooldown.Cause == PreemptionStorm {
			stormEnds = append(stormEnds, p.cooldown.Until)
		}
	}
	if len(stormEnds) >= 2 {
		slices.SortFunc(stormEnds, time.Time.Compare)
		v.allSpot = Obstacle{Reason{PreemptionStorm, "OCI keeps reclaiming two or more capacity pools, so all spot is in a cooldown"}, stormEnds[len(stormEnds)-2]}
	}
	c.view.Store(v)
	return v
}

// admit reports whether an entry that ends at until is still in force. If so, it makes the view expire no later than
// the entry.
func (v *View) admit(until, now time.Time) bool {
	if !until.After(now) {
		return false
	}
	if v.expires.IsZero() || until.Before(v.expires) {
		v.expires = until
	}
	return true
}

// Expires is when the first obstacle ends. It is zero if there is none.
func (v *View) Expires() time.Time { return v.expires }

// Entries returns the live entries of a pool. The caller must not change them.
func (v *View) Entries(key Key) []Entry { return v.entries[key] }

// OfferingObstacle returns the entry that blocks a launch for longest, if any does.
func (v *View) OfferingObstacle(r Request) (Obstacle, bool) {
	var longest Obstacle
	for _, m := range v.entries[r.Key] {
		if m.Scope.Covers(r) && m.Until.After(longest.Until) {
			longest = m.Obstacle
		}
	}
	return longest, !longest.Until.IsZero()
}

// Suspicion scores a pool so that launches can prefer others. When OCI gives no answer, or an instance of the NodeClass
// does not join, either the zone or the shape may be at fault, and another try would take minutes. The score is the
// number of zones and shapes that this pool has in common with such failures.
func (v *View) Suspicion(class Resource, key Key) int {
	n := 0
	for _, failed := range [][]Key{v.silent, v.notJoined[class]} {
		n += lo.CountBy(failed, func(other Key) bool { return other.zone == key.zone })
		n += lo.CountBy(failed, func(other Key) bool { return other.shape == key.shape })
	}
	return n
}

// DidNotJoin reports whether an instance of the pool's shape and zone failed to join, and the NodeClass has launched
// no working node since. This outlasts the pool's entry, which can end while the next instance is still being waited for.
func (v *View) DidNotJoin(class Resource, key Key) bool {
	return slices.ContainsFunc(v.notJoined[class], func(failed Key) bool { return failed.shape == key.shape && failed.zone == key.zone })
}

// ResourceObstacle returns what keeps a resource from being used, if anything does.
func (v *View) ResourceObstacle(resource Resource) (Obstacle, bool) {
	o, ok := v.blocks[resource]
	return o, ok
}

// Cooldown returns a spot pool's own cooldown, if it has one.
func (v *View) Cooldown(key Key) (Obstacle, bool) {
	o, ok := v.cooldowns[key]
	return o, ok
}

// AllSpotCooldown returns the cooldown of every spot pool, if there is one.
func (v *View) AllSpotCooldown() (Obstacle, bool) { return v.allSpot, !v.allSpot.Until.IsZero() }

// FirstCooldownEnd is zero if no capacity pool is in a cooldown.
func (v *View) FirstCooldownEnd() time.Time {
	return lo.Earliest(lo.MapToSlice(v.cooldowns, func(_ Key, cooldown Obstacle) time.Time { return cooldown.Until })...)
}

// SameFor reports whether two views agree on all that bears on a pool.
func (v *View) SameFor(other *View, key Key) bool {
	return slices.Equal(v.entries[key], other.entries[key]) && v.cooldowns[key] == other.cooldowns[key] &&
		v.allSpot == other.allSpot && maps.Equal(v.blocks, other.blocks)
}
