// Package servicelimits remembers how much is left of the tenancy's service limits and quotas. What it says is advice: a
// reading can be out of date, so only OCI's refusal makes an offering unavailable. It does no I/O.
package servicelimits

import (
	"cmp"
	"fmt"
	"maps"
	"sync"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Limit is one service limit, as one compartment sees it through its quotas.
type Limit struct {
	CompartmentID, Name string
	// Zone is empty for a limit on the whole region.
	Zone string
}

// Tracker is safe for concurrent use. The zero value knows of no limit.
type Tracker struct {
	mu    sync.RWMutex
	usage map[Limit]oci.LimitUsage
}

// Set records a reading.
func (t *Tracker) Set(limit Limit, usage oci.LimitUsage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.usage == nil {
		t.usage = map[Limit]oci.LimitUsage{}
	}
	t.usage[limit] = usage
}

// Forget drops the readings that a test picks. A limit without a reading is taken to have room.
func (t *Tracker) Forget(picks func(Limit) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.usage, func(limit Limit, _ oci.LimitUsage) bool { return picks(limit) })
}

// All returns every reading, with the launches that were made since.
func (t *Tracker) All() map[Limit]oci.LimitUsage {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return maps.Clone(t.usage)
}

// Shortage is a limit that has too little left for a launch.
type Shortage struct {
	Limit
	oci.LimitUsage
}

func (s Shortage) String() string {
	return fmt.Sprintf("%s in %s has %g left, with %g in use", s.Name, cmp.Or(s.Zone, "the region"), s.Available, s.Used)
}

// Exceeded returns a limit that a launch of the machine would exceed, if one is known.
func (t *Tracker) Exceeded(compartmentID, zone string, m catalog.Machine) (Shortage, bool) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, limit := range t.known(compartmentID, zone, m) {
		if usage := t.usage[limit]; usage.Available < m.Takes(limit.Name) {
			return Shortage{limit, usage}, true
		}
	}
	return Shortage{}, false
}

// Launched counts a launch against the readings, so that they stay useful through a burst.
func (t *Tracker) Launched(compartmentID, zone string, m catalog.Machine) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, limit := range t.known(compartmentID, zone, m) {
		usage, takes := t.usage[limit], m.Takes(limit.Name)
		if usage.Available < takes {
			// OCI has accepted a launch for which the reading had no room, so the reading is wrong.
			delete(t.usage, limit)
			continue
		}
		t.usage[limit] = oci.LimitUsage{Used: usage.Used + takes, Available: usage.Available - takes}
	}
}

// known returns the machine's limits that have a reading. It needs the lock.
func (t *Tracker) known(compartmentID, zone string, m catalog.Machine) []Limit {
	var limits []Limit
	for _, name := range m.Shape.LimitNames {
		for _, limit := range []Limit{{compartmentID, name, zone}, {compartmentID, name, ""}} {
			if _, read := t.usage[limit]; read {
				limits = append(limits, limit)
			}
		}
	}
	return limits
}
