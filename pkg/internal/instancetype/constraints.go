package instancetype

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Constraints are the requirements and labels of a NodePool or a NodeClaim.
type Constraints struct {
	Requirements []karpv1.NodeSelectorRequirementWithMinValues
	Labels       map[string]string
}

// ConstraintsOf returns a NodePool's Constraints.
func ConstraintsOf(pool *karpv1.NodePool) Constraints {
	return Constraints{Requirements: pool.Spec.Template.Spec.Requirements, Labels: pool.Spec.Template.Labels}
}

// All returns the requirements, with the labels as requirements too.
func (c Constraints) All() scheduling.Requirements {
	all := scheduling.NewNodeSelectorRequirementsWithMinValues(c.Requirements...)
	all.Add(scheduling.NewLabelRequirements(c.Labels).Values()...)
	return all
}

// Allows reports whether a capacity type is allowed.
func (c Constraints) Allows(capacityType string) bool {
	if label, ok := c.Labels[karpv1.CapacityTypeLabelKey]; ok && label != capacityType {
		return false
	}
	return !slices.ContainsFunc(c.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		listed := slices.Contains(r.Values, capacityType)
		return r.Key == karpv1.CapacityTypeLabelKey &&
			(r.Operator == corev1.NodeSelectorOpIn && !listed || r.Operator == corev1.NodeSelectorOpNotIn && listed)
	})
}

// Admits reports whether the type may be offered. One without a price must be asked for by name, or by its shape's.
func (c Constraints) Admits(e *Entry) bool {
	return e.Machine.Shape.Priced() || c.names(corev1.LabelInstanceTypeStable, e.Name) || c.names(v1alpha1.LabelInstanceShape, e.Machine.Shape.Name)
}

func (c Constraints) names(key, value string) bool {
	return c.Labels[key] == value || slices.ContainsFunc(c.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
		return r.Key == key && r.Operator == corev1.NodeSelectorOpIn && slices.Contains(r.Values, value)
	})
}
