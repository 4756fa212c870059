package instancetype

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// Core prices a node by its instance type, and drifts it if that type is not listed. So the sizes that nodes have are
// listed beside those that core schedules on.

// unseenFor is how long a size stays listed without a claim. The cache may not have a new claim's launch yet.
const unseenFor = time.Minute

// NodeSize is the instance type of a node.
type NodeSize struct {
	InstanceType string
	// OffGrid says that the size was not on the grid when it was launched. One that was, and has since been removed from
	// flex, is not listed: its nodes are meant to drift.
	OffGrid bool
}

// InUse is what has to be listed for the nodes of one NodeClass. A value never changes.
type InUse struct {
	// onGrid is by index in the catalog.
	onGrid  map[int]bool
	OffGrid []PricedSize
}

// PricedSize is a size off the grid. None of its type's offerings is available, so core's scheduler drops it at once.
type PricedSize struct {
	Entry *Entry
	Type  *cloudprovider.InstanceType
}

// nodeSizes is what the Builder knows of one NodeClass's nodes.
type nodeSizes struct {
	lastSeen map[NodeSize]time.Time
	// listed was made from catalog. It is out of date if stale is set.
	catalog *Catalog
	listed  InUse
	stale   bool
}

// AddNodeSize notes the size of a node that has just been launched.
func (b *Builder) AddNodeSize(class string, size NodeSize, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodeSizesOf(class).see(size, now)
}

// SetNodeSizes takes the sizes of all of a NodeClass's nodes.
func (b *Builder) SetNodeSizes(class string, sizes []NodeSize, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := b.nodeSizesOf(class)
	for _, size := range sizes {
		n.see(size, now)
	}
	before := len(n.lastSeen)
	maps.DeleteFunc(n.lastSeen, func(_ NodeSize, at time.Time) bool { return now.Sub(at) > unseenFor })
	n.stale = n.stale || len(n.lastSeen) < before
}

// nodeSizesOf needs the Builder's lock.
func (b *Builder) nodeSizesOf(class string) *nodeSizes {
	if b.nodeSizes[class] == nil {
		b.nodeSizes[class] = &nodeSizes{lastSeen: map[NodeSize]time.Time{}}
	}
	return b.nodeSizes[class]
}

func (n *nodeSizes) see(size NodeSize, now time.Time) {
	_, known := n.lastSeen[size]
	n.lastSeen[size], n.stale = now, n.stale || !known
}

// InUse returns the sizes that the nodes of the snapshot's NodeClass have.
func (b *Builder) InUse(s *Snapshot) InUse {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := b.nodeSizes[s.Class.Name]
	if n == nil {
		return InUse{}
	}
	if n.catalog != s.Catalog {
		n.catalog, n.listed, n.stale = s.Catalog, InUse{}, true
	}
	if n.stale {
		n.listed, n.stale = s.list(slices.Collect(maps.Keys(n.lastSeen)), n.listed), false
	}
	return n.listed
}

// list reuses the types of the previous list, which is of the same catalog.
func (s *Snapshot) list(sizes []NodeSize, previous InUse) InUse {
	made := lo.KeyBy(previous.OffGrid, func(priced PricedSize) string { return priced.Entry.Name })
	inUse := InUse{onGrid: map[int]bool{}}
	for _, size := range sizes {
		if i, onGrid := s.indexes[size.InstanceType]; onGrid {
			inUse.onGrid[i] = true
			continue
		}
		if !size.OffGrid {
			continue
		}
		if priced, ok := made[size.InstanceType]; ok {
			inUse.OffGrid = append(inUse.OffGrid, priced)
		} else if m, offered := s.Class.MachineNamed(size.InstanceType); offered {
			e := s.EntryFor(m)
			noneAvailable := make([]bool, len(e.Locations))
			inUse.OffGrid = append(inUse.OffGrid, PricedSize{e, merged(e, e.instanceType(s.offerings(e, noneAvailable)))})
		}
	}
	return inUse
}
