package exactfit

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Listed returns the instance types that core is shown for a NodePool: the grid, the sizes off it that the NodePool
// or a pod names, and those that nodes have. What is left of the NodePool's limits is nil unless its pods need most of it.
func (s *Sizer) Listed(ctx context.Context, pool *karpv1.NodePool, snapshot *instancetype.Snapshot, inUse instancetype.InUse, left corev1.ResourceList) ([]*cloudprovider.InstanceType, error) {
	constraints := instancetype.ConstraintsOf(pool)
	// Core must not work out overlays for sizes off the grid, since Overlay does and they would apply twice.
	if !snapshot.Class.FitsExactly() && len(inUse.OffGrid) == 0 || coreadapter.AskedByOverlays(ctx) {
		return snapshot.For(constraints), nil
	}
	var pods []*corev1.Pod
	if snapshot.Class.FitsExactly() {
		var err error
		if pods, err = s.podsThatSelectSizes(ctx); err != nil {
			return nil, err
		}
	}
	var types []*cloudprovider.InstanceType
	if len(pods) == 0 && left == nil && coarseGridServes(snapshot, pool) {
		types = snapshot.CoarseFor(constraints, inUse)
	} else {
		types = snapshot.For(constraints)
	}
	named := Named(snapshot.Catalog, choicesWithin(constraints.All(), pods)...)
	if left != nil {
		// A node that is still counted against the limits, as a drifted one is, can then be replaced with its like.
		running := lo.Map(inUse.OffGrid, func(size instancetype.PricedSize, _ int) *instancetype.Entry { return size.Entry })
		named = lo.UniqBy(slices.Concat(named, running, largestWithin(snapshot.Catalog, constraints, left)), func(e *instancetype.Entry) string { return e.Name })
	}
	for _, e := range named {
		if constraints.Admits(e) {
			types = append(types, s.Overlay(pool.Name, snapshot, e, snapshot.Served(e)))
		}
	}
	for _, size := range inUse.OffGrid {
		if constraints.Admits(size.Entry) && !slices.ContainsFunc(named, func(e *instancetype.Entry) bool { return e.Name == size.Entry.Name }) {
			types = append(types, s.Overlay(pool.Name, snapshot, size.Entry, size.Type))
		}
	}
	return types, nil
}

// choicesWithin returns a NodePool's requirements, alone and together with each choice of the pods that they allow.
func choicesWithin(nodePool scheduling.Requirements, pods []*corev1.Pod) []scheduling.Requirements {
	all := []scheduling.Requirements{nodePool}
	for _, pod := range pods {
		for _, choice := range nodeChoices(pod) {
			if choice.Intersects(nodePool) == nil {
				choice.Add(nodePool.Values()...)
				all = append(all, choice)
			}
		}
	}
	return all
}

// coarseGridServes reports whether core would schedule the same pods in the NodePool with the coarse grid as with the whole.
func coarseGridServes(snapshot *instancetype.Snapshot, pool *karpv1.NodePool) bool {
	if !snapshot.HasCoarseGrid() || pool.Spec.Replicas != nil || selectsSizes(instancetype.ConstraintsOf(pool)) {
		return false
	}
	// Core passes over a type that would exceed the NodePool's limits, although the exact size might not.
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if limit, limited := pool.Spec.Limits[name]; limited {
			left := limit.DeepCopy()
			if left.Sub(pool.Status.Resources[name]); left.Cmp(snapshot.Largest[name]) < 0 {
				return false
			}
		}
	}
	return true
}

// selectsSizes reports whether the constraints tell the sizes of a shape apart.
func selectsSizes(c instancetype.Constraints) bool {
	return slices.ContainsFunc(c.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool { return isSizeLabel(r.Key) }) ||
		slices.ContainsFunc(lo.Keys(c.Labels), isSizeLabel)
}
