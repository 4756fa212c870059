package oci

import (
	"context"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// MaintenanceEvent is planned work on an instance's host.
type MaintenanceEvent struct {
	ID         string
	InstanceID string
	// Pending is true until the event has succeeded, failed or been cancelled.
	Pending bool
	// Disruptive is false for an event that leaves the instance running.
	Disruptive bool
	// WindowStart and HardDue are zero if OCI gives none.
	WindowStart, HardDue time.Time
	CanReschedule        bool
}

// MaintenanceEvents lists a compartment's maintenance events, finished ones included.
func (c *Client) MaintenanceEvents(ctx context.Context, compartmentID string) ([]MaintenanceEvent, error) {
	return list(func(page *string) ([]MaintenanceEvent, *string, error) {
		resp, err := call(ctx, c, c.compute.ListInstanceMaintenanceEvents, core.ListInstanceMaintenanceEventsRequest{CompartmentId: &compartmentID, Page: page})
		return convert(resp.Items, maintenanceFrom), resp.OpcNextPage, c.Denials.observe(activity{"listing maintenance events", compartmentID}, err)
	})
}

func maintenanceFrom(in core.InstanceMaintenanceEventSummary) MaintenanceEvent {
	over := in.LifecycleState == core.InstanceMaintenanceEventLifecycleStateSucceeded ||
		in.LifecycleState == core.InstanceMaintenanceEventLifecycleStateFailed ||
		in.LifecycleState == core.InstanceMaintenanceEventLifecycleStateCanceled
	return MaintenanceEvent{
		ID:            lo.FromPtr(in.Id),
		InstanceID:    lo.FromPtr(in.InstanceId),
		Pending:       !over,
		Disruptive:    in.InstanceAction != core.InstanceMaintenanceEventInstanceActionNone,
		WindowStart:   timeFrom(in.TimeWindowStart),
		HardDue:       timeFrom(in.TimeHardDueDate),
		CanReschedule: lo.FromPtr(in.CanReschedule),
	}
}

// RescheduleMaintenance moves the start of an event's window.
func (c *Client) RescheduleMaintenance(ctx context.Context, id string, start time.Time) error {
	_, err := call(ctx, c, c.compute.UpdateInstanceMaintenanceEvent, core.UpdateInstanceMaintenanceEventRequest{
		InstanceMaintenanceEventId:            &id,
		UpdateInstanceMaintenanceEventDetails: core.UpdateInstanceMaintenanceEventDetails{TimeWindowStart: &common.SDKTime{Time: start.UTC()}},
	})
	return c.Denials.observe(activity{doing: "postponing maintenance"}, err)
}
