package unavailable

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Resource is something other than a pool that launches depend on.
type Resource struct {
	id         string
	generation int64
}

// Tenancy stands for every launch.
var Tenancy = Resource{id: "tenancy"}

// OCID is a subnet or a reservation.
func OCID(id string) Resource { return Resource{id: id} }

// NodeClass is one generation of a NodeClass. An edit may fix the problem, so the new generation does not inherit the
// old one's blocks.
func NodeClass(uid types.UID, generation int64) Resource {
	return Resource{id: string(uid), generation: generation}
}

// NodePool is every launch of one NodePool.
func NodePool(name string) Resource { return Resource{id: "NodePool " + name} }

// SpecialHardware is the GPU and bare metal types that a NodePool allows without asking for them.
func SpecialHardware(nodePool string) Resource {
	return Resource{id: "special hardware of " + nodePool}
}

func (r Resource) String() string { return fmt.Sprint(r.id, " ", r.generation) }

type block struct {
	Obstacle
	made    time.Time
	strikes int
}

// Block makes a resource unavailable, for longer on each repeat.
func (c *Cache) Block(resource Resource, reason Reason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.block(resource, reason, c.clock.Now())
}

// block needs the cache's lock.
func (c *Cache) block(resource Resource, reason Reason, now time.Time) {
	last, _ := c.blocks.get(resource)
	if last.Until.After(now) {
		return
	}
	strikes := 1
	if last.Cause == reason.Cause && c.remembers(last.Until, now) {
		strikes = last.strikes + 1
	}
	lasts := rules[reason.Cause].lasts
	if classLasts := rules[reason.Cause].classLasts; classLasts != nil {
		// The only resource that such a cause blocks is a NodeClass.
		lasts = classLasts
	}
	d := lasts.after(c.timing, strikes)
	c.blocks.put(resource, block{Obstacle{reason, now.Add(d)}, now, strikes}, d+c.memory())
	c.touch()
}

// Unblock records that a launch made at the given time used the resource successfully, and removes an earlier block. As
// with Succeeded, a block made after the launch is kept.
func (c *Cache) Unblock(resource Resource, launched time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, ok := c.blocks.get(resource); ok && last.made.Before(launched) {
		c.blocks.cache.Delete(resource.String())
		c.touch()
	}
}
