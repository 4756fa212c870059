package offering

import (
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
)

// NoImage is the cause for a type that none of the class's images runs on. It has no end.
const NoImage unavailable.Cause = "NoImage"

// Snapshot is a NodeClass's instance types at one moment. Nothing in it ever changes: core freezes a type's set of
// available offerings on first use, so a change means a new object.
type Snapshot struct {
	*Catalog
	// Types is in the order of Entries, with one offering for each slot.
	Types []*cloudprovider.InstanceType
	View  *unavailable.View

	// holds says whether pools that are being reclaimed count as unavailable.
	holds  bool
	taken  *ledger
	served served
	// everything is an obstacle to all of the class's offerings, if its Cause is set.
	everything unavailable.Obstacle
}

// newSnapshot reuses each type of the previous snapshot whose offerings have not changed.
func (b *Builder) newSnapshot(c *Catalog, view *unavailable.View, holds bool, previous *Snapshot) *Snapshot {
	s := &Snapshot{Catalog: c, View: view, holds: holds, taken: b.taken, Types: make([]*cloudprovider.InstanceType, len(c.Entries))}
	s.served.types = make([]*cloudprovider.InstanceType, len(c.Entries))
	for _, resource := range []unavailable.Resource{unavailable.Tenancy, c.Class.Resource()} {
		if o, blocked := view.Blocked(resource); blocked {
			s.everything = o
		}
	}
	// The sizes of a shape share their slots, and most slots have nothing against them.
	clean := map[*Slot]bool{}
	var available []bool
	for i, e := range c.Entries {
		available = available[:0]
		for _, slot := range e.Slots {
			isClean, known := clean[slot]
			if !known {
				_, blocked := s.slotObstacle(slot)
				isClean = !blocked && len(view.Marks(slot.Key)) == 0
				clean[slot] = isClean
			}
			if isClean && e.Image != nil {
				available = append(available, true)
				continue
			}
			_, blocked := s.Obstacle(e, slot)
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
	return s
}

func (s *Snapshot) unchanged(e *Entry, available []bool, t *cloudprovider.InstanceType) bool {
	for i, o := range t.Offerings {
		if o.Available != available[i] || o.ReservationCapacity != s.Free(e.Slots[i].Reservation) {
			return false
		}
	}
	return true
}

func (s *Snapshot) offerings(e *Entry, available []bool) cloudprovider.Offerings {
	backing := make([]cloudprovider.Offering, len(e.Slots))
	offerings := make(cloudprovider.Offerings, len(e.Slots))
	var price float64
	for i, slot := range e.Slots {
		if i == 0 || slot.CapacityType != e.Slots[i-1].CapacityType {
			price = s.Prices.Marginal(e.Machine, slot.CapacityType)
		}
		backing[i] = cloudprovider.Offering{
			Requirements: slot.Requirements, Price: price, Available: available[i],
			ReservationCapacity: s.Free(slot.Reservation),
		}
		offerings[i] = &backing[i]
	}
	return offerings
}

func (e *Entry) instanceType(offerings cloudprovider.Offerings) *cloudprovider.InstanceType {
	return &cloudprovider.InstanceType{
		Name: e.Name, Requirements: e.requirements, Offerings: offerings,
		Capacity: e.capacity, Overhead: e.overhead, VolumeAttachmentLimits: e.volumeLimits,
	}
}

// Obstacle says why an offering is unavailable, if it is.
func (s *Snapshot) Obstacle(e *Entry, slot *Slot) (unavailable.Obstacle, bool) {
	if e.Image == nil {
		if u := s.Class.UnreadableImageFor(e.Machine); u != nil {
			return unavailable.Obstacle{Reason: unavailable.Reason{Cause: NoImage, Message: u.Err.Error()}}, true
		}
		return unavailable.Obstacle{Reason: unavailable.Reason{Cause: NoImage, Message: "none of the NodeClass's images runs on this shape"}}, true
	}
	if o, blocked := s.slotObstacle(slot); blocked {
		return o, true
	}
	return s.View.Marked(s.Request(e, slot))
}

// slotObstacle finds what stands in the way of every size in a slot.
func (s *Snapshot) slotObstacle(slot *Slot) (unavailable.Obstacle, bool) {
	if s.everything.Cause != "" {
		return s.everything, true
	}
	for _, subnets := range [][]oci.Subnet{slot.Subnets, slot.PodSubnets} {
		if _, ok := s.FreeSubnet(subnets); !ok && len(subnets) > 0 {
			return s.View.Blocked(unavailable.OCID(subnets[0].ID))
		}
	}
	if slot.Reservation != nil {
		return s.View.Blocked(unavailable.OCID(slot.Reservation.ID))
	}
	if !s.holds || slot.CapacityType != karpv1.CapacityTypeSpot {
		return unavailable.Obstacle{}, false
	}
	if o, held := s.View.Held(slot.Key); held {
		return o, true
	}
	return s.View.AllSpotHeld()
}

// FreeSubnet returns the ID of the first subnet that is not known to be full.
func (s *Snapshot) FreeSubnet(subnets []oci.Subnet) (string, bool) {
	for i := range subnets {
		if _, full := s.View.Blocked(unavailable.OCID(subnets[i].ID)); !full {
			return subnets[i].ID, true
		}
	}
	return "", false
}
