package offering

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Wish is what a NodePool or a NodeClaim asks for.
type Wish struct {
	Requirements []karpv1.NodeSelectorRequirementWithMinValues
	Labels       map[string]string
}

// WishOf returns a NodePool's Wish.
func WishOf(pool *karpv1.NodePool) Wish {
	return Wish{Requirements: pool.Spec.Template.Spec.Requirements, Labels: pool.Spec.Template.Labels}
}

// All returns the requirements, with the labels as requirements too.
func (w Wish) All() scheduling.Requirements {
	all := scheduling.NewNodeSelectorRequirementsWithMinValues(w.Requirements...)
	all.Add(scheduling.NewLabelRequirements(w.Labels).Values()...)
	return all
}

// Allows reports whether a capacity type is allowed.
func (w Wish) Allows(capacityType string) bool {
	if label, ok := w.Labels[karpv1.CapacityTypeLabelKey]; ok && label != capacityType {
		return false
	}
	return !slices.ContainsFunc(w.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		listed := slices.Contains(r.Values, capacityType)
		return r.Key == karpv1.CapacityTypeLabelKey &&
			(r.Operator == corev1.NodeSelectorOpIn && !listed || r.Operator == corev1.NodeSelectorOpNotIn && listed)
	})
}

// Admits reports whether the type may be offered. One without a price must be asked for by name, or by its shape's.
func (w Wish) Admits(e *Entry) bool {
	return e.Machine.Shape.Priced() || w.names(corev1.LabelInstanceTypeStable, e.Name) || w.names(v1alpha1.LabelInstanceShape, e.Machine.Shape.Name)
}

func (w Wish) names(key, value string) bool {
	return w.Labels[key] == value || slices.ContainsFunc(w.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		return r.Key == key && r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, value)
	})
}
