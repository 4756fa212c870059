package spread

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	provisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Yielding finds the workloads that the default spread would cost a preference, their first selector term or their
// heaviest NodePool. Core gives up all of those before it gives up a spread constraint, so they must not get one.
type Yielding struct {
	Kube client.Reader
	// Provider is the one that core's scheduler was given.
	Provider cloudprovider.CloudProvider
	Cluster  *state.Cluster
	// Consolidating reports whether the context is that of a simulation whose pods have a node and could keep it.
	Consolidating func(context.Context) bool
}

// Exempts reports whether the pods with a selector are not to be spread. It judges by one pod of each owner,
// which has what admission added to its template. What the user wrote wins, so a workload that cannot be judged is not spread.
func (y Yielding) Exempts(ctx context.Context, namespace string, selector *metav1.LabelSelector) bool {
	selects, err := metav1.LabelSelectorAsSelector(selector)
	if selector == nil || err != nil || !Enabled(ctx) {
		return false
	}
	var pods corev1.PodList
	if err := y.Kube.List(ctx, &pods, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selects}, client.UnsafeDisableDeepCopy); err != nil {
		return true
	}
	if y.fitTogether(pods.Items) && !y.replacingAtLimits(ctx) {
		return true
	}
	samples := lo.UniqBy(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod) types.UID { return lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID })
	return slices.ContainsFunc(samples, func(pod *corev1.Pod) bool { return y.YieldsTo(ctx, pod) })
}

// fitTogether reports whether some of a workload's pods need a node, and are at most half of it, rounded up. They can
// then share one, so that a scale-up or the loss of one node buys a single node and not three small ones.
func (y Yielding) fitTogether(pods []corev1.Pod) bool {
	going := sets.New("")
	for n := range y.Cluster.Nodes() {
		if n.MarkedForDeletion() {
			going.Insert(n.Name())
		}
	}
	active := lo.Filter(lo.ToSlicePtr(pods), func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) })
	homeless := lo.CountBy(active, func(pod *corev1.Pod) bool { return going.Has(pod.Spec.NodeName) })
	return homeless > 0 && homeless <= (len(active)+1)/2
}

// replacingAtLimits reports whether some NodePool has only just the room to replace its nodes that are going. It is
// their spread groups that get them replacements of their own size.
func (y Yielding) replacingAtLimits(ctx context.Context) bool {
	pools, err := launchingPools(ctx, y.Kube)
	return err != nil || slices.ContainsFunc(pools, func(pool *karpv1.NodePool) bool { return len(limitsOf(pool, y.Cluster).replacing) > 0 })
}

// YieldsTo is Exempts for one pod.
func (y Yielding) YieldsTo(ctx context.Context, pod *corev1.Pod) bool {
	conflicts, err := y.conflicts(log.IntoContext(ctx, logging.NopLogger), pod.DeepCopy())
	if err != nil {
		log.FromContext(ctx).Error(err, "not spreading a workload", "Pod", client.ObjectKeyFromObject(pod))
	}
	return conflicts || err != nil
}

// conflicts goes through the pod's choices in core's order, and finds the first that it could have. Spreading
// conflicts with that choice unless it comes with new nodes in every spread group. The pod is changed.
func (y Yielding) conflicts(ctx context.Context, pod *corev1.Pod) (bool, error) {
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAffinity != nil {
		return true, nil
	}
	pools, err := launchingPools(ctx, y.Kube)
	if err != nil {
		return false, err
	}
	pod.Spec.TopologySpreadConstraints = nil
	for {
		wanted := scheduling.NewPodRequirements(pod)
		byWeight := lo.PartitionBy(lo.Filter(pools, func(pool *karpv1.NodePool, _ int) bool { return admits(pool, pod, wanted) }), weightOf)
		hasNextChoice := new(provisioning.Preferences).Relax(ctx, pod)
		for i, equals := range byWeight {
			// With nothing left to lose, core gives up the spread by itself if it has to.
			if i == len(byWeight)-1 && !hasNextChoice {
				return false, nil
			}
			launches, spreads := y.offers(ctx, equals, pod, wanted)
			if spreads {
				return false, nil
			}
			inPool := func(n *state.StateNode) bool {
				return slices.ContainsFunc(equals, func(pool *karpv1.NodePool) bool { return pool.Name == n.Labels()[karpv1.NodePoolLabelKey] })
			}
			if launches || y.hasRoom(pod, wanted, inPool) {
				return true, nil
			}
		}
		if !hasNextChoice || y.hasRoom(pod, wanted, func(*state.StateNode) bool { return true }) {
			return hasNextChoice, nil
		}
	}
}

