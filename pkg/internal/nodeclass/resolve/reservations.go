package resolve

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Reservation is the part of a capacity reservation that holds one machine.
type Reservation struct {
	oci.Resource
	// Slot tells it from the reservation's other parts. It is a label value.
	Slot           string
	Zone           cluster.Zone
	FaultDomain    string
	Machine        catalog.Machine
	Reserved, Used int
}

// Label is the reservation's OCID cut down to a label value.
func (r Reservation) Label() string {
	last := r.ID[strings.LastIndex(r.ID, ".")+1:]
	return last[max(len(last)-63, 0):]
}

// reservations returns the selected reservations that could be read, and an error for the others. Finding none is not
// an error: when a reservation ends, the NodeClass must stay ready so that launches can fall back.
func (r *Resolver) reservations(ctx context.Context, c *Class) ([]Reservation, error) {
	f := finder[oci.Reservation]{
		field: "capacityReservationSelectorTerms", kind: "capacity reservation", get: r.oci.Reservation, list: r.oci.Reservations,
		usable: func(r oci.Reservation) bool { return r.Usable },
	}
	byTerm, err := f.byTerm(ctx, c, c.Spec.CapacityReservationSelectorTerms)
	errs := []error{err}
	var parts []Reservation
	for _, reservation := range distinct(byTerm...) {
		if len(reservation.Slots) == 0 {
			id := reservation.ID
			if reservation, err = r.oci.Reservation(ctx, id); err != nil {
				errs = append(errs, fmt.Errorf("reading capacity reservation %s: %w", id, err))
			}
		}
		for _, slots := range reservation.Slots {
			if part, ok := c.adopt(reservation, slots); ok {
				parts = append(parts, part)
			}
		}
	}
	return parts, errors.Join(errs...)
}

// adopt offers a reserved size even if the grid lacks it. It reports false if the class cannot launch it at all.
func (c *Class) adopt(reservation oci.Reservation, slots oci.ReservedSlots) (Reservation, bool) {
	i := slices.IndexFunc(c.Shapes, func(s Shape) bool { return s.Name == slots.Shape })
	if i < 0 {
		return Reservation{}, false
	}
	shape := &c.Shapes[i]
	zone, served := lo.Find(shape.Zones, func(z cluster.Zone) bool { return z.Domain == reservation.Domain })
	machine, sold := shape.Sized(slots.OCPUs, slots.MemoryGB)
	if !served || !sold {
		return Reservation{}, false
	}
	if !slices.Contains(shape.Machines, machine) {
		shape.Machines = append(shape.Machines, machine)
	}
	sum := sha256.Sum256([]byte(reservation.ID + " " + machine.Name() + " " + slots.FaultDomain))
	return Reservation{
		Resource: reservation.Resource, Slot: hex.EncodeToString(sum[:8]), Zone: zone, FaultDomain: slots.FaultDomain,
		Machine: machine, Reserved: slots.Reserved, Used: slots.Used,
	}, true
}

// keepReservations handles reservations that could not be read. If their instance types vanished, core would replace
// their nodes, so it copies them from the status and treats them as full.
func (c *Class) keepReservations(earlier []v1alpha1.CapacityReservation) {
	read := IDs(c.Reservations)
	for _, r := range earlier {
		shape, size := catalog.SplitName(r.InstanceType)
		slots := oci.ReservedSlots{Shape: shape, OCPUs: int(size.OCPUs), MemoryGB: int(size.MemoryGB), FaultDomain: r.FaultDomain, Reserved: int(r.Reserved), Used: int(r.Reserved)}
		zone, _ := lo.Find(c.Cluster.Zones, func(z cluster.Zone) bool { return z.Name == r.Zone })
		part, ok := c.adopt(oci.Reservation{Resource: oci.Resource{ID: r.ID, Name: r.Name}, Domain: zone.Domain}, slots)
		if ok && !slices.Contains(read, r.ID) {
			c.Reservations = append(c.Reservations, part)
		}
	}
}
