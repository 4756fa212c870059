package unavailable

import (
	"fmt"
	"maps"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/backoff"
)

// stormSize is how many preemptions within the storm window make a storm.
const stormSize = 3

// pool is what is known of the preemptions in one spot capacity pool.
type pool struct {
	cooldown Obstacle
	// preempted has the recent preemptions by instance, since one can be reported several times.
	preempted map[string]time.Time
	storms    int
	stormEnd  time.Time
}

// Preempted records that OCI reclaimed an instance of a spot pool, and starts a cooldown so that launches avoid it.
// It returns the cooldown, and whether this is the first report of that instance.
func (c *Cache) Preempted(key Key, instanceID string) (Obstacle, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, t := c.clock.Now(), c.timing
	p, _ := c.pools.get(key)
	if _, seen := p.preempted[instanceID]; seen {
		return p.cooldown, false
	}
	recent := map[string]time.Time{instanceID: now}
	maps.Copy(recent, p.preempted)
	maps.DeleteFunc(recent, func(_ string, at time.Time) bool { return now.Sub(at) > t.StormWindow })
	p.preempted = recent

	sinceStorm := now.Sub(p.stormEnd)
	if sinceStorm > t.StormMaxHold {
		p.storms = 0
	}
	switch {
	case sinceStorm < 0:
		// The pool is already in the cooldown of a storm. This preemption is part of that storm, so the cooldown is not extended.
	case len(recent) >= stormSize || sinceStorm <= t.StormWindow:
		// Either there were enough preemptions for a storm, or one came soon after the last storm's cooldown ended. In the
		// second case the pool has not recovered, but may have too few nodes to reach stormSize again.
		p.storms++
		p.stormEnd = now.Add(backoff.After(p.storms, t.StormHold, t.StormMaxHold))
		p.cooldown = Obstacle{Reason{PreemptionStorm, fmt.Sprintf("OCI keeps reclaiming this capacity pool (storm %d)", p.storms)}, p.stormEnd}
	default:
		p.cooldown = Obstacle{Reason{Preempted, "OCI reclaimed an instance of this capacity pool"}, now.Add(t.SpotHold)}
	}
	c.putPool(key, p, now)
	return p.cooldown, true
}

// RestoreCooldown brings back a cooldown from before a restart, unless the pool has a longer one.
func (c *Cache) RestoreCooldown(key Key, cooldown Obstacle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.clock.Now()
	p, _ := c.pools.get(key)
	if !cooldown.Until.After(now) || !cooldown.Until.After(p.cooldown.Until) {
		return
	}
	p.cooldown = cooldown
	if cooldown.Cause == PreemptionStorm {
		p.storms, p.stormEnd = max(p.storms, 1), cooldown.Until
	}
	c.putPool(key, p, now)
}

func (c *Cache) putPool(key Key, p pool, now time.Time) {
	c.pools.put(key, p, max(p.cooldown.Until.Sub(now), 0)+c.timing.StormMaxHold+c.timing.StormWindow)
	c.touch()
}
