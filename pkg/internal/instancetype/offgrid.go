package instancetype

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// OCI sells far too many sizes for a Catalog to hold them all. It holds the grid, and the functions of this file make
// an entry for any other size when one is needed.

// recentOffGrid is how many such entries a Catalog keeps. The claims of a burst are mostly alike, and each would
// otherwise hold its own copy of the same entry for every shape while it waits to launch.
const recentOffGrid = 128

// EntryFor returns the entry of any size of one of the class's shapes.
func (c *Catalog) EntryFor(m catalog.Machine) *Entry {
	if i, onGrid := c.indexes[m.Name()]; onGrid {
		return c.Entries[i]
	}
	kept, _ := c.offGrid.Get(m)
	e, found := kept.(*Entry)
	if !found {
		e = c.newEntry(m)
		e.OffGrid = true
		c.offGrid.Add(m, e)
	}
	return e
}

// OnGrid reports whether an instance type is one of the grid's.
func (c *Catalog) OnGrid(name string) bool { return lo.HasKey(c.indexes, name) }

// Room returns what pods can use of any size, less what nodes like it have been seen to lack.
func (c *Catalog) Room(m catalog.Machine) corev1.ResourceList {
	return resources.Subtract(c.Class.NodeFor(m).Allocatable(m), c.corrections.expectedShortfall(m))
}

// Containing returns the indexes of the grid's sizes that contain the machine, the smallest first.
func (c *Catalog) Containing(m catalog.Machine) []int {
	return lo.Filter(c.shapes[m.Shape].bySize, func(i, _ int) bool { return c.Entries[i].Machine.Contains(m) })
}

// With returns the snapshot with entries that are off the grid after its own.
func (s *Snapshot) With(offGrid ...*Entry) *Snapshot {
	if len(offGrid) == 0 {
		return s
	}
	extended, entries := *s, *s.Catalog
	entries.Entries = slices.Concat(s.Entries, offGrid)
	extended.Catalog = &entries
	extended.Types = slices.Concat(s.Types, lo.Map(offGrid, func(e *Entry, _ int) *cloudprovider.InstanceType { return s.typeOf(e) }))
	return &extended
}

// Served returns the instance type of any entry, in the form in which core gets it.
func (s *Snapshot) Served(e *Entry) *cloudprovider.InstanceType {
	if !e.OffGrid {
		return s.served.types[s.indexes[e.Name]]
	}
	return merged(e, s.typeOf(e))
}

func (s *Snapshot) typeOf(e *Entry) *cloudprovider.InstanceType {
	return e.instanceType(s.offerings(e, lo.Map(e.Locations, func(location *Location, _ int) bool {
		_, blocked := s.Obstacle(e, location)
		return !blocked
	})))
}
