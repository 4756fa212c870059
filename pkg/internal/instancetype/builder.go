// Package instancetype builds Karpenter's instance types from a resolved NodeClass and the cache of what is
// unavailable. It serves them from memory, and does no I/O.
package instancetype

import (
	"maps"
	"sync"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// retention is how long the Builder is sure to keep what nothing renews. What it drops costs no more than after a
// restart: a catalog is built again, or one launch shows a shortfall again.
const retention = 7 * 24 * time.Hour

// Builder is safe for concurrent use.
type Builder struct {
	cache    *unavailable.Cache
	overlaid bool

	mu       sync.Mutex
	prices   *catalog.Prices
	observed observed
	taken    *ledger
	classes  map[string]*built
	// nodeSizes is by NodeClass.
	nodeSizes map[string]*nodeSizes
}

// built is what was last made for one NodeClass.
type built struct {
	catalog *Catalog
	// plain ignores cooldowns, and withCooldowns shows their capacity pools as unavailable.
	plain, withCooldowns *Snapshot
}

// NewBuilder returns a Builder with the built-in prices. If NodeOverlays are in use, it never merges the offerings of
// a pool: core knows an overlaid offering by its requirements, which must then stay the same.
func NewBuilder(cache *unavailable.Cache, overlaid bool) *Builder {
	return &Builder{
		cache: cache, overlaid: overlaid, prices: catalog.BuiltInPrices(), observed: observed{}, taken: &ledger{},
		classes: map[string]*built{}, nodeSizes: map[string]*nodeSizes{},
	}
}

// Snapshot returns the class's instance types as a NodePool with the given constraints sees them. Spot pools that are being
// reclaimed are unavailable only if it can use on-demand instead: otherwise the cooldown would be the outage.
func (b *Builder) Snapshot(class *resolve.Class, pool Constraints) *Snapshot {
	cooldowns := pool.Allows(karpv1.CapacityTypeOnDemand)
	b.mu.Lock()
	defer b.mu.Unlock()
	last := b.classes[class.Name]
	if last == nil || last.catalog.Class != class {
		// A caller that was under way when its NodeClass was deleted puts back the catalog that Forget dropped.
		maps.DeleteFunc(b.classes, func(_ string, other *built) bool { return class.Read.Sub(other.catalog.Class.Read) > retention })
		last = &built{catalog: newCatalog(class, b.prices, b.observed)}
		b.classes[class.Name] = last
	}
	snapshot := &last.plain
	if cooldowns {
		snapshot = &last.withCooldowns
	}
	if view := b.cache.View(); *snapshot == nil || (*snapshot).View != view || (*snapshot).taken != b.taken {
		*snapshot = b.newSnapshot(last.catalog, view, cooldowns, *snapshot)
	}
	return *snapshot
}

// Prices returns the prices in use.
func (b *Builder) Prices() *catalog.Prices {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.prices
}

// SetPrices replaces the prices.
func (b *Builder) SetPrices(prices *catalog.Prices) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.prices = prices
	clear(b.classes)
}

// Forget drops what was built for a NodeClass that was deleted.
func (b *Builder) Forget(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.classes, name)
	delete(b.nodeSizes, name)
}
