package launch

import (
	"maps"
	"sync"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// fewestThrottled is how many 429s in a row a rate limit can give before the client has slowed down enough.
const fewestThrottled = 3

// throttles tells a rate limit, which lets some launches through and is waited out, from a pool or a shape that gets
// nothing but 429. Waiting for such a pool would stall every NodePool, so it is marked unavailable like one that is full.
type throttles struct {
	// patience is how long 429s must last. tenancyPatience applies instead while the whole tenancy may be throttled,
	// when another offering would be dearer and no more likely to launch.
	patience, tenancyPatience time.Duration
	// memory outlasts the longest unavailability, so that a pool which is still throttled afterwards costs only one call.
	memory time.Duration

	mu         sync.Mutex
	pools      map[unavailable.Key]throttling
	shapes     map[string]throttling
	lastAnswer time.Time
}

// throttling is a run of 429s with no other answer in between.
type throttling struct {
	first, last time.Time
	count       int
}

func newThrottles(t settings.Timing) *throttles {
	return &throttles{
		patience: t.LaunchTimeout / 6, tenancyPatience: t.LaunchTimeout / 2, memory: 2 * max(t.LaunchTimeout, t.UnavailableTTL),
		pools: map[unavailable.Key]throttling{}, shapes: map[string]throttling{},
	}
}

// throttled notes a 429, and reports whether the pool should now be marked unavailable.
func (t *throttles) throttled(shape string, pool unavailable.Key, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.pools, func(_ unavailable.Key, run throttling) bool { return now.Sub(run.last) > t.memory })
	maps.DeleteFunc(t.shapes, func(_ string, run throttling) bool { return now.Sub(run.last) > t.memory })
	t.pools[pool], t.shapes[shape] = t.pools[pool].extended(now), t.shapes[shape].extended(now)

	patience := t.patience
	for other, run := range t.shapes {
		if other != shape && run.last.After(t.lastAnswer) {
			patience = t.tenancyPatience
		}
	}
	return t.pools[pool].lasted(patience) || t.shapes[shape].lasted(patience)
}

// answered notes that OCI accepted or refused a launch, and so did not throttle it.
func (t *throttles) answered(shape string, pool unavailable.Key, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.pools, pool)
	delete(t.shapes, shape)
	t.lastAnswer = now
}

func (run throttling) extended(now time.Time) throttling {
	if run.count == 0 {
		run.first = now
	}
	run.last, run.count = now, run.count+1
	return run
}

func (run throttling) lasted(patience time.Duration) bool {
	return run.count >= fewestThrottled && run.last.Sub(run.first) >= patience
}
