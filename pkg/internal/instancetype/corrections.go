package instancetype

import (
	"maps"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// corrections are what real nodes have shown about the predictions for one NodeClass. A value never changes.
type corrections struct {
	// own is by instance type.
	own        map[string]map[corev1.ResourceName]amount
	alike      map[prediction]amount
	shortfalls []shortfall
}

// prediction is one figure of the model, which several types may share.
type prediction struct {
	// imageID is empty for the least that any image has shown.
	imageID  string
	resource corev1.ResourceName
	capacity int64
}

// shortfall is how much less CPU and memory than predicted the nodes of one size had for pods.
type shortfall struct {
	memoryGB int
	missing  corev1.ResourceList
}

func (seen observed) correctionsFor(class *resolve.Class) corrections {
	c := corrections{own: map[string]map[corev1.ResourceName]amount{}, alike: map[prediction]amount{}}
	for kind, shown := range seen {
		m, ok := kind.machineIn(class)
		if !ok {
			continue
		}
		c.own[kind.instanceType] = maps.Clone(shown.least)
		predicted := class.NodeFor(m).Capacity(m)
		for name, a := range shown.least {
			for _, imageID := range []string{kind.imageID, ""} {
				key := prediction{imageID, name, predicted.Name(name, resource.DecimalSI).Value()}
				if other, ok := c.alike[key]; ok {
					a = a.least(other)
				}
				c.alike[key] = a
			}
		}
		missing := lo.PickByKeys(shortOf(class.NodeFor(m).Allocatable(m), shown.least), []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory})
		if len(missing) > 0 {
			c.shortfalls = append(c.shortfalls, shortfall{m.MemoryGB, missing})
		}
	}
	return c
}

// shortOf returns how much of each resource was predicted for pods and was not there.
func shortOf(predicted corev1.ResourceList, actual map[corev1.ResourceName]amount) corev1.ResourceList {
	missing := corev1.ResourceList{}
	for name, a := range actual {
		difference := predicted[name].DeepCopy()
		if name == corev1.ResourceMemory {
			// An amount of memory includes the huge pages.
			difference.Add(hugePages(predicted))
		}
		if difference.Sub(a.allocatable); difference.Sign() > 0 {
			missing[name] = difference
		}
	}
	return missing
}

// expectedShortfall is what to allow for when choosing an exact size. Sizes that differ by one GB share no prediction, so
// without it a node that is 2 GB short would be followed by one that is 1 GB short. A shortfall may grow with the size,
// so that of a much larger node does not count.
func (c corrections) expectedShortfall(m catalog.Machine) corev1.ResourceList {
	var worst corev1.ResourceList
	for _, s := range c.shortfalls {
		if s.memoryGB <= 2*m.MemoryGB {
			worst = resources.MaxResources(worst, s.missing)
		}
	}
	return worst
}

// apply lowers the entry's resources to what real nodes have shown. A shortfall also applies to the other types
// for which the model predicts the same amount, or one pod would waste a launch on each of them. That takes in types
// with another image, until a node with that image has shown better.
func (c corrections) apply(class *resolve.Class, e *Entry) {
	if e.Image == nil || len(c.alike) == 0 {
		return
	}
	allocatable := corev1.ResourceList{}
	for name, predicted := range e.capacity {
		a, isOwn := c.own[e.Name][name]
		known := isOwn
		for _, imageID := range []string{e.Image.ID, ""} {
			if !known {
				a, known = c.alike[prediction{imageID, name, predicted.Value()}]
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
