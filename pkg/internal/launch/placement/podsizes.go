package placement

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// SelectsSizeIndex names the index of the pods that choose their node by its instance type or size. A Chooser's reader
// must have it, with IndexSelectsSize as its function.
const SelectsSizeIndex = "karpenter.k8s.oci/selects-size"

// IndexSelectsSize is the function of SelectsSizeIndex. It leaves out a DaemonSet's pods, for which no node is launched.
func IndexSelectsSize(object client.Object) []string {
	pod, ok := object.(*corev1.Pod)
	if !ok || podutils.IsTerminal(pod) || podutils.IsOwnedByDaemonSet(pod) {
		return nil
	}
	keys := slices.Concat(lo.Keys(pod.Spec.NodeSelector), topologyKeys(pod))
	for _, term := range slices.Concat(requiredTerms(pod.Spec.Affinity), preferredTerms(pod.Spec.Affinity)) {
		for _, expression := range term.MatchExpressions {
			keys = append(keys, expression.Key)
		}
	}
	return lo.Ternary(slices.ContainsFunc(keys, instancetype.IsSizeLabel), []string{"true"}, nil)
}

func (c *Chooser) podsThatSelectSizes(ctx context.Context) ([]*corev1.Pod, error) {
	var pods corev1.PodList
	if err := c.kube.List(ctx, &pods, client.MatchingFields{SelectsSizeIndex: "true"}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the pods that select instance types or sizes: %w", err)
	}
	return distinct(pods.Items, func(*corev1.Pod) bool { return true }), nil
}

func requiredTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

func preferredTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	return lo.Map(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution, func(p corev1.PreferredSchedulingTerm, _ int) corev1.NodeSelectorTerm {
		return p.Preference
	})
}

// alternatives returns the node selector together with each of the terms in turn, or alone if there are none.
func alternatives(selector map[string]string, terms []corev1.NodeSelectorTerm) []scheduling.Requirements {
	return lo.Map(lo.CoalesceSliceOrEmpty(terms, []corev1.NodeSelectorTerm{{}}), func(term corev1.NodeSelectorTerm, _ int) scheduling.Requirements {
		all := scheduling.NewLabelRequirements(selector)
		all.Add(scheduling.NewNodeSelectorRequirements(term.MatchExpressions...).Values()...)
		return all
	})
}

// nodeChoices returns what the pod asks of its node, in each way that it requires or prefers.
func nodeChoices(pod *corev1.Pod) []scheduling.Requirements {
	choices := alternatives(pod.Spec.NodeSelector, requiredTerms(pod.Spec.Affinity))
	if preferred := preferredTerms(pod.Spec.Affinity); len(preferred) > 0 {
		choices = append(choices, alternatives(pod.Spec.NodeSelector, preferred)...)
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
