package unavailable

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// A NodeClass is blamed for failures only once they span this many shapes and zones, or all that it has.
	shapesToBlameClass, zonesToBlameClass = 3, 2
	// evidenceMemory is how long a NodeClass's evidence is kept after the last addition to it.
	evidenceMemory = 24 * time.Hour
)

// evidence is what the launches of one generation of a NodeClass have shown. Some failures do not say whether the
// shape, the zone or the NodeClass is at fault, and only other launches can tell those apart.
type evidence struct {
	// failed has the latest failure of each kind that no later launch has disproved.
	failed map[observation]doubt
	// worked has, for each cause, the launches that got past the stage at which that failure would have happened.
	worked sets.Set[observation]
	// lastNode is when the newest working node was launched.
	lastNode time.Time
}

// observation is a kind of launch, and the cause that it did or did not meet.
type observation struct {
	cause     Cause
	key       Key
	size      Size
	burstable bool
}

func observationOf(cause Cause, r Request) observation {
	return observation{cause, r.Key, r.Size, r.Burstable}
}

// speaksFor reports whether the failure of o implies that other would fail too: it has the same shape and cause, and is
// at least as large.
func (o observation) speaksFor(other observation) bool {
	return o.cause == other.cause && o.key.shape == other.key.shape && o.size.within(other.size) && (!o.burstable || other.burstable)
}

type doubt struct {
	Reason
	at time.Time
}

// evidenceOf needs the cache's lock.
func (c *Cache) evidenceOf(class Resource) *evidence {
	e, ok := c.evidence.get(class)
	if !ok {
		e = &evidence{failed: map[observation]doubt{}, worked: sets.New[observation]()}
	}
	c.evidence.put(class, e, evidenceMemory)
	return e
}

func (c *Cache) noteFailure(f Failure, reason Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evidenceOf(f.Request.NodeClass).failed[observationOf(f.Cause, f.Request)] = doubt{reason, c.clock.Now()}
	c.touch()
}

// Accepted records that OCI accepted a launch that was requested at the given time, which shows that OCI does not
// reject the NodeClass as a whole. An accepted launch may still fail, so no entry is removed.
func (c *Cache) Accepted(r Request, launched time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.evidenceOf(r.NodeClass).note(observationOf(LaunchRejected, r), launched)
}

// noteNode needs the cache's lock.
func (c *Cache) noteNode(r Request, launched time.Time) {
	e := c.evidenceOf(r.NodeClass)
	if len(e.failed) > 0 {
		defer c.touch()
	}
	e.note(observationOf(LaunchRejected, r), launched)
	e.note(observationOf(NotJoining, r), launched)
	if launched.After(e.lastNode) {
		e.lastNode = launched
	}
}

func (e *evidence) note(worked observation, launched time.Time) {
	e.worked.Insert(worked)
	maps.DeleteFunc(e.failed, func(failed observation, d doubt) bool {
		return failed.speaksFor(worked) && failed.key.zone == worked.key.zone && d.at.Before(launched)
	})
}

// Widen blocks a whole NodeClass if its failures of one cause cannot be explained by a single shape or zone. That is so
// when they span several shapes and zones, and include every shape and zone in which the NodeClass has worked. It
// reports whether the NodeClass is now blocked for that cause, and why.
func (c *Cache) Widen(class Resource, cause Cause, offered Offered) (Reason, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, e := c.clock.Now(), c.evidenceOf(class)
	if last, _ := c.blocks.get(class); last.Until.After(now) {
		return last.Reason, last.Cause == cause
	}
	var failures []observation
	var latest doubt
	for failed, d := range e.failed {
		if failed.cause == cause && c.remembers(d.at, now) {
			failures = append(failures, failed)
			if !d.at.Before(latest.at) {
				latest = d
			}
		}
	}
	if len(failures) == 0 || !spreadWidely(failures, offered) || e.worksBeside(failures) {
		return Reason{}, false
	}
	c.block(class, latest.Reason, now)
	if cause == LaunchRejected {
		// The entries for single offerings could outlast the block, and delay launches after someone has fixed the
		// problem. Drop them: if it is not fixed, finding that out again costs only some rejected calls.
		c.forgetRejections(class, e, failures, now)
	}
	return latest.Reason, true
}

func spreadWidely(failures []observation, offered Offered) bool {
	shapes, zones := sets.New[string](), sets.New[string]()
	for _, failed := range failures {
		// OCI may have rejected a spot launch only because it was spot, so that is no evidence against the NodeClass.
		if failed.cause != LaunchRejected || !failed.key.IsSpot() {
			shapes.Insert(failed.key.shape)
			zones.Insert(failed.key.zone)
		}
	}
	return len(shapes) >= min(shapesToBlameClass, len(offered.Limits)) && len(zones) >= min(zonesToBlameClass, offered.ClassZones)
}

// worksBeside reports whether a launch has worked in a shape or a zone that the failures say nothing about.
func (e *evidence) worksBeside(failures []observation) bool {
	for worked := range e.worked {
		sameShape := slices.ContainsFunc(failures, func(failed observation) bool { return failed.speaksFor(worked) })
		sameZone := slices.ContainsFunc(failures, func(failed observation) bool { return failed.key.zone == worked.key.zone })
		if worked.cause == failures[0].cause && (!sameShape || !sameZone) {
			return true
		}
	}
	return false
}

func (c *Cache) forgetRejections(class Resource, e *evidence, failures []observation, now time.Time) {
	for _, failed := range failures {
		delete(e.failed, failed)
		records, _ := c.entries.get(failed.key)
		c.putEntries(failed.key, slices.DeleteFunc(slices.Clone(records), func(r record) bool {
			return r.Cause == LaunchRejected && r.Scope.NodeClass == class
		}), now)
	}
}
