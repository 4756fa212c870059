package cloudprovider

import (
	"fmt"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
)

// Pool is a shape in a zone, as one capacity type. Letter case and surrounding spaces do not matter.
type Pool struct {
	// Shape is a shape, or the name of any of its instance types, which stands for the whole shape.
	Shape string
	// Zone is an availability domain, with or without the tenancy's prefix.
	Zone string
	// CapacityType is spot, on-demand or reserved. OCI's word, preemptible, will do for spot.
	CapacityType string
}

func (p Pool) key() unavailable.Key { return unavailable.NewKey(p.Shape, p.Zone, p.CapacityType) }

// Mark says why a pool, or some of its sizes, cannot be launched.
type Mark struct {
	// Cause is a word such as OutOfCapacity, as in an OCINodeClass's status. It is External for a mark of your own.
	Cause   string
	Message string
	Until   time.Time
}

// UnavailableOfferings is a handle on the cache of what cannot be launched at present. It is safe for concurrent use.
// The cache is in memory, so mark on the leader, and again after a restart.
type UnavailableOfferings struct{ cache *unavailable.Cache }

// UnavailableOfferings returns the handle on this provider's cache.
func (c *CloudProvider) UnavailableOfferings() UnavailableOfferings {
	return UnavailableOfferings{c.unavailable}
}

// Mark makes every size in the pool unavailable for a time, both to Karpenter's scheduling and to Create. It replaces
// your earlier mark of that pool, so a time of zero lifts that. The provider's own marks are not affected.
func (u UnavailableOfferings) Mark(pool Pool, message string, d time.Duration) error {
	if !pool.key().Complete() {
		return fmt.Errorf("%+v is not a capacity pool: give a shape, a zone, and spot, on-demand or reserved", pool)
	}
	u.cache.MarkExternal(pool.key(), message, d)
	return nil
}

// Marks returns what is in force for the pool: failed launches, marks of your own, and cooldowns after preemptions.
func (u UnavailableOfferings) Marks(pool Pool) []Mark {
	view, key := u.cache.View(), pool.key()
	var marks []Mark
	add := func(o unavailable.Obstacle, found bool) {
		if found {
			marks = append(marks, Mark{Cause: string(o.Cause), Message: o.Message, Until: o.Until})
		}
	}
	for _, m := range view.Entries(key) {
		add(m.Obstacle, true)
	}
	add(view.Cooldown(key))
	if key.IsSpot() {
		add(view.AllSpotCooldown())
	}
	return marks
}
