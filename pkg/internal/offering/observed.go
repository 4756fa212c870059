package offering

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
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

// observed has the least of each resource that any node of a kind has shown.
type observed map[nodeKind]map[corev1.ResourceName]amount

// Observe corrects the predictions from a real node. If a node has less of a resource than predicted, the pod that
// it was bought for stays pending, and without this would be bought the same node again and again.
func (b *Builder) Observe(o Observation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	kind := nodeKind{o.ClassHash, o.ImageID, o.InstanceType}
	for name, now := range o.amounts() {
		before, seen := b.observed[kind][name]
		if seen {
			if now = now.least(before); now.capacity.Cmp(before.capacity) == 0 && now.allocatable.Cmp(before.allocatable) == 0 {
				continue
			}
		}
		if b.observed[kind] == nil {
			b.observed[kind] = map[corev1.ResourceName]amount{}
		}
		b.observed[kind][name] = now
		clear(b.classes)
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
			// Core takes the huge pages that a NodeOverlay declares off the memory, and so has the kubelet.
			for other, pages := range o.Promised {
				if strings.HasPrefix(string(other), corev1.ResourceHugePagesPrefix) && a.allocatable.Sign() > 0 {
					a.allocatable.Add(pages)
				}
			}
		}
		if a.capacity.Sign() > 0 && a.allocatable.Sign() > 0 {
			amounts[name] = a
		}
	}
	return amounts
}

// prediction is one figure of the model, which several types may share.
type prediction struct {
	// imageID is empty for the least that any image has shown.
	imageID  string
	resource corev1.ResourceName
	capacity int64
}

// correct lowers the entries' resources to what real nodes have shown. A shortfall also applies to the other types
// for which the model predicts the same amount, or one pod would waste a launch on each of them. That takes in types
// with another image, until a node with that image has shown better.
func (seen observed) correct(class *resolve.Class, entries []*Entry) {
	own := func(e *Entry) map[corev1.ResourceName]amount { return seen[nodeKind{class.Hash, e.Image.ID, e.Name}] }
	alike := map[prediction]amount{}
	for _, e := range entries {
		if e.Image == nil {
			continue
		}
		for name, a := range own(e) {
			for _, imageID := range []string{e.Image.ID, ""} {
				key := prediction{imageID, name, e.capacity.Name(name, resource.DecimalSI).Value()}
				if other, ok := alike[key]; ok {
					a = a.least(other)
				}
				alike[key] = a
			}
		}
	}
	for _, e := range entries {
		if e.Image == nil || len(alike) == 0 {
			continue
		}
		allocatable := corev1.ResourceList{}
		for name, predicted := range e.capacity {
			a, isOwn := own(e)[name]
			known := isOwn
			for _, imageID := range []string{e.Image.ID, ""} {
				if !known {
					a, known = alike[prediction{imageID, name, predicted.Value()}]
				}
			}
			if !known {
				continue
			}
			e.capacity[name], allocatable[name] = lesser(predicted, a.capacity), a.allocatable
			if isOwn && name == corev1.ResourceMemory {
				// Memory is predicted low on purpose, so the real figure is better even when it is higher.
				e.capacity[name] = a.capacity
			}
		}
		e.overhead = class.Node.Overhead(e.Machine, e.capacity)
		e.limitAllocatable(allocatable)
	}
}

// limitAllocatable counts as reserved for the system whatever nodes hold back beyond the prediction, such as huge pages.
func (e *Entry) limitAllocatable(limits corev1.ResourceList) {
	if len(limits) == 0 {
		return
	}
	overhead, reserved := e.overhead.Total(), maps.Clone(e.overhead.SystemReserved)
	for name, limit := range limits {
		excess := e.capacity[name].DeepCopy()
		excess.Sub(overhead[name])
		excess.Sub(limit)
		if excess.Sign() > 0 {
			excess.Add(reserved[name])
			reserved[name] = excess
		}
	}
	e.overhead.SystemReserved = reserved
}
