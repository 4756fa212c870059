package cloudprovider

import (
	"context"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
)

// IsDrifted compares how the node was launched with the last good reading of its NodeClass, so neither a failed
// call nor a broken edit drifts anything. It also reports a node that is due for maintenance, or that must queue in
// its DrainGroup before it expires. It makes no call to OCI.
func (c *CloudProvider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (core.DriftReason, error) {
	class, classErr := c.class(ctx, claim.Spec.NodeClassRef.Name)
	if classErr == nil {
		if reason := drift(claim, class); reason != "" {
			return reason, nil
		}
	}
	reason, err := c.advisor.IsDrifted(ctx, claim)
	if reason == "" && err == nil {
		return "", classErr
	}
	return reason, err
}

func drift(claim *karpv1.NodeClaim, class *resolve.Class) core.DriftReason {
	sameVersion := claim.Annotations[v1alpha1.AnnotationNodeClassHashVersion] == v1alpha1.HashVersion
	if hash := claim.Annotations[v1alpha1.AnnotationNodeClassHash]; sameVersion && hash != "" && hash != class.Hash {
		return "NodeClassDrifted"
	}
	r, ok := placement.RecordOf(claim)
	switch {
	case !ok:
		return ""
	case !class.KeepsImage(r.InstanceType, r.ImageID):
		return "ImageDrifted"
	case !slices.Contains(resolve.IDs(class.Nodes.Subnets), r.SubnetID),
		r.PodSubnetID != "" && !slices.Contains(resolve.IDs(class.Pods.Subnets), r.PodSubnetID):
		return "SubnetDrifted"
	// Subnets are a choice, and any will do. Security groups all apply, so a node must have exactly those selected.
	case !lo.ElementsMatch(resolve.IDs(class.Nodes.SecurityGroups), r.SecurityGroups),
		!lo.ElementsMatch(resolve.IDs(class.Pods.SecurityGroups), r.PodSecurityGroups):
		return "SecurityGroupDrifted"
	case r.ReservationID != "" && class.ReservationsErr == nil && !slices.Contains(resolve.IDs(class.Reservations), r.ReservationID):
		return "CapacityReservationDrifted"
	default:
		return ""
	}
}