func admits(pool *karpv1.NodePool, pod *corev1.Pod, wanted scheduling.Requirements) bool {
	return scheduling.Taints(pool.Spec.Template.Spec.Taints).ToleratesPod(pod) == nil &&
		requirementsOf(pool).IsCompatible(wanted, scheduling.AllowUndefinedWellKnownLabels)
}

// offers reports whether any of the NodePools can launch a node for the pod, and whether any can in every spread group.
func (y Yielding) offers(ctx context.Context, pools []*karpv1.NodePool, pod *corev1.Pod, wanted scheduling.Requirements) (launches, spreads bool) {
	requests := resources.RequestsForPods(pod)
	for _, pool := range pools {
		// Core skips a NodePool whose types cannot be read, and says why.
		types, _ := y.Provider.GetInstanceTypes(ctx, pool)
		both, limits := requirementsOf(pool), limitsOf(pool, y.Cluster)
		both.Add(wanted.Values()...)
		for _, t := range types {
			if !limits.allow(t.Capacity, 1) || !resources.Fits(requests, t.Allocatable()) || t.Requirements.Intersects(both) != nil || !t.Offerings.Launchable().HasCompatible(both) {
				continue
			}
			launches = true
			// Nodes that consolidation replaces give their part of the limits back.
			if t.Requirements.Get(v1alpha1.LabelSpreadGroup).Has(Groups[0]) && (y.Consolidating(ctx) || limits.allow(limits.largestNode, len(Groups)) && limits.allow(t.Capacity, len(Groups))) {
				return true, true
			}
		}
	}
	return launches, false
}

// hasRoom reports whether one of the chosen nodes could take the pod as it is.
func (y Yielding) hasRoom(pod *corev1.Pod, wanted scheduling.Requirements, chosen func(*state.StateNode) bool) bool {
	requests := resources.RequestsForPods(pod)
	for n := range y.Cluster.Nodes() {
		if chosen(n) && !n.MarkedForDeletion() && resources.Fits(requests, n.Available()) &&
			scheduling.Taints(n.Taints()).ToleratesPod(pod) == nil && scheduling.NewLabelRequirements(n.Labels()).IsCompatible(wanted) {
			return true
		}
	}
	return false
}

func weightOf(pool *karpv1.NodePool) int32 { return lo.FromPtr(pool.Spec.Weight) }

// launchingPools returns the NodePools that launch nodes for pods, the heaviest first. They must not be changed.
func launchingPools(ctx context.Context, kube client.Reader) ([]*karpv1.NodePool, error) {
	var list karpv1.NodePoolList
	if err := kube.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	pools := lo.Filter(lo.ToSlicePtr(list.Items), func(pool *karpv1.NodePool, _ int) bool {
		return pool.Spec.Replicas == nil && pool.DeletionTimestamp.IsZero()
	})
	slices.SortFunc(pools, func(a, b *karpv1.NodePool) int { return int(weightOf(b) - weightOf(a)) })
	return pools, nil
}

func requirementsOf(pool *karpv1.NodePool) scheduling.Requirements {
	all := scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	all.Add(scheduling.NewLabelRequirements(lo.Assign(pool.Spec.Template.Labels, map[string]string{karpv1.NodePoolLabelKey: pool.Name})).Values()...)
	return all
}
