package spread

import (
	"context"
	"maps"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// WithinLimits is a provider whose largest sizes offer no spread group in a NodePool that has limits.
//
// Core charges each node that it plans to the limits at the largest size that the node could have. Under a limit of 64
// CPUs the first replica would use them up, and the second would go to another NodePool. So spread pods get only the
// sizes of which three fit in what is left. Other pods still get every size.
type WithinLimits struct {
	cloudprovider.CloudProvider
	Kube    client.Reader
	Cluster *state.Cluster
}

// GetInstanceTypes changes nothing for a cluster's only NodePool, in which core packs the pods that it cannot spread.
func (p WithinLimits) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	types, err := p.CloudProvider.GetInstanceTypes(ctx, pool)
	if err != nil || len(pool.Spec.Limits) == 0 || !Enabled(ctx) {
		return types, err
	}
	if pools, err := launchingPools(ctx, p.Kube); err != nil || len(pools) < 2 {
		return types, err
	}
	limits := limitsOf(pool, p.Cluster)
	return lo.Map(types, func(t *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		if limits.allow(t.Capacity, len(Groups)) || limits.hasNodeAsLargeAs(t.Capacity) {
			return t
		}
		requirements := maps.Clone(t.Requirements)
		requirements[v1alpha1.LabelSpreadGroup] = scheduling.NewRequirement(v1alpha1.LabelSpreadGroup, corev1.NodeSelectorOpDoesNotExist)
		return &cloudprovider.InstanceType{
			Name: t.Name, Requirements: requirements, Offerings: t.Offerings, Capacity: t.Capacity, Overhead: t.Overhead,
			VolumeAttachmentLimits: t.VolumeAttachmentLimits, DynamicResources: t.DynamicResources,
		}
	}), nil
}

// limits is how a NodePool stands against its limits.
type limits struct {
	left corev1.ResourceList
	// largestNode has the most of each resource that any of its nodes has.
	largestNode corev1.ResourceList
}

func limitsOf(pool *karpv1.NodePool, cluster *state.Cluster) limits {
	l := limits{left: corev1.ResourceList(pool.Spec.Limits)}
	for n := range cluster.Nodes() {
		if len(l.left) > 0 && n.Labels()[karpv1.NodePoolLabelKey] == pool.Name && !n.MarkedForDeletion() {
			l.left, l.largestNode = resources.Subtract(l.left, n.Capacity()), resources.MaxResources(l.largestNode, n.Capacity())
		}
	}
	return l
}

// allow reports whether that many more nodes of a size fit.
func (l limits) allow(size corev1.ResourceList, nodes int) bool {
	for name, left := range l.left {
		each := size[name]
		if int64(nodes)*lo.Ternary(name == resources.Node, 1000, each.MilliValue()) > left.MilliValue() {
			return false
		}
	}
	return true
}

// hasNodeAsLargeAs lets a node close to the limits be replaced by one of its own size, and not by many small ones.
func (l limits) hasNodeAsLargeAs(size corev1.ResourceList) bool {
	return l.largestNode != nil && limits{left: lo.PickByKeys(l.largestNode, lo.Keys(l.left))}.allow(size, 1)
}
