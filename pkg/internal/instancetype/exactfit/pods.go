package exactfit

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// SelectsSizeIndex names the index of the pods that choose their node by its instance type or size. A Sizer's reader
// must have it, with IndexSelectsSize as its function.
const SelectsSizeIndex = "karpenter.k8s.oci/selects-size"

// IndexSelectsSize is the function of SelectsSizeIndex. It leaves out a DaemonSet's pods, for which no node is launched.
func IndexSelectsSize(object client.Object) []string {
	pod, ok := object.(*corev1.Pod)
	if !ok || podutils.IsTerminal(pod) || podutils.IsOwnedByDaemonSet(pod) {
		return nil
	}
	keys := slices.Concat(lo.Keys(pod.Spec.NodeSelector), topologyKeys(pod))
	for _, term := range slices.Concat(podrules.RequiredTerms(pod.Spec.Affinity), podrules.PreferredTerms(pod.Spec.Affinity)) {
		for _, expression := range term.MatchExpressions {
			keys = append(keys, expression.Key)
		}
	}
	return lo.Ternary(slices.ContainsFunc(keys, isSizeLabel), []string{"true"}, nil)
}

func (s *Sizer) podsThatSelectSizes(ctx context.Context) ([]*corev1.Pod, error) {
	var pods corev1.PodList
	if err := s.Kube.List(ctx, &pods, client.MatchingFields{SelectsSizeIndex: "true"}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the pods that select instance types or sizes: %w", err)
	}
	return podrules.Distinct(pods.Items, func(*corev1.Pod) bool { return true }), nil
}

// nodeChoices returns what the pod asks of its node, in each way that it requires or prefers.
func nodeChoices(pod *corev1.Pod) []scheduling.Requirements {
	choices := podrules.Alternatives(pod.Spec.NodeSelector, podrules.RequiredTerms(pod.Spec.Affinity))
	if preferred := podrules.PreferredTerms(pod.Spec.Affinity); len(preferred) > 0 {
		choices = append(choices, podrules.Alternatives(pod.Spec.NodeSelector, preferred)...)
	}
	return choices
}

// topologyKeys returns the labels by which the pod is spread, or kept with or from other pods.
func topologyKeys(pod *corev1.Pod) []string {
	keys := lo.Map(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint, _ int) string { return c.TopologyKey })
	affinity := lo.FromPtr(pod.Spec.Affinity)
	with, from := lo.FromPtr(affinity.PodAffinity), lo.FromPtr(affinity.PodAntiAffinity)
	for _, term := range slices.Concat(with.RequiredDuringSchedulingIgnoredDuringExecution, from.RequiredDuringSchedulingIgnoredDuringExecution) {
		keys = append(keys, term.TopologyKey)
	}
	for _, term := range slices.Concat(with.PreferredDuringSchedulingIgnoredDuringExecution, from.PreferredDuringSchedulingIgnoredDuringExecution) {
		keys = append(keys, term.PodAffinityTerm.TopologyKey)
	}
	return keys
}
