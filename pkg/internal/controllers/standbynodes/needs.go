package standbynodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// need is a claim that core would make if all spot were lost, and that a standby node should be ready for.
type need struct {
	claim *karpv1.NodeClaim
	pods  []*corev1.Pod
}

// spotNode is a node on spot, or one that stands in for spot and whose pods will return there.
type spotNode struct {
	nodePool string
	// pods are the cache's own, and leave out those that could not run on-demand.
	pods []*corev1.Pod
}

// spotNodes also returns how many pods can run only on spot.
func (r *round) spotNodes(ctx context.Context) (nodes []spotNode, spotOnly int, err error) {
	anyOnDemand := lo.SomeBy(lo.Values(r.nodePools), allowsOnDemand)
	for _, claim := range r.claims {
		spot := claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot
		if claim.Status.NodeName == "" || !spot && claim.Annotations[v1alpha1.AnnotationFallbackFrom] == "" {
			continue
		}
		var list corev1.PodList
		if err := r.Kube.List(ctx, &list, client.MatchingFields{"spec.nodeName": claim.Status.NodeName}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, 0, fmt.Errorf("listing the pods of node %s: %w", claim.Status.NodeName, err)
		}
		node := spotNode{nodePool: claim.Labels[karpv1.NodePoolLabelKey]}
		for _, pod := range lo.ToSlicePtr(list.Items) {
			switch {
			case !podutils.IsReschedulable(pod) || !mayRunAs(pod, karpv1.CapacityTypeSpot):
			case anyOnDemand && mayRunAs(pod, karpv1.CapacityTypeOnDemand):
				node.pods = append(node.pods, pod)
			default:
				spotOnly++
			}
		}
		nodes = append(nodes, node)
	}
	return nodes, spotOnly, nil
}

func mayRunAs(pod *corev1.Pod, capacityType string) bool {
	if len(pod.Spec.NodeSelector) == 0 && pod.Spec.Affinity == nil {
		return true
	}
	return slices.ContainsFunc(podrules.Alternatives(pod.Spec.NodeSelector, podrules.RequiredTerms(pod.Spec.Affinity)), func(choice scheduling.Requirements) bool {
		return choice.Get(karpv1.CapacityTypeLabelKey).Has(capacityType)
	})
}

// planStorm returns, by NodePool, the claims that would replace the spot nodes. Core's scheduler plans them, so
// spreading, zones, affinities and DaemonSets count as they will in a storm.
func (r *round) planStorm(ctx context.Context, nodes []spotNode) (map[string][]need, error) {
	needs := map[string][]need{}
	if r.nodeClass.Spec.Standby.SpotPercent == 0 {
		return needs, nil
	}
	var pods []*corev1.Pod
	for _, node := range nodes {
		// A static NodePool replaces each node with one, whatever runs there.
		if pool := r.nodePools[node.nodePool]; pool != nil && pool.Spec.Replicas != nil {
			needs[pool.Name] = append(needs[pool.Name], need{anyClaimOf(pool), node.pods})
			continue
		}
		for _, pod := range node.pods {
			pod = pod.DeepCopy()
			pod.Spec.NodeSelector = lo.Assign(pod.Spec.NodeSelector, map[string]string{karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeOnDemand})
			pods = append(pods, pod)
		}
	}
	if len(pods) == 0 {
		return needs, nil
	}
	results, err := r.Simulate(ctx, pods)
	if err != nil {
		return nil, fmt.Errorf("planning for the loss of all spot: %w", err)
	}
	for _, planned := range results.NewNodeClaims {
		needs[planned.NodePoolName] = append(needs[planned.NodePoolName], need{planned.ToNodeClaim(), planned.Pods})
	}
	return needs, nil
}

// wanted returns the fewest of a NodePool's needs that hold the spec's share of its pods, and then as many without pods
// as minNodes asks for.
func wanted(all []need, spec v1alpha1.Standby, pool *karpv1.NodePool) []need {
	all = slices.Clone(all)
	slices.SortStableFunc(all, func(a, b need) int { return cmp.Compare(len(b.pods), len(a.pods)) })
	var chosen []need
	for _, n := range all {
		if spec.SpotPercent == 100 || 100*podsOf(chosen) < int(spec.SpotPercent)*podsOf(all) {
			chosen = append(chosen, n)
		}
	}
	for len(chosen) < int(spec.MinNodes) {
		chosen = append(chosen, need{claim: anyClaimOf(pool)})
	}
	return chosen
}

func podsOf(needs []need) int { return lo.SumBy(needs, func(n need) int { return len(n.pods) }) }

// demandOf takes all of a NodePool's needs, and not only the wanted ones.
func (r *round) demandOf(all []need, pool *karpv1.NodePool) demand {
	total := resources.RequestsForPods(lo.FlatMap(all, func(n need, _ int) []*corev1.Pod { return n.pods })...)
	return demand{total.Cpu().MilliValue(), total.Memory().Value(), total.Pods().Value(), pool.Generation, r.class.Generation}
}

// anyClaimOf returns a claim that any node of the NodePool would satisfy.
func anyClaimOf(pool *karpv1.NodePool) *karpv1.NodeClaim {
	claim := pool.Spec.Template.DeepCopy().ToNodeClaim()
	claim.Labels = lo.Assign(claim.Labels, map[string]string{karpv1.NodePoolLabelKey: pool.Name})
	return claim
}
