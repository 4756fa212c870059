// Package drift decides which nodes a changed OCINodeClass drifts, and when. Some mistakes show only in a launch,
// such as a wrong encryption key. So a change drifts a few nodes at first, and the others once it has made a node that works.
package drift

import (
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// The ways in which a node can differ from its NodeClass.
const (
	NodeClassDrifted           cloudprovider.DriftReason = "NodeClassDrifted"
	ImageDrifted               cloudprovider.DriftReason = "ImageDrifted"
	SubnetDrifted              cloudprovider.DriftReason = "SubnetDrifted"
	SecurityGroupDrifted       cloudprovider.DriftReason = "SecurityGroupDrifted"
	CapacityReservationDrifted cloudprovider.DriftReason = "CapacityReservationDrifted"
	PlacementGroupDrifted      cloudprovider.DriftReason = "PlacementGroupDrifted"
)

// Difference says how the claim's node differs from what the class would launch now, or "" if it does not.
func Difference(claim *karpv1.NodeClaim, class *resolve.Class) cloudprovider.DriftReason {
	sameVersion := claim.Annotations[v1alpha1.AnnotationNodeClassHashVersion] == v1alpha1.HashVersion
	if hash := claim.Annotations[v1alpha1.AnnotationNodeClassHash]; sameVersion && hash != "" && hash != class.Hash {
		return NodeClassDrifted
	}
	r, ok := placement.RecordOf(claim)
	switch {
	case !ok:
		return ""
	// The claim gets its hash annotation only when the launch has been answered.
	case claim.Status.ProviderID == "" && r.ClassHash != class.Hash:
		return NodeClassDrifted
	case !class.KeepsImage(r.InstanceType, r.ImageID):
		return ImageDrifted
	case !slices.Contains(resolve.IDs(class.Nodes.Subnets), r.SubnetID),
		r.PodSubnetID != "" && !slices.Contains(resolve.IDs(class.Pods.Subnets), r.PodSubnetID),
		!slices.EqualFunc(r.PodVNICs, class.PodVNICs, func(has placement.PodVNIC, want resolve.PodVNIC) bool {
			return slices.Contains(resolve.IDs(want.Subnets), has.SubnetID)
		}):
		return SubnetDrifted
	// Subnets are a choice, and any will do. Security groups all apply, so a node must have exactly those selected.
	case !lo.ElementsMatch(resolve.IDs(class.Nodes.SecurityGroups), r.SecurityGroups),
		!lo.ElementsMatch(resolve.IDs(class.Pods.SecurityGroups), r.PodSecurityGroups),
		!slices.EqualFunc(r.PodVNICs, class.PodVNICs, func(has placement.PodVNIC, want resolve.PodVNIC) bool {
			return lo.ElementsMatch(resolve.IDs(want.SecurityGroups), has.SecurityGroups)
		}):
		return SecurityGroupDrifted
	case (r.GroupID != "" || len(class.Groups.Selected) > 0) && !slices.Contains(resolve.IDs(class.Groups.Selected), r.GroupID):
		return PlacementGroupDrifted
	case r.ReservationID != "" && class.ReservationsErr == nil && !slices.Contains(resolve.IDs(class.Reservations), r.ReservationID):
		return CapacityReservationDrifted
	default:
		return ""
	}
}
