package draingroup

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/evacuation"
)

// Outage is why a node is down.
type Outage string

// The outages. Up is none.
const (
	Up         Outage = ""
	Deleting   Outage = "Deleting"
	Disrupting Outage = "Disrupting"
	Rebooting  Outage = "Rebooting"
	NotReady   Outage = "NotReady"
)

// Node is what the slots need to know of a node.
type Node struct {
	Name   string
	Labels labels.Set
	Outage Outage
}

// NodeFrom describes one of core's nodes. It returns false for one that has yet to initialize, which carries no
// work: otherwise every replacement would take a second slot while it boots.
func NodeFrom(n *state.StateNode) (Node, bool) {
	if n.Node == nil || !n.Initialized() && !n.RebootInProgress() {
		return Node{}, false
	}
	node := Node{Name: n.Node.Name, Labels: n.Labels()}
	_, evacuating := evacuation.Of(n.NodeClaim)
	switch {
	case n.Deleted() || !n.Node.DeletionTimestamp.IsZero():
		node.Outage = Deleting
	case n.MarkedForDeletion() || evacuating:
		node.Outage = Disrupting
	case n.RebootInProgress():
		node.Outage = Rebooting
	case nodeutils.GetCondition(n.Node, corev1.NodeReady).Status != corev1.ConditionTrue:
		node.Outage = NotReady
	}
	return node, true
}

// Slots knows which members of each bucket are down.
type Slots struct {
	groups Groups
	down   map[Bucket]sets.Set[string]
}

// CountSlots counts the nodes that are down. Repair disregards those that are merely not ready, or a sick node
// would hold the slot that its own repair needs.
func CountSlots(groups Groups, nodes []Node, forRepair bool) *Slots {
	s := &Slots{groups: groups, down: map[Bucket]sets.Set[string]{}}
	for _, node := range nodes {
		if node.Outage != Up && (node.Outage != NotReady || !forRepair) {
			s.occupy(node)
		}
	}
	return s
}

// HasRoom reports whether each of the node's groups has a free slot.
func (s *Slots) HasRoom(node Node) bool {
	for range s.fullBuckets(node) {
		return false
	}
	return true
}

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
	for bucket := range s.fullBuckets(node) {
		holders = holders.Union(s.down[bucket])
	}
	return sets.List(holders)
}

func (s *Slots) fullBuckets(node Node) iter.Seq[Bucket] {
	return func(yield func(Bucket) bool) {
		for _, group := range s.groups {
			if bucket, ok := group.Bucket(node.Labels); ok && len(s.down[bucket]) >= group.limit && !yield(bucket) {
				return
			}
		}
	}
}

func (s *Slots) occupy(node Node) {
	for _, group := range s.groups {
		if bucket, ok := group.Bucket(node.Labels); ok {
			if s.down[bucket] == nil {
				s.down[bucket] = sets.New[string]()
			}
			s.down[bucket].Insert(node.Name)
		}
	}
}
