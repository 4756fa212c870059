package standbynodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// stopPatience outlasts the 15 minutes for which OCI waits for an operating system to shut down.
const stopPatience = 20 * time.Minute

// follow takes each standby node, and each claim that is to become one, a step further.
func (r *round) follow(ctx context.Context) error {
	var errs []error
	for _, claim := range r.preparing() {
		errs = append(errs, r.followPreparing(ctx, claim))
	}
	for _, node := range r.nodeClass.Status.StandbyNodes {
		if err := r.followNode(ctx, node); err != nil {
			errs = append(errs, fmt.Errorf("standby node %s: %w", node.InstanceID, err))
		}
	}
	return errors.Join(errs...)
}

func (r *round) followNode(ctx context.Context, node v1alpha1.StandbyNode) error {
	claim, _ := lo.Find(r.claims, func(claim *karpv1.NodeClaim) bool { return claim.Status.ProviderID == node.InstanceID })
	switch node.State {
	case v1alpha1.StandbyStarting:
		return r.followStarting(ctx, node, claim)
	case v1alpha1.StandbyTerminating:
		return r.followTerminating(ctx, node, claim)
	}
	why := r.whyUnwanted(node.NodePool)
	if why == "" && r.class != nil {
		why = standby.WhyStale(node, r.class, r.Clock.Now())
	}
	switch {
	case why != "":
		return r.discard(ctx, node, why)
	case node.State == v1alpha1.StandbyStopping:
		return r.followStopping(ctx, node, claim)
	default:
		return r.followStopped(ctx, node)
	}
}

func (r *round) discard(ctx context.Context, node v1alpha1.StandbyNode, why string) error {
	return r.Discard(ctx, r.nodeClass.Name, node, why)
}

// followStopping deletes the claim that launched the instance. Core then drains the node and calls Delete, which stops it.
func (r *round) followStopping(ctx context.Context, node v1alpha1.StandbyNode, claim *karpv1.NodeClaim) error {
	joined, err := r.nodeOf(ctx, node.InstanceID)
	switch {
	case err != nil:
		return err
	case claim == nil && joined == nil:
		if stopped, err := r.checkStopped(ctx, node); !stopped {
			return err
		}
		return r.MarkStopped(ctx, r.nodeClass.Name, node)
	case r.Clock.Since(node.Since.Time) > stopPatience:
		return r.discard(ctx, node, fmt.Sprintf("it has not stopped after %s", stopPatience))
	case claim == nil || !claim.DeletionTimestamp.IsZero():
		return nil
	}
	if err := r.givePodNetworkTo(ctx, node, r.nodeClass); err != nil {
		return err
	}
	return r.deleteClaim(ctx, claim)
}

// followStopped notices that someone has started or terminated the instance. It calls OCI only if the last listing suggests that.
func (r *round) followStopped(ctx context.Context, node v1alpha1.StandbyNode) error {
	switch joined, err := r.nodeOf(ctx, node.InstanceID); {
	case err != nil:
		return err
	case joined != nil:
		return r.discard(ctx, node, "someone has started it")
	}
	listing := r.Inventory.Last()
	if !listing.Covers(standby.LaunchOf(node).CompartmentID) || listing.Instances[node.InstanceID].State == oci.Stopped {
		return nil
	}
	_, err := r.checkStopped(ctx, node)
	return err
}

// checkStopped asks OCI, and discards a standby node that is not stopped.
func (r *round) checkStopped(ctx context.Context, node v1alpha1.StandbyNode) (bool, error) {
	switch found, err := r.Inventory.Read(ctx, node.InstanceID); {
	case errors.Is(err, instance.ErrGone):
		return false, r.discard(ctx, node, "its instance is gone")
	case err != nil:
		return false, err
	case found.State != oci.Stopped:
		return false, r.discard(ctx, node, fmt.Sprintf("its instance is %s", found.State))
	default:
		return true, nil
	}
}

