package oci

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/workrequests"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// State is an instance's lifecycle state.
type State string

// The states that the provider tells apart.
const (
	Provisioning State = "PROVISIONING"
	Running      State = "RUNNING"
	Terminating  State = "TERMINATING"
	Terminated   State = "TERMINATED"
)

// Ended reports whether the instance is going or gone.
func (s State) Ended() bool { return s == Terminating || s == Terminated }

// Instance is a compute instance, without its metadata.
type Instance struct {
	ID            string
	Name          string
	CompartmentID string
	Shape         string
	Domain        string
	FaultDomain   string
	ImageID       string
	ReservationID string
	Preemptible   bool
	State         State
	Created       time.Time
	Tags          map[string]string
}

// CapacityType is how the instance was bought, in Karpenter's words.
func (i Instance) CapacityType() string {
	switch {
	case i.Preemptible:
		return karpv1.CapacityTypeSpot
	case i.ReservationID != "":
		return karpv1.CapacityTypeReserved
	default:
		return karpv1.CapacityTypeOnDemand
	}
}

func instanceFrom(in core.Instance) Instance {
	out := Instance{
		ID:            lo.FromPtr(in.Id),
		Name:          lo.FromPtr(in.DisplayName),
		CompartmentID: lo.FromPtr(in.CompartmentId),
		Shape:         lo.FromPtr(in.Shape),
		Domain:        lo.FromPtr(in.AvailabilityDomain),
		FaultDomain:   lo.FromPtr(in.FaultDomain),
		ImageID:       lo.FromPtr(in.ImageId),
		ReservationID: lo.FromPtr(in.CapacityReservationId),
		Preemptible:   in.PreemptibleInstanceConfig != nil,
		State:         State(in.LifecycleState),
		Created:       timeFrom(in.TimeCreated),
		Tags:          in.FreeformTags,
	}
	if source, ok := in.SourceDetails.(core.InstanceSourceViaImageDetails); ok && source.ImageId != nil {
		out.ImageID = *source.ImageId
	}
	return out
}

func timeFrom(t *common.SDKTime) time.Time { return lo.FromPtr(t).Time }

func whole(f *float32) int { return int(math.Floor(float64(lo.FromPtr(f)))) }

// Instances lists a compartment's instances, terminated ones included. A name narrows it to that display name.
func (c *Client) Instances(ctx context.Context, compartmentID, name string) ([]Instance, error) {
	return list(func(page *string) ([]Instance, *string, error) {
		// Oldest first: an instance launched meanwhile then cannot push another across the edge of a page.
		resp, err := call(ctx, c, "ListInstances", c.compute.ListInstances, core.ListInstancesRequest{
			CompartmentId: &compartmentID, DisplayName: lo.EmptyableToPtr(name), Limit: new(pageSize), Page: page,
			SortBy: core.ListInstancesSortByTimecreated, SortOrder: core.ListInstancesSortOrderAsc,
		})
		return convert(resp.Items, instanceFrom), resp.OpcNextPage, err
	})
}

func convert[In, Out any](in []In, f func(In) Out) []Out {
	return lo.Map(in, func(item In, _ int) Out { return f(item) })
}

// Instance reads one instance. NotFound is no proof that it is gone.
func (c *Client) Instance(ctx context.Context, id string) (Instance, error) {
	resp, err := call(ctx, c, "GetInstance", c.compute.GetInstance, core.GetInstanceRequest{InstanceId: &id})
	return instanceFrom(resp.Instance), err
}

// Terminate ends an instance and deletes its boot volume.
func (c *Client) Terminate(ctx context.Context, id string) error {
	_, err := once(ctx, c, c.others, "TerminateInstance", c.compute.TerminateInstance, core.TerminateInstanceRequest{
		InstanceId: &id, PreserveBootVolume: new(false),
	})
	return err
}

// Reboot power-cycles an instance. Calls with one token do so once. The soft variant is of no use to a repair: it
// waits up to 15 minutes for an operating system that has stopped answering.
func (c *Client) Reboot(ctx context.Context, id, token string) error {
	_, err := call(ctx, c, "InstanceAction", c.compute.InstanceAction, core.InstanceActionRequest{
		InstanceId: &id, Action: core.InstanceActionActionReset, OpcRetryToken: &token,
	})
	return err
}

// LaunchOutcome is the state of a launch's work request.
type LaunchOutcome struct {
	Finished bool
	// Failure is nil unless the launch failed.
	Failure *Error
}

// LaunchOutcome reads how an accepted launch went. Without a work request's ID, it looks for the instance's.
func (c *Client) LaunchOutcome(ctx context.Context, instance Instance, workRequestID string) (LaunchOutcome, error) {
	if workRequestID == "" {
		resp, err := call(ctx, c, "ListWorkRequests", c.workRequests.ListWorkRequests, workrequests.ListWorkRequestsRequest{
			CompartmentId: &instance.CompartmentID, ResourceId: &instance.ID,
		})
		if err != nil {
			return LaunchOutcome{}, err
		}
		launch, ok := lo.Find(resp.Items, func(w workrequests.WorkRequestSummary) bool {
			return strings.Contains(strings.ToLower(lo.FromPtr(w.OperationType)), "launch")
		})
		if !ok {
			return LaunchOutcome{}, &Error{Op: "ListWorkRequests", Class: NotFound, Message: "the instance has no launch work request"}
		}
		workRequestID = lo.FromPtr(launch.Id)
	}
	resp, err := call(ctx, c, "GetWorkRequest", c.workRequests.GetWorkRequest, workrequests.GetWorkRequestRequest{WorkRequestId: &workRequestID})
	if err != nil || resp.Status != workrequests.WorkRequestStatusFailed {
		finished := resp.Status == workrequests.WorkRequestStatusSucceeded || resp.Status == workrequests.WorkRequestStatusCanceled
		return LaunchOutcome{Finished: finished}, err
	}
	errs, err := call(ctx, c, "ListWorkRequestErrors", c.workRequests.ListWorkRequestErrors, workrequests.ListWorkRequestErrorsRequest{WorkRequestId: &workRequestID})
	if err != nil {
		return LaunchOutcome{}, err
	}
	failure := &Error{Op: "LaunchInstance", Class: Failed, Message: "the work request failed and gave no reason"}
	for _, e := range errs.Items {
		if failure.Class == Failed {
			code, message := lo.FromPtr(e.Code), lo.FromPtr(e.Message)
			failure = &Error{Op: "LaunchInstance", Class: classify(0, code, message), Code: code, Message: clip(message)}
		}
	}
	return LaunchOutcome{Finished: true, Failure: failure}, nil
}

// CanListWorkRequests makes the smallest call that shows whether LaunchOutcome can search a compartment.
func (c *Client) CanListWorkRequests(ctx context.Context, compartmentID string) error {
	_, err := call(ctx, c, "ListWorkRequests", c.workRequests.ListWorkRequests, workrequests.ListWorkRequestsRequest{CompartmentId: &compartmentID, Limit: new(1)})
	return err
}
