package instancetype

import (
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// NoImage is the cause for a type that none of the class's images runs on. It has no end.
const NoImage unavailable.Cause = "NoImage"

// Snapshot is a NodeClass's instance types at one moment. Nothing in it ever changes: core freezes a type's set of
// available offerings on first use, so a change means a new object.
type Snapshot struct {
	*Catalog
	// Types is in the order of Entries, with one offering for each location.
	Types []*cloudprovider.InstanceType
	View  *unavailable.View

	// cooldowns says whether capacity pools that are being reclaimed count as unavailable.
	cooldowns bool
	taken     *ledger
	served    served
	// everything is an obstacle to all of the class's offerings, if its Cause is set.
	everything unavailable.Obstacle
}

// newSnapshot reuses each type of the previous snapshot whose offerings have not changed.
func (b *Builder) newSnapshot(c *Catalog, view *unavailable.View, cooldowns bool, previous *Snapshot) *Snapshot {
	s := &Snapshot{Catalog: c, View: view, cooldowns: cooldowns, taken: b.taken, Types: make([]*cloudprovider.InstanceType, len(c.Entries))}
	s.served.types = make([]*cloudprovider.InstanceType, len(c.Entries))
	for _, resource := range []unavailable.Resource{unavailable.Tenancy, c.Class.Resource()} {
		if o, blocked := view.ResourceObstacle(resource); blocked {
			s.everything = o
		}
	}
	// The sizes of a shape share their locations, and most locations have nothing against them.
	clean := map[*Location]bool{}
	var available []bool
	for i, e := range c.Entries {
		available = available[:0]
		for _, location := range e.Locations {
			isClean, known := clean[location]
			if !known {
				_, blocked := s.locationObstacle(location)
				isClean = !blocked && len(view.Entries(location.Key)) == 0
				clean[location] = isClean
			}
			if isClean && e.Image != nil && len(e.tooDear) == 0 {
				available = append(available, true)
				continue
			}
			_, blocked := s.Obstacle(e, location)
			available = append(available, !blocked)
		}
		if previous != nil && previous.Catalog == c && s.unchanged(e, available, previous.Types[i]) {
			s.Types[i], s.served.types[i] = previous.Types[i], previous.served.types[i]
			continue
		}
		s.Types[i] = e.instanceType(s.offerings(e, available))
		if s.served.types[i] = s.Types[i]; !b.overlaid {
			s.served.types[i] = merged(e, s.Types[i])
		}
	}
	s.served.withSpot, s.served.withoutSpot = s.byPrice(""), s.byPrice(karpv1.CapacityTypeSpot)
	// A NodeOverlay can give a size resources that its stand-in lacks.
	if c.Class.FitsExactly() && !b.overlaid {
		s.served.coarse = lo.Times(len(c.Entries), func(i int) bool { return !s.hasStandIn(i) })
	}
	return s
}

func (s *Snapshot) unchanged(e *Entry, available []bool, t *cloudprovider.InstanceType) bool {
	for i, o := range t.Offerings {
		if o.Available != available[i] || o.ReservationCapacity != s.Free(e.Locations[i].Reservation) {
			return false
		}
	}
	return true
}

func (s *Snapshot) offerings(e *Entry, available []bool) cloudprovider.Offerings {
	backing := make([]cloudprovider.Offering, len(e.Locations))
	offerings := make(cloudprovider.Offerings, len(e.Locations))
	var price float64
	for i, location := range e.Locations {
		if i == 0 || location.CapacityType != e.Locations[i-1].CapacityType {
			price = s.Prices.Marginal(e.Machine, location.CapacityType)
		}
		backing[i] = cloudprovider.Offering{
			Requirements: location.Requirements, Price: price, Available: available[i],
			ReservationCapacity: s.Free(location.Reservation),
		}
		offerings[i] = &backing[i]
	}
	return offerings
}

func (e *Entry) instanceType(offerings cloudprovider.Offerings) *cloudprovider.InstanceType {
	return &cloudprovider.InstanceType{
		Name: e.Name, Requirements: e.Requirements, Offerings: offerings,
		Capacity: e.capacity, Overhead: e.overhead, VolumeAttachmentLimits: e.volumeLimits,
	}
}

// Obstacle says why an offering is unavailable, if it is.
func (s *Snapshot) Obstacle(e *Entry, location *Location) (unavailable.Obstacle, bool) {
	var reason unavailable.Reason
	switch {
	case e.Image == nil:
		reason = unavailable.Reason{Cause: NoImage, Message: "none of the NodeClass's images runs on this shape"}
		if u := s.Class.UnreadableImageFor(e.Machine); u != nil {
			reason.Message = u.Err.Error()
		}
	case slices.Contains(e.tooDear, location.CapacityType):
		reason = unavailable.Reason{Cause: OverMaxPrice, Message: "it costs more than the NodeClass's maxHourlyPrice of " + s.Class.Spec.MaxHourlyPrice}
	default:
		return s.ObstacleAtAnyPrice(e, location)
	}
	return unavailable.Obstacle{Reason: reason}, true
}

// ObstacleAtAnyPrice is Obstacle for a type that has an image, if there were no maxHourlyPrice.
func (s *Snapshot) ObstacleAtAnyPrice(e *Entry, location *Location) (unavailable.Obstacle, bool) {
	if o, blocked := s.locationObstacle(location); blocked {
		return o, true
	}
	return s.View.OfferingObstacle(s.Request(e, location))
}

// locationObstacle finds what stands in the way of every size in a location.
func (s *Snapshot) locationObstacle(location *Location) (unavailable.Obstacle, bool) {
	if s.everything.Cause != "" {
		return s.everything, true
	}
	for _, subnets := range location.SubnetChoices() {
		if _, ok := s.FreeSubnet(subnets); !ok && len(subnets) > 0 {
			return s.View.ResourceObstacle(unavailable.OCID(subnets[0].ID))
		}
	}
	if location.Reservation != nil {
		return s.View.ResourceObstacle(unavailable.OCID(location.Reservation.ID))
	}
	if !s.cooldowns || location.CapacityType != karpv1.CapacityTypeSpot {
		return unavailable.Obstacle{}, false
	}
	if o, cooling := s.View.Cooldown(location.Key); cooling {
		return o, true
	}
	return s.View.AllSpotCooldown()
}

// FreeSubnet returns the ID of the first subnet that is not known to be full.
func (s *Snapshot) FreeSubnet(subnets []oci.Subnet) (string, bool) {
	for i := range subnets {
		if _, full := s.View.ResourceObstacle(unavailable.OCID(subnets[i].ID)); !full {
			return subnets[i].ID, true
		}
	}
	return "", false
}
