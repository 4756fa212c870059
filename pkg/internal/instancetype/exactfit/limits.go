package exactfit

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// Core plans only sizes that are within what a NodePool's limits have left. Where an exact size was, the grid has
// only smaller ones, and each of those pays again for its DaemonSets and the kubelet's reservations.

// largestWithin returns, for each shape and baseline, the largest size that the NodePool allows and that fits in what is
// left of its limits, unless that size is on the grid.
func largestWithin(c *instancetype.Catalog, nodePool instancetype.Constraints, left corev1.ResourceList) []*instancetype.Entry {
	required := nodePool.All()
	allowed := lo.FilterMap(c.Entries, func(e *instancetype.Entry, _ int) (Chosen, bool) {
		return Chosen{Entry: e}, e.Requirements.Intersects(required) == nil
	})
	return lo.FilterMap(bySeries(allowed), func(series []Chosen, _ int) (*instancetype.Entry, bool) {
		m, found := cutDown(slices.MaxFunc(series, compareSizes).Machine, left)
		if !found || c.OnGrid(m.Name()) {
			return nil, false
		}
		return c.EntryFor(m), true
	})
}

// cutDown returns the largest size that is sold, that the given one contains, and that fits in what is left.
func cutDown(largest catalog.Machine, left corev1.ResourceList) (catalog.Machine, bool) {
	if cpu, limited := left[corev1.ResourceCPU]; limited {
		largest.OCPUs = min(largest.OCPUs, int(cpu.MilliValue()/1000)/largest.Shape.VCPUsPerOCPU)
	}
	memory, limited := left[corev1.ResourceMemory]
	for limited && largest.MemoryGB > 0 && largest.GuestMemory() > memory.Value() {
		largest.MemoryGB--
	}
	for ocpus := largest.OCPUs; ocpus > 0; ocpus-- {
		for memoryGB := largest.MemoryGB; memoryGB > 0; memoryGB-- {
			if m, sold := largest.Shape.SizedWithBaseline(ocpus, memoryGB, largest.Baseline); sold {
				return m, true
			}
		}
	}
	return catalog.Machine{}, false
}
