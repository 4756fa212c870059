package placement

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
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
		if size.Entry.OffGrid {
			p.offGrid, snapshot = append(p.offGrid, size.Entry), snapshot.With(size.Entry)
		}
		i := slices.Index(snapshot.Entries, size.Entry)
		p.fits = append(p.fits, fit{index: i, overlaid: p.chooser.overlayEntry(p.nodePool, snapshot, size.Entry, snapshot.Types[i])})
	}
	p.withhold(snapshot)
	return snapshot
}

// fitExactly lets the plan launch smaller sizes than the claim lists, if its pods allow that.
func (p *Plan) fitExactly(ctx context.Context, claim *karpv1.NodeClaim, pods ...*corev1.Pod) (err error) {
	p.exact, err = p.chooser.sizer.Fit(ctx, exactfit.Claim{NodeClaim: claim, NodePool: p.pool, Requirements: p.requirements, Wanted: p.wanted()}, pods...)
	return err
}

func (p *Plan) exactSizes(snapshot *instancetype.Snapshot) []exactfit.Size {
	if p.exact == nil {
		return nil
	}
	return p.exact.Sizes(snapshot, lo.Map(p.fits, func(f fit, _ int) exactfit.Chosen {
		return exactfit.Chosen{Entry: snapshot.Entries[f.index], CapacityOverlaid: f.overlaid.IsCapacityOverlayApplied()}
	}))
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
	p.catalog, p.offGrid, p.fits, p.allowed = grid.Catalog, exactfit.Named(grid.Catalog, p.requirements), nil, map[*instancetype.Location]bool{}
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
