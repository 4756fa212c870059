// Package podrules reads what a pod asks of its node, and adds to that for a simulation. It does no I/O.
package podrules

import (
	"cmp"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// RequiredTerms returns the node affinity's terms, of which a node must meet one.
func RequiredTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// Require adds to each of the pod's required terms, so the pod must be a copy.
func Require(pod *corev1.Pod, requirement corev1.NodeSelectorRequirement) {
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	required := &pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*required = cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}})
	for i, term := range (*required).NodeSelectorTerms {
		(*required).NodeSelectorTerms[i].MatchExpressions = append(term.MatchExpressions, requirement)
	}
}

// PreferredTerms returns the terms that the node affinity only prefers.
func PreferredTerms(affinity *corev1.Affinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	return lo.Map(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution, func(p corev1.PreferredSchedulingTerm, _ int) corev1.NodeSelectorTerm {
		return p.Preference
	})
}

// Alternatives returns the node selector together with each of the terms in turn, or alone if there are none.
func Alternatives(selector map[string]string, terms []corev1.NodeSelectorTerm) []scheduling.Requirements {
	return lo.Map(lo.CoalesceSliceOrEmpty(terms, []corev1.NodeSelectorTerm{{}}), func(term corev1.NodeSelectorTerm, _ int) scheduling.Requirements {
		all := scheduling.NewLabelRequirements(selector)
		all.Add(scheduling.NewNodeSelectorRequirements(term.MatchExpressions...).Values()...)
		return all
	})
}

// Tolerates reports whether the pod can run on a node with the taints, however unwillingly.
func Tolerates(pod *corev1.Pod, taints []corev1.Taint) bool {
	binding := lo.Reject(taints, func(t corev1.Taint, _ int) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	return scheduling.Taints(binding).ToleratesPod(pod) == nil
}

// Distinct returns the pods to keep, with one standing for all the replicas of a ReplicaSet or a Job.
func Distinct(pods []corev1.Pod, keep func(*corev1.Pod) bool) []*corev1.Pod {
	var kept []*corev1.Pod
	seen := sets.New[types.UID]()
	for i := range pods {
		pod, owner := &pods[i], metav1.GetControllerOfNoCopy(&pods[i])
		replica := owner != nil && (owner.Kind == "ReplicaSet" || owner.Kind == "Job")
		if replica && seen.Has(owner.UID) || !keep(pod) {
			continue
		}
		if replica {
			seen.Insert(owner.UID)
		}
		kept = append(kept, pod)
	}
	return kept
}
