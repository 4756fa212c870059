package ocisim

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/samber/lo"
)

// Reservation describes a capacity reservation. Fields left empty get defaults.
type Reservation struct {
	ID, Name, CompartmentID string
	AD                      int
	// Default makes launches that say nothing about reservations use this one.
	Default      bool
	Configs      []ReservationConfig
	FreeformTags map[string]string
	DefinedTags  DefinedTags
}

// ReservationConfig reserves Count instances of one shape and size. A fixed shape needs no size.
type ReservationConfig struct {
	Shape           string
	OCPUs, MemoryGB float64
	// FaultDomain is 0 for any.
	FaultDomain int
	Count       int
	// Used is how many of Count others hold.
	Used int
}

// AddReservation adds a reservation, or replaces the one with that ID, and returns its OCID.
func (s *Sim) AddReservation(r Reservation) string {
	defer s.lock()()
	r.ID, r.CompartmentID, r.AD = cmp.Or(r.ID, s.newID("capacityreservation")), cmp.Or(r.CompartmentID, CompartmentID), cmp.Or(r.AD, 1)
	r.Configs = slices.Clone(r.Configs)
	s.reservations = append(slices.DeleteFunc(s.reservations, func(o Reservation) bool { return o.ID == r.ID }), r)
	return r.ID
}

// RemoveReservation deletes a reservation. Its instances go on as on-demand.
func (s *Sim) RemoveReservation(id string) {
	defer s.lock()()
	s.reservations = slices.DeleteFunc(s.reservations, func(r Reservation) bool { return r.ID == id })
	for _, in := range s.instances {
		if in.ReservationID == id && in.Alive() {
			in.ReservationID, in.CapacityType = "", OnDemand
		}
	}
}

func (s *Sim) reservedUsed(r Reservation, slot int) int {
	used := r.Configs[slot].Used
	for _, in := range s.instances {
		if in.ReservationID == r.ID && in.reservedSlot == slot && in.State != Terminated {
			used++
		}
	}
	return used
}

// reserve puts the instance into the reservation that it names or, unasked, into the default one.
func (s *Sim) reserve(in *instance) verdict {
	id := in.Request.reservation()
	if id == "" {
		if in.Request.CapacityReservationID == nil && in.CapacityType == OnDemand && in.Request.baseline() == fullBaseline {
			if r, found := lo.Find(s.reservations, func(r Reservation) bool { return r.Default && r.AD == in.AD }); found {
				s.takeSlot(r, in)
			}
		}
		return verdict{}
	}
	r, found := lo.Find(s.reservations, func(r Reservation) bool { return r.ID == id })
	switch status := s.behave().ReservationFullStatus; {
	case !found:
		return verdict{Invalid, notFound()}
	case r.AD != in.AD || !slices.ContainsFunc(r.Configs, in.matchesConfig):
		return verdict{Invalid, invalid("The instance matches no configuration of capacity reservation %s", id)}
	case s.takeSlot(r, in):
		return verdict{}
	case status == http.StatusInternalServerError:
		return verdict{ReservationFull, s.outOfCapacity(in)}
	default:
		return verdict{ReservationFull, refuse(status, codeFor(status), "Not enough capacity is left in capacity reservation %s", id)}
	}
}

func (in *instance) matchesConfig(c ReservationConfig) bool {
	return c.Shape == in.Shape && admits(c.OCPUs, in.OCPUs) && admits(c.MemoryGB, in.MemoryGB) && admits(c.FaultDomain, in.FaultDomain)
}

func (s *Sim) takeSlot(r Reservation, in *instance) bool {
	for slot, c := range r.Configs {
		if in.matchesConfig(c) && s.reservedUsed(r, slot) < c.Count {
			in.ReservationID, in.reservedSlot, in.CapacityType = r.ID, slot, Reserved
			return true
		}
	}
	return false
}

func (s *Sim) wireReservation(r Reservation) (summary object, configs []object) {
	reserved, used := 0, 0
	for slot, c := range r.Configs {
		taken := s.reservedUsed(r, slot)
		reserved, used = reserved+c.Count, used+taken
		config := object{"instanceShape": c.Shape, "reservedCount": c.Count, "usedCount": taken}
		if c.OCPUs != 0 {
			config["instanceShapeConfig"] = object{"ocpus": c.OCPUs, "memoryInGBs": c.MemoryGB}
		}
		if c.FaultDomain != 0 {
			config["faultDomain"] = FaultDomainName(c.FaultDomain)
		}
		configs = append(configs, config)
	}
	return object{
		"id": r.ID, "displayName": r.Name, "compartmentId": r.CompartmentID, "availabilityDomain": ADName(r.AD), "lifecycleState": "ACTIVE",
		"timeCreated": "2025-01-01T00:00:00.000Z", "isDefaultReservation": r.Default, "reservedInstanceCount": reserved, "usedInstanceCount": used,
		"freeformTags": orEmpty(r.FreeformTags), "definedTags": orEmpty(r.DefinedTags),
	}, configs
}

// listComputeCapacityReservations gives summaries, which lack the configs.
func (s *Sim) listComputeCapacityReservations(c *call) reply {
	var items []object
	for _, r := range s.reservations {
		if c.wants("compartmentId", r.CompartmentID) && c.wants("availabilityDomain", ADName(r.AD)) && c.wants("displayName", r.Name) && c.wants("lifecycleState", "ACTIVE") {
			summary, _ := s.wireReservation(r)
			items = append(items, summary)
		}
	}
	return list(s, c, items)
}

func (s *Sim) getComputeCapacityReservation(c *call) reply {
	r, found := lo.Find(s.reservations, func(r Reservation) bool { return r.ID == c.id })
	if !found {
		return notFound()
	}
	o, configs := s.wireReservation(r)
	o["instanceReservationConfigs"] = configs
	return ok(o)
}
