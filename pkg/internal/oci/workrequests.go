package oci

import (
	"context"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/workrequests"
	"github.com/samber/lo"
)

// LaunchOutcome is the state of a launch's work request.
type LaunchOutcome struct {
	Finished bool
	// Failure is nil unless the launch failed.
	Failure *Error
}

// LaunchOutcome reads how an accepted launch went. Without a work request's ID, it looks for the instance's.
func (c *Client) LaunchOutcome(ctx context.Context, instance Instance, workRequestID string) (LaunchOutcome, error) {
	if workRequestID == "" {
		resp, err := call(ctx, c, c.workRequests.ListWorkRequests, workrequests.ListWorkRequestsRequest{
			CompartmentId: &instance.CompartmentID, ResourceId: &instance.ID,
		})
		if c.Denials.observe(activity{"listing work requests", instance.CompartmentID}, err) != nil {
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
	resp, err := call(ctx, c, c.workRequests.GetWorkRequest, workrequests.GetWorkRequestRequest{WorkRequestId: &workRequestID})
	if err != nil || resp.Status != workrequests.WorkRequestStatusFailed {
		finished := resp.Status == workrequests.WorkRequestStatusSucceeded || resp.Status == workrequests.WorkRequestStatusCanceled
		return LaunchOutcome{Finished: finished}, err
	}
	errs, err := call(ctx, c, c.workRequests.ListWorkRequestErrors, workrequests.ListWorkRequestErrorsRequest{WorkRequestId: &workRequestID})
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
	_, err := call(ctx, c, c.workRequests.ListWorkRequests, workrequests.ListWorkRequestsRequest{CompartmentId: &compartmentID, Limit: new(1)})
	return err
}
