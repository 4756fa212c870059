package placement

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Usage is core's cluster state. A NodePool's status has the same figures, but seconds late.
type Usage interface {
	// NodePoolResourcesFor leaves out the nodes that are going.
	NodePoolResourcesFor(nodePool string) corev1.ResourceList
}

// UseUsage has the Chooser reckon with NodePools' limits as core does. It must be called before the Chooser is in use.
func (c *Chooser) UseUsage(usage Usage) { c.usage = usage }

// leftIfTight returns what is left of an exact-fit NodePool's limits, if the pods that need a node request more than
// half of that. Otherwise it returns nil: a size that used up the limits would keep core from spreading those pods.
func (c *Chooser) leftIfTight(ctx context.Context, pool *karpv1.NodePool, snapshot *instancetype.Snapshot) (corev1.ResourceList, error) {
	limits := lo.PickByKeys(corev1.ResourceList(pool.Spec.Limits), []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory})
	if c.usage == nil || len(limits) == 0 || !snapshot.Class.FitsExactly() || pool.Spec.Replicas != nil || !coreadapter.AskedByScheduler(ctx) {
		return nil, nil
	}
	left := resources.Subtract(limits, c.usage.NodePoolResourcesFor(pool.Name))
	holds := func(needed corev1.ResourceList) bool {
		return lo.EveryBy(lo.Keys(limits), func(name corev1.ResourceName) bool { return resources.Cmp(needed[name], left[name]) <= 0 })
	}
	if holds(snapshot.Largest) {
		return nil, nil
	}
	pods, err := c.podsThatMayNeedANode(ctx)
	if err != nil {
		return nil, err
	}
	requested := resources.RequestsForPods(lo.ToSlicePtr(pods)...)
	return lo.Ternary(holds(resources.Merge(requested, requested)), nil, left), nil
}
