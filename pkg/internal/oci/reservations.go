package oci

import (
	"context"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// Reservation is a compute capacity reservation.
type Reservation struct {
	Resource
	Domain string
	Usable bool
	// Slots is empty in a list: only reading one reservation gives it.
	Slots []ReservedSlots
}

// ReservedSlots is a number of reserved instances of one shape and size.
type ReservedSlots struct {
	Shape string
	// OCPUs and MemoryGB are 0 for a shape of fixed size.
	OCPUs, MemoryGB int
	FaultDomain     string
	Reserved, Used  int
}

func reservationUsable(state core.ComputeCapacityReservationLifecycleStateEnum) bool {
	return state != core.ComputeCapacityReservationLifecycleStateDeleting && state != core.ComputeCapacityReservationLifecycleStateDeleted
}

// Reservations lists a compartment's reservations.
func (c *Client) Reservations(ctx context.Context, compartmentID string) ([]Reservation, error) {
	return list(func(page *string) ([]Reservation, *string, error) {
		resp, err := call(ctx, c, c.compute.ListComputeCapacityReservations, core.ListComputeCapacityReservationsRequest{CompartmentId: &compartmentID, Page: page})
		return convert(resp.Items, func(in core.ComputeCapacityReservationSummary) Reservation {
			return Reservation{
				Resource: resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags),
				Domain:   lo.FromPtr(in.AvailabilityDomain),
				Usable:   reservationUsable(in.LifecycleState),
			}
		}), resp.OpcNextPage, err
	})
}

// Reservation reads one reservation with its counts.
func (c *Client) Reservation(ctx context.Context, id string) (Reservation, error) {
	in, err := call(ctx, c, c.compute.GetComputeCapacityReservation, core.GetComputeCapacityReservationRequest{CapacityReservationId: &id})
	return Reservation{
		Resource: resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags),
		Domain:   lo.FromPtr(in.AvailabilityDomain),
		Usable:   reservationUsable(in.LifecycleState),
		Slots: convert(in.InstanceReservationConfigs, func(config core.InstanceReservationConfig) ReservedSlots {
			size := lo.FromPtr(config.InstanceShapeConfig)
			return ReservedSlots{
				Shape: lo.FromPtr(config.InstanceShape), OCPUs: whole(size.Ocpus), MemoryGB: whole(size.MemoryInGBs),
				FaultDomain: lo.FromPtr(config.FaultDomain),
				Reserved:    int(lo.FromPtr(config.ReservedCount)), Used: int(lo.FromPtr(config.UsedCount)),
			}
		}),
	}, err
}
