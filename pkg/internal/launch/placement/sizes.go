package placement

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// sizesFor returns the instance types that core is shown for a NodePool: the grid, the sizes off it that the NodePool
// or a pod names, and those that nodes have.
func (c *Chooser) sizesFor(ctx context.Context, pool *karpv1.NodePool, snapshot *instancetype.Snapshot) ([]*cloudprovider.InstanceType, error) {
	constraints, inUse := instancetype.ConstraintsOf(pool), c.builder.InUse(snapshot)
	// Core must not work out overlays for sizes off the grid, since overlayEntry does and they would apply twice.
	if !snapshot.Class.FitsExactly() && len(inUse.OffGrid) == 0 || coreadapter.AskedByOverlays(ctx) {
		return snapshot.For(constraints), nil
	}
	var pods []*corev1.Pod
	if snapshot.Class.FitsExactly() {
		var err error
		if pods, err = c.podsThatSelectSizes(ctx); err != nil {
			return nil, err
		}
	}
	var types []*cloudprovider.InstanceType
	// Core's consolidation goes by the price of the size that it plans, so it finds more with the whole grid.
	if len(pods) == 0 && !consolidating(ctx) && snapshot.CoarseGridServes(pool) {
		types = snapshot.CoarseFor(constraints, inUse)
	} else {
		types = snapshot.For(constraints)
	}
	named := snapshot.Named(choicesWithin(constraints.All(), pods)...)
	for _, e := range named {
		if constraints.Admits(e) {
			types = append(types, c.overlayEntry(pool.Name, snapshot, e, snapshot.Served(e)))
		}
	}
	for _, size := range inUse.OffGrid {
		if constraints.Admits(size.Entry) && !slices.ContainsFunc(named, func(e *instancetype.Entry) bool { return e.Name == size.Entry.Name }) {
			types = append(types, c.overlayEntry(pool.Name, snapshot, size.Entry, size.Type))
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
