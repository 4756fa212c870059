package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// compareCapacityTypes is negative if a launch tries a before b. Shapes are put in order only within a capacity type.
func compareCapacityTypes(a, b string) int {
	order := []string{karpv1.CapacityTypeReserved, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand}
	return slices.Index(order, a) - slices.Index(order, b)
}

// ShapeRank is a node's place in its NodeClass's order of shapes. It tells which replacements would be a step up or down.
// With an empty order, none is either.
type ShapeRank struct {
	order        catalog.ShapeOrder
	rank         int
	capacityType string
	hardware     hardware
	// nodePool has the requirements of the node's NodePool, and askedFor says that they name the node's hardware.
	nodePool scheduling.Requirements
	askedFor bool
}

// ShapeRankOf returns the shape rank of the node with these labels.
func ShapeRankOf(labels map[string]string, nodePool *karpv1.NodePool, order catalog.ShapeOrder) ShapeRank {
	if len(order) == 0 {
		return ShapeRank{}
	}
	requirements := instancetype.ConstraintsOf(nodePool).All()
	node := scheduling.NewLabelRequirements(labels)
	return ShapeRank{
		order: order, rank: order.Rank(labels[v1alpha1.LabelInstanceShape]), capacityType: labels[karpv1.CapacityTypeLabelKey],
		hardware: hardwareIn(node), nodePool: requirements, askedFor: AsksFor(requirements, node),
	}
}

// Rank is the place of the node's shape, from 0 for the best. It is above 0 only if some shape is preferred to it.
func (s ShapeRank) Rank() int { return s.rank }

// Prefers reports whether the shape is earlier in the order than the node's.
func (s ShapeRank) Prefers(shape string) bool { return s.order.Rank(shape) < s.rank }

// StepsDownTo reports whether replacing the node with this offering would undo the preference. A later shape is no step
// down in an earlier capacity type, since a launch too takes any spot before on-demand.
func (s ShapeRank) StepsDownTo(t *cloudprovider.InstanceType, capacityType string) bool {
	if s.rank == len(s.order) || compareCapacityTypes(capacityType, s.capacityType) < 0 {
		return false
	}
	// A GPU or bare metal host that was launched only because its pods needed one must be free to go once they do not.
	return s.order.Rank(shapeOf(t)) > s.rank && (s.askedFor || hardwareIn(t.Requirements) >= s.hardware)
}

// AllButStepsUp hides all offerings but the named NodePool's that are a better shape in the node's own capacity type.
func (s ShapeRank) AllButStepsUp(own string) Hidden {
	return func(nodePool string, t *cloudprovider.InstanceType, capacityType string) bool {
		return nodePool != own || capacityType != s.capacityType || !s.Prefers(shapeOf(t)) || !s.mayLaunch(t)
	}
}

// MatchedBy reports whether the type's shape is at least as good as the node's, in any capacity type.
func (s ShapeRank) MatchedBy(t *cloudprovider.InstanceType) bool {
	return s.rank == len(s.order) || s.order.Rank(shapeOf(t)) <= s.rank && s.mayLaunch(t)
}

// mayLaunch is false for GPU or bare metal types that Create would withhold from pods which run on plainer hardware.
func (s ShapeRank) mayLaunch(t *cloudprovider.InstanceType) bool {
	return hardwareIn(t.Requirements) <= s.hardware || AsksFor(s.nodePool, t.Requirements)
}

// ShapeRanks are those of several nodes.
type ShapeRanks []ShapeRank

// StepsDown is the Hidden of the offerings that would be a step down for any of the nodes.
func (all ShapeRanks) StepsDown(_ string, t *cloudprovider.InstanceType, capacityType string) bool {
	return slices.ContainsFunc(all, func(s ShapeRank) bool { return s.StepsDownTo(t, capacityType) })
}

func shapeOf(t *cloudprovider.InstanceType) string {
	return labelIn(t.Requirements, v1alpha1.LabelInstanceShape)
}

// labelIn returns the value that a type's or a node's requirements give a label, or "" if they give none.
func labelIn(machine scheduling.Requirements, key string) string {
	if r, ok := machine[key]; ok && r.Operator() == corev1.NodeSelectorOpIn {
		return r.Any()
	}
	return ""
}
