package instancetype

import (
	"math/bits"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// The time that core's scheduler takes grows with the number of instance types. With exact fit a launch does not
// depend on which larger size core planned, so core can be given a coarse grid, in which one size stands in for several.

// onCoarseGrid picks the sizes whose OCPUs are a power of two, and whose GB for each vCPU are a power of four.
func onCoarseGrid(m catalog.Machine) bool {
	perVCPU := uint(m.MemoryGB / m.VCPUs())
	return bits.OnesCount(uint(m.OCPUs)) == 1 && m.MemoryGB%m.VCPUs() == 0 && bits.OnesCount(perVCPU) == 1 && bits.TrailingZeros(perVCPU)%2 == 0
}

// chooseStandIns gives a burstable size none. Its volume limit grows with its OCPUs, and Create keeps to the limit of the
// smallest size that core lists.
func (c *Catalog) chooseStandIns() {
	for _, e := range c.Entries {
		if !e.Machine.Shape.Resizable() {
			continue
		}
		c.Largest = resources.MaxResources(c.Largest, e.capacity)
		if e.Machine.Baseline != "" || onCoarseGrid(e.Machine) {
			continue
		}
		if i, found := lo.Find(c.Containing(e.Machine), func(i int) bool { return onCoarseGrid(c.Entries[i].Machine) }); found {
			e.standIn = &i
		}
	}
}

// hasStandIn reports whether a size of the coarse grid can be launched wherever the entry can. After a shortage of large
// sizes, for example, it cannot, and core must see the smaller size itself.
func (s *Snapshot) hasStandIn(index int) bool {
	e := s.Entries[index]
	return e.standIn != nil && slices.Equal(e.Locations, s.Entries[*e.standIn].Locations) &&
		slices.EqualFunc(s.Types[index].Offerings, s.Types[*e.standIn].Offerings, func(own, larger *cloudprovider.Offering) bool {
			return larger.Available || !own.Available
		})
}

// HasCoarseGrid reports whether CoarseFor may be called.
func (s *Snapshot) HasCoarseGrid() bool { return s.served.coarse != nil }

// CoarseFor is For without the sizes that have a stand-in and no node.
func (s *Snapshot) CoarseFor(w Constraints, inUse InUse) []*cloudprovider.InstanceType {
	return s.servedTypes(w, func(i int) bool { return s.served.coarse[i] || inUse.onGrid[i] })
}
