package nodeclass

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// mostListed keeps the status far below the size limit of an object.
const mostListed = 200

// unavailableOfferings lists what in the view bears on the class.
func unavailableOfferings(class *resolve.Class, view *unavailable.View) []v1alpha1.UnavailableOffering {
	var list []v1alpha1.UnavailableOffering
	add := func(entry v1alpha1.UnavailableOffering, o unavailable.Obstacle, applies bool) {
		if applies {
			entry.Cause, entry.Message, entry.Until = string(o.Cause), o.Message, metav1.NewTime(o.Until.Truncate(time.Second))
			list = append(list, entry)
		}
	}
	for _, resource := range []unavailable.Resource{unavailable.Tenancy, class.Resource()} {
		o, blocked := view.ResourceObstacle(resource)
		add(v1alpha1.UnavailableOffering{}, o, blocked)
	}
	for _, id := range lo.Uniq(slices.Concat(resolve.IDs(class.Nodes.Subnets), resolve.IDs(class.AllPodNetworks().Subnets), resolve.IDs(class.Reservations))) {
		o, blocked := view.ResourceObstacle(unavailable.OCID(id))
		add(v1alpha1.UnavailableOffering{ResourceID: id}, o, blocked)
	}
	o, cooling := view.AllSpotCooldown()
	add(v1alpha1.UnavailableOffering{CapacityType: karpv1.CapacityTypeSpot}, o, cooling)

	images := resolve.IDs(class.Images)
	for _, shape := range class.Shapes {
		for _, zone := range shape.Zones {
			for _, capacityType := range []string{karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeReserved} {
				key := unavailable.NewKey(shape.Name, zone.Name, capacityType)
				entry := v1alpha1.UnavailableOffering{Shape: shape.Name, Zone: zone.Name, CapacityType: capacityType}
				o, cooling := view.Cooldown(key)
				add(entry, o, cooling)
				for _, m := range view.Entries(key) {
					entry.FaultDomain, entry.MinOCPUs, entry.MinMemoryGB = m.Scope.FaultDomain, int32(m.Scope.Size.OCPUs), int32(m.Scope.Size.MemoryGB)
					entry.BurstableOnly = m.Scope.Burstable
					add(entry, m.Obstacle, (m.Scope.CompartmentID == "" || m.Scope.CompartmentID == class.CompartmentID) &&
						(m.Scope.NodeClass == unavailable.Resource{} || m.Scope.NodeClass == class.Resource()) &&
						(m.Scope.GroupID == "" || m.Scope.GroupID == class.Groups.In(zone).ID) &&
						(m.Scope.ImageID == "" || slices.Contains(images, m.Scope.ImageID)))
				}
			}
		}
	}
	if len(list) > mostListed {
		slices.SortStableFunc(list, func(a, b v1alpha1.UnavailableOffering) int { return b.Until.Compare(a.Until.Time) })
	}
	return lo.Slice(list, 0, mostListed)
}

// restoreCooldowns reads back the cooldowns after a restart. Other unavailable offerings are not worth it: each comes back
// at the cost of one refused call, while a forgotten cooldown costs a node and its pods.
func (c *Controller) restoreCooldowns(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) {
	cache := c.Unavailable
	for _, entry := range nodeClass.Status.UnavailableOfferings {
		if cause := unavailable.Cause(entry.Cause); entry.Shape != "" && cause.IsCooldown() {
			cache.RestoreCooldown(unavailable.NewKey(entry.Shape, entry.Zone, entry.CapacityType),
				unavailable.Obstacle{Reason: unavailable.Reason{Cause: cause, Message: entry.Message}, Until: entry.Until.Time})
		}
	}
	claims, err := instance.Claims(ctx, c.Kube)
	if err != nil {
		log.FromContext(ctx).Error(err, "restoring the cooldowns of preemptions under way")
	}
	for _, claim := range claims {
		if claim.Annotations[v1alpha1.AnnotationPreempted] == "true" {
			cache.Preempted(unavailable.PoolOf(claim), claim.Status.ProviderID)
		}
	}
}
