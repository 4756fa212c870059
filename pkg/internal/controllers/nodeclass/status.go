package nodeclass

import (
	"fmt"
	"slices"
	"strings"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// longestMessage keeps a condition, and Ready that joins several, within what the API server accepts.
const longestMessage = 4000

func (c *Controller) describe(nodeClass *v1alpha1.OCINodeClass, r reading, view *unavailable.View) {
	class, s := r.class, &nodeClass.Status
	s.Subnets, s.PodSubnets = subnets(class.Nodes), subnets(class.AllPodNetworks())
	s.NetworkSecurityGroups, s.PodNetworkSecurityGroups = securityGroups(class.Nodes), securityGroups(class.AllPodNetworks())
	s.PlacementGroups = lo.Map(class.Groups.Selected, func(g oci.Group, _ int) v1alpha1.Resource {
		return v1alpha1.Resource{ID: g.ID, Name: g.Name, Zone: cluster.ZoneName(g.Domain)}
	})
	// The resolver learns from this list which images are in use, so one that failed or was refused must not change it.
	if r.problems.Cluster == nil && r.problems.Images == nil {
		s.Images = lo.Map(class.Images, func(i resolve.Image, _ int) v1alpha1.Resource { return v1alpha1.Resource{ID: i.ID, Name: i.Name} })
	}
	// The resolver falls back on this list, so a lookup that never got as far as the reservations must leave it.
	if r.problems.Err() == nil {
		s.CapacityReservations = lo.Map(class.Reservations, func(r resolve.Reservation, _ int) v1alpha1.CapacityReservation {
			return v1alpha1.CapacityReservation{
				Resource: v1alpha1.Resource{ID: r.ID, Name: r.Name, Zone: r.Zone.Name}, InstanceType: r.Machine.Name(),
				FaultDomain: r.FaultDomain, Reserved: int32(r.Reserved), Used: int32(r.Used),
			}
		})
	}
	s.UnavailableOfferings = unavailableOfferings(class, view)
	c.setConditions(nodeClass.StatusConditions(status.WithClock(c.Clock)), r, view)
}

func (c *Controller) setConditions(conditions status.ConditionSet, r reading, view *unavailable.View) {
	var firstReason string
	var messages []string
	fail := func(condition, reason, message string) {
		message = lo.Ellipsis(strings.ReplaceAll(message, "\n", "; "), longestMessage)
		conditions.SetFalse(condition, reason, message)
		firstReason, messages = lo.CoalesceOrEmpty(firstReason, reason), append(messages, message)
	}
	for _, part := range []struct {
		condition, reason, note string
		err                     error
	}{
		{v1alpha1.ConditionClusterReady, "ClusterUnusable", "", r.problems.Cluster},
		{v1alpha1.ConditionSpecValid, "SpecInvalid", joinWarnings(r.specWarnings), r.problems.Spec},
		{v1alpha1.ConditionNetworkReady, "NetworkUnusable", joinWarnings(r.class.SubnetWarnings()), r.problems.Network},
		{v1alpha1.ConditionImagesReady, "NoImage", joinWarnings(r.class.ImageWarnings), r.problems.Images},
		{v1alpha1.ConditionShapesReady, "NoShape", shapesNote(r.class), r.problems.Shapes},
	} {
		switch {
		case oci.IsTransient(part.err):
			fail(part.condition, "OCIUnavailable", oci.Explain(part.err))
		case part.err != nil:
			fail(part.condition, part.reason, oci.Explain(part.err))
		case r.problems.Cluster != nil:
			conditions.SetUnknownWithReason(part.condition, "WaitingForCluster", "not looked at until ClusterReady is true")
		default:
			conditions.SetTrueWithReason(part.condition, part.condition, part.note)
		}
	}

	if o, blocked := view.ResourceObstacle(r.class.Resource()); blocked && o.Cause == unavailable.LaunchRejected {
		fail(v1alpha1.ConditionLaunchesAccepted, string(o.Cause), fmt.Sprintf("%s. Launches are tried again at %s", strings.TrimRight(o.Message, ". "), o.Until.UTC().Format("15:04:05 MST")))
	} else {
		conditions.SetTrue(v1alpha1.ConditionLaunchesAccepted)
	}
	if message, failing := c.Joins.Failing(r.class); failing {
		conditions.SetFalse(v1alpha1.ConditionNodesJoining, string(unavailable.NotJoining), message)
	} else {
		conditions.SetTrue(v1alpha1.ConditionNodesJoining)
	}
	denials := c.Denials.Explain()
	if len(denials) > 0 {
		conditions.SetFalse(v1alpha1.ConditionPermissionsGranted, "CallsRefused", joinWarnings(denials))
	} else {
		conditions.SetTrue(v1alpha1.ConditionPermissionsGranted)
	}
	// Core copies Ready's message to the NodePool, so it must give the cause and not a list of conditions.
	switch warnings := slices.Concat(r.specWarnings, r.class.SubnetWarnings(), r.class.ImageWarnings, r.class.PreferenceWarnings, denials); {
	case len(messages) > 0:
		conditions.SetFalse(status.ConditionReady, firstReason, strings.Join(messages, "; "))
	case len(warnings) > 0:
		// Ready's message is the one that `kubectl get` shows.
		conditions.SetTrueWithReason(status.ConditionReady, "ReadyWithWarnings", joinWarnings(warnings))
	default:
		conditions.SetTrue(status.ConditionReady)
	}
}

func joinWarnings(warnings []string) string {
	return lo.Ellipsis(strings.Join(warnings, "; "), longestMessage)
}

func shapesNote(class *resolve.Class) string {
	notes := slices.Clone(class.PreferenceWarnings)
	if class.ReservationsErr != nil {
		notes = append(notes, "a reservation is not in use: "+oci.Explain(class.ReservationsErr))
	} else if len(class.Spec.CapacityReservationSelectorTerms) > 0 && len(class.Reservations) == 0 {
		notes = append(notes, "capacityReservationSelectorTerms find no reservation that this NodeClass can launch into")
	}
	for _, skipped := range class.Skipped {
		notes = append(notes, fmt.Sprintf("%s is not offered: %v", skipped.Shape, skipped.Why))
	}
	return strings.Join(notes, "; ")
}

func subnets(a resolve.Attachment) []v1alpha1.Resource {
	return lo.Map(a.Subnets, func(s oci.Subnet, _ int) v1alpha1.Resource {
		return v1alpha1.Resource{ID: s.ID, Name: s.Name, Zone: cluster.ZoneName(s.Domain)}
	})
}

func securityGroups(a resolve.Attachment) []v1alpha1.Resource {
	return lo.Map(a.SecurityGroups, func(g oci.SecurityGroup, _ int) v1alpha1.Resource { return v1alpha1.Resource{ID: g.ID, Name: g.Name} })
}
