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
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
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

// GetInstanceTypes changes nothing for a cluster's only NodePool, in which core packs the pods that it cannot spread,
// unless its nodes that are going need most of what is left.
func (p WithinLimits) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	types, err := p.CloudProvider.GetInstanceTypes(ctx, pool)
	if err != nil || len(pool.Spec.Limits) == 0 || !Enabled(ctx) {
		return types, err
	}
	pools, err := launchingPools(ctx, p.Kube)
	alone := len(pools) < 2
	if err != nil || alone && !coreadapter.AskedByScheduler(ctx) {
		return types, err
	}
	limits := limitsOf(pool, p.Cluster)
	if alone && len(limits.replacing) == 0 {
		return types, nil
	}
	return lo.Map(types, func(t *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		groups := lo.Filter(Groups, func(group string, _ int) bool { return limits.offer(t.Capacity, group) })
		if len(groups) == len(Groups) {
			return t
		}
		requirements := maps.Clone(t.Requirements)
		requirements.Add(scheduling.NewRequirement(v1alpha1.LabelSpreadGroup, corev1.NodeSelectorOpIn, groups...))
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
	// replacing has the same for the nodes of each spread group that are going. It is empty unless those nodes together
	// would take more than half of what is left.
	replacing map[string]corev1.ResourceList
}

func limitsOf(pool *karpv1.NodePool, cluster *state.Cluster) limits {
	l := limits{left: corev1.ResourceList(pool.Spec.Limits), replacing: map[string]corev1.ResourceList{}}
	var going corev1.ResourceList
	for n := range cluster.Nodes() {
		switch group := n.Labels()[v1alpha1.LabelSpreadGroup]; {
		case len(l.left) == 0 || n.Labels()[karpv1.NodePoolLabelKey] != pool.Name:
		case n.MarkedForDeletion():
			going, l.replacing[group] = resources.Merge(going, n.Capacity()), resources.MaxResources(l.replacing[group], n.Capacity())
		default:
			l.left, l.largestNode = resources.Subtract(l.left, n.Capacity()), resources.MaxResources(l.largestNode, n.Capacity())
		}
	}
	if l.allow(going, 2) {
		l.replacing = nil
	}
	return l
}

// offer reports whether spread pods may have a size in a group. Close to the limits, a node may be replaced by one of
// its own size and not by many small ones. One that is going gets no larger, which would leave too little for the others.
func (l limits) offer(size corev1.ResourceList, group string) bool {
	if going, ok := l.replacing[group]; ok {
		return l.noLarger(size, going)
	}
	return l.allow(size, len(Groups)) || l.largestNode != nil && l.noLarger(size, l.largestNode)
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

// noLarger compares a size with a node in the resources that are limited.
func (l limits) noLarger(size, node corev1.ResourceList) bool {
	return limits{left: lo.PickByKeys(node, lo.Keys(l.left))}.allow(size, 1)
}
