package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// fit is a type that meets the claim's requirements and has room for its pods.
type fit struct {
	index    int
	overlaid *cloudprovider.InstanceType
	// withheld is set for special hardware that the claim must not fall back to, unless it is reserved.
	withheld bool
}

// snapshot returns the instance types as they are now, with the claim's sizes that are off the grid.
func (p *Plan) snapshot() *instancetype.Snapshot {
	grid := p.chooser.builder.Snapshot(p.class, p.pool)
	if grid.Catalog == p.catalog {
		return grid.With(p.offGrid...)
	}
	snapshot := p.findListed(grid)
	for _, size := range p.exactSizes(snapshot) {
		if size.entry.OffGrid {
			p.offGrid, snapshot = append(p.offGrid, size.entry), snapshot.With(size.entry)
		}
		i := slices.Index(snapshot.Entries, size.entry)
		p.fits = append(p.fits, fit{index: i, overlaid: p.chooser.overlayEntry(p.nodePool, snapshot, size.entry, snapshot.Types[i])})
	}
	p.withhold(snapshot)
	return snapshot
}

// SmallestSize returns the smallest size of the grid that the NodePool can launch in the placement's location.
func (p *Plan) SmallestSize(chosen Placement) unavailable.Size {
	snapshot, smallest, allowed := chosen.Snapshot, chosen.Entry.Machine, p.pool.All()
	onGrid := !chosen.Entry.OffGrid
	for i, e := range snapshot.Entries {
		if e.OffGrid || e.Machine.Shape != smallest.Shape || onGrid && catalog.CompareSizes(e.Machine, smallest) >= 0 {
			continue
		}
		if slices.Contains(e.Locations, chosen.Location) && snapshot.Types[i].Requirements.Intersects(allowed) == nil {
			smallest, onGrid = e.Machine, true
		}
	}
	return unavailable.Size{OCPUs: smallest.OCPUs, MemoryGB: smallest.MemoryGB}
}

// findListed starts the claim's fits afresh, with the types that its requirements allow as they stand.
func (p *Plan) findListed(grid *instancetype.Snapshot) *instancetype.Snapshot {
	p.catalog, p.offGrid, p.fits, p.allowed = grid.Catalog, grid.Named(p.requirements), nil, map[*instancetype.Location]bool{}
	snapshot := grid.With(p.offGrid...)
	names := p.requirements.Get(corev1.LabelInstanceTypeStable)
	for i, t := range snapshot.Types {
		if !names.Has(t.Name) || !p.own.Admits(snapshot.Entries[i]) || t.Requirements.Intersects(p.requirements) != nil {
			continue
		}
		if overlaid := p.chooser.overlayEntry(p.nodePool, snapshot, snapshot.Entries[i], t); resources.Fits(p.requests, overlaid.Allocatable()) {
			p.fits = append(p.fits, fit{index: i, overlaid: overlaid})
		}
	}
	return snapshot
}
