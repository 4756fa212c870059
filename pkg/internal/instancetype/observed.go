package instancetype

import (
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// Observation is what a real node turned out to have.
type Observation struct {
	// ClassHash and ImageID stand for all that can change it: the kernel, its arguments and the user data.
	ClassHash, ImageID string
	InstanceType       string
	// Capacity and Allocatable are the node's. Promised is the capacity that its claim was given, with NodeOverlays.
	Capacity, Allocatable, Promised corev1.ResourceList
}

// amount is how much of one resource a node has, in all and for pods.
type amount struct{ capacity, allocatable resource.Quantity }

func (a amount) least(b amount) amount {
	return amount{lesser(a.capacity, b.capacity), lesser(a.allocatable, b.allocatable)}
}

func lesser(a, b resource.Quantity) resource.Quantity {
	if b.Cmp(a) < 0 {
		return b
	}
	return a
}

type nodeKind struct{ classHash, imageID, instanceType string }

// observed is what the nodes of each kind have shown.
type observed map[nodeKind]*measured

// measured has the least of each resource that any node of one kind has shown, and when such a node was last seen.
type measured struct {
	least    map[corev1.ResourceName]amount
	lastSeen time.Time
}

// Observe corrects the predictions from a real node. If a node has less of a resource than predicted, the pod that
// it was bought for stays pending, and without this would be bought the same node again and again.
func (b *Builder) Observe(o Observation, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	kind, changed := nodeKind{o.ClassHash, o.ImageID, o.InstanceType}, false
	if b.observed[kind] == nil {
		// Each edit of a NodeClass, new image and exact size makes a new kind, so old ones must make way.
		maps.DeleteFunc(b.observed, func(_ nodeKind, m *measured) bool { return now.Sub(m.lastSeen) > retention })
		b.observed[kind] = &measured{least: map[corev1.ResourceName]amount{}}
	}
	m := b.observed[kind]
	m.lastSeen = now
	for name, a := range o.amounts() {
		if before, seen := m.least[name]; seen {
			if a = a.least(before); a.capacity.Cmp(before.capacity) == 0 && a.allocatable.Cmp(before.allocatable) == 0 {
				continue
			}
		}
		m.least[name], changed = a, true
	}
	if changed {
		maps.DeleteFunc(b.classes, func(_ string, last *built) bool { return b.observed.bearsOn(last.catalog, kind) })
	}
}

// amounts leaves out what the node has none of. A kubelet reports that until it has measured its disk, and until a
// device plugin has started.
func (o Observation) amounts() map[corev1.ResourceName]amount {
	amounts := map[corev1.ResourceName]amount{}
	for name := range o.Promised {
		a := amount{o.Capacity[name].DeepCopy(), o.Allocatable[name].DeepCopy()}
		switch string(name) {
		case catalog.NVIDIA.Resource(), catalog.AMD.Resource():
			// A GPU that has failed is missing from allocatable only, and says nothing about the next host.
			a.allocatable = a.capacity
		case string(corev1.ResourceMemory):
			// The kubelet has taken the promised huge pages off the memory. Core will do that again, so they are put back.
			if a.allocatable.Sign() > 0 {
				a.allocatable.Add(hugePages(o.Promised))
			}
		}
		if a.capacity.Sign() > 0 && a.allocatable.Sign() > 0 {
			amounts[name] = a
		}
	}
	return amounts
}

// hugePages adds up the huge pages of all sizes.
func hugePages(resources corev1.ResourceList) resource.Quantity {
	var total resource.Quantity
	for name, pages := range resources {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			total.Add(pages)
		}
	}
	return total
}

// bearsOn reports whether what was observed of a kind of node changes the catalog. With exact fit nearly every node is
// of a new size, and one that has all that was predicted for it is not worth a rebuild.
func (seen observed) bearsOn(c *Catalog, kind nodeKind) bool {
	if _, onGrid := c.indexes[kind.instanceType]; onGrid {
		return kind.classHash == c.Class.Hash
	}
	m, ok := kind.machineIn(c.Class)
	return ok && len(shortOf(c.Class.NodeFor(m).Allocatable(m), seen[kind].least)) > 0
}

// machineIn reports false unless the class would launch such a node now.
func (k nodeKind) machineIn(class *resolve.Class) (catalog.Machine, bool) {
	if k.classHash != class.Hash {
		return catalog.Machine{}, false
	}
	m, offered := class.MachineNamed(k.instanceType)
	if !offered {
		return m, false
	}
	image := class.ImageFor(m)
	return m, image != nil && image.ID == k.imageID
}
