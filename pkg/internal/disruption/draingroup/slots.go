package draingroup

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Slots knows which members of each bucket are down.
type Slots struct {
	groups Groups
	down   map[Bucket]sets.Set[string]
}

// CountSlots counts the nodes that are down. Repair disregards those that are merely not ready, or a sick node
// would hold the slot that its own repair needs. It also does not wait for other nodes' pods to settle.
func CountSlots(groups Groups, nodes []Node, forRepair bool) *Slots {
	s := &Slots{groups: groups, down: map[Bucket]sets.Set[string]{}}
	for _, node := range nodes {
		if node.Outage != Up && (node.Outage != NotReady || !forRepair) {
			s.occupy(node)
		}
	}
	for _, group := range groups {
		for _, r := range group.replacements() {
			if !forRepair {
				s.hold(Bucket{Group: group.Name, Values: r.Bucket}, r.Node)
			}
		}
	}
	return s
}

// HasRoom reports whether each of the node's groups has a free slot.
func (s *Slots) HasRoom(node Node) bool { return len(s.fullBuckets(node)) == 0 }

// Take gives the node a slot in each of its groups, or in none.
func (s *Slots) Take(node Node) bool {
	if !s.HasRoom(node) {
		return false
	}
	s.occupy(node)
	return true
}

// Holders returns the names of the nodes that fill the node's full buckets, in order.
func (s *Slots) Holders(node Node) []string {
	holders := sets.New[string]()
	for _, bucket := range s.fullBuckets(node) {
		holders = holders.Union(s.down[bucket])
	}
	return sets.List(holders)
}

func (s *Slots) fullBuckets(node Node) []Bucket {
	return lo.FilterMap(s.groups, func(group Group, _ int) (Bucket, bool) {
		bucket, member := group.Bucket(node.Labels)
		return bucket, member && len(s.down[bucket]) >= group.Limit()
	})
}

func (s *Slots) occupy(node Node) {
	for _, group := range s.groups {
		if bucket, ok := group.Bucket(node.Labels); ok {
			s.hold(bucket, node.Name)
		}
	}
}

func (s *Slots) hold(bucket Bucket, node string) {
	if s.down[bucket] == nil {
		s.down[bucket] = sets.New[string]()
	}
	s.down[bucket].Insert(node)
}