// followStarting keeps the record until the node has joined again. The claim is the one that has the instance, if any.
func (r *round) followStarting(ctx context.Context, node v1alpha1.StandbyNode, claim *karpv1.NodeClaim) error {
	switch {
	case claim == nil && lo.SomeBy(r.claims, func(c *karpv1.NodeClaim) bool { return c.UID == node.NodeClaimUID && c.Status.ProviderID == "" }):
		return nil
	case claim == nil:
		return r.discard(ctx, node, "its NodeClaim is gone, or has another instance")
	case claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeRegistered):
		return r.leaveToItsNode(ctx, node)
	case !claim.DeletionTimestamp.IsZero():
		return nil
	default:
		return r.checkStart(ctx, claim)
	}
}

// checkStart gives up a claim whose start OCI accepted and did not carry out. A start has no work request to say why.
// Once the instance runs, package liveness waits for its node as for any other.
func (r *round) checkStart(ctx context.Context, claim *karpv1.NodeClaim) error {
	record, _ := placement.RecordOf(claim)
	listing, waited := r.Inventory.Last(), r.Clock.Since(record.Time)
	// The call may have been made some time after the record, and its effect may not show at once.
	if waited < 2*r.Timing.BusyPollInterval || listing.Instances[claim.Status.ProviderID].State == oci.Running {
		return nil
	}
	found, err := r.Inventory.Read(ctx, claim.Status.ProviderID)
	if err != nil {
		return err
	}
	failure := &oci.Error{Op: "InstanceAction", Class: oci.OutOfCapacity, Message: "the instance went back to STOPPED, most likely for lack of a host"}
	measured := lo.FromPtr(r.nodeClass.Status.Storm)
	switch patience := max(time.Duration(cmp.Or(measured.StartSeconds, measured.BootSeconds))*time.Second, r.Timing.PreemptionNotice/2); {
	case found.State == oci.Starting && waited > patience:
		failure.Class, failure.Message = oci.Uncertain, fmt.Sprintf("the instance is still STARTING after %s", patience)
	case found.State != oci.Stopped:
		return nil
	}
	if r.class != nil {
		launch.ReportFailure(r.Unavailable, r.class, record, failure)
	}
	metrics.StandbyStarts.WithLabelValues("failed").Inc()
	return r.Reclaimer.HandleLosses(ctx, []instance.Loss{{
		Claim: claim, Deadline: r.Clock.Now(), Reason: "StandbyNotStarted", Message: fmt.Sprintf("OCI accepted the start of %s, but %s.", record, failure.Message),
	}})[0]
}

// followTerminating terminates only an instance that has neither a claim nor a Node. Any other gets a drain first.
func (r *round) followTerminating(ctx context.Context, node v1alpha1.StandbyNode, claim *karpv1.NodeClaim) error {
	if claim != nil && standby.PreparedFor(claim) != "" {
		return r.deleteClaim(ctx, claim)
	}
	switch joined, err := r.nodeOf(ctx, node.InstanceID); {
	case err != nil:
		return err
	case joined != nil || claim != nil:
		return r.leaveToItsNode(ctx, node)
	}
	if err := r.Inventory.Terminate(ctx, node.InstanceID); !errors.Is(err, instance.ErrGone) {
		instance.ReportIfDenied(r.Recorder, r.nodeClass, node.InstanceID, err)
		return err
	}
	if err := r.deletePodNetwork(ctx, node); err != nil {
		return err
	}
	if node.Reason == standby.ReasonYielded {
		r.yielded = r.Clock.Now()
		r.Unavailable.LiftLimits()
	}
	return r.Forget(ctx, r.nodeClass.Name, node)
}

// leaveToItsNode ends the record of an instance that has joined. Unless it has a claim, garbage collection then drains and terminates it.
func (r *round) leaveToItsNode(ctx context.Context, node v1alpha1.StandbyNode) error {
	joined, err := r.nodeOf(ctx, node.InstanceID)
	if joined == nil {
		return err
	}
	if err := r.givePodNetworkTo(ctx, node, joined); err != nil {
		return err
	}
	return r.Forget(ctx, r.nodeClass.Name, node)
}
