package liveness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// joining is a claim that has an instance and is not yet a working node.
type joining struct {
	claim  *karpv1.NodeClaim
	record placement.Record
	class  *resolve.Class
	*progress
}

// followJoins gives up the instances that will not become working nodes, and credits the pools of those that have.
func (c *Controller) followJoins(ctx context.Context, claims []*karpv1.NodeClaim) error {
	var pending []joining
	for _, claim := range claims {
		j := joining{claim: claim, class: c.Classes.Get(claim.Spec.NodeClassRef.Name), progress: c.progress[claim.UID]}
		if j.proven || j.class == nil || !claim.DeletionTimestamp.IsZero() {
			continue
		}
		var recorded bool
		if j.record, recorded = placement.RecordOf(claim); recorded && !c.credit(j) {
			pending = append(pending, j)
		}
	}
	var networks map[string]podNetwork
	var err error
	if slices.ContainsFunc(pending, func(j joining) bool { return len(j.record.PodSubnetIDs()) > 0 }) {
		networks, err = c.podNetworks(ctx)
	}

	var losses []instance.Loss
	errs, now := []error{err}, c.Clock.Now()
	for _, j := range pending {
		network, read := networks[j.claim.Status.ProviderID]
		if read {
			j.podNetwork.observe(network, now)
		} else if len(j.record.PodVNICs) > 0 {
			errs = append(errs, c.requestPodVNICs(ctx, j))
		}
		switch overdue := c.overdue(j, now); {
		case read && j.podNetwork.exists() && (overdue || c.podNetworkOverdue(j, network, now)):
			losses = append(losses, c.podNetworkFailed(ctx, j, network))
		case overdue:
			why := likelyCause(j.class)
			c.Joins.Failed(j.class, j.record, why)
			losses = append(losses, instance.Loss{Claim: j.claim, Deadline: now, Reason: string(unavailable.NotJoining),
				Message: "The instance did not become a node in time. " + why})
		case isBareMetal(j.claim):
			errs = append(errs, coreadapter.ExtendRegistration(ctx, c.Kube, j.claim, now))
		}
	}
	return errors.Join(append(errs, c.Reclaimer.HandleLosses(ctx, losses)...)...)
}

// lastCall is just before core gives up a claim that has not registered, which would leave its offering available.
const lastCall = coreadapter.RegistrationTimeout - time.Minute

func (c *Controller) overdue(j joining, now time.Time) bool {
	sinceRunning, sinceCreated := c.Timing.JoinTimeout, lastCall
	if isBareMetal(j.claim) {
		sinceRunning, sinceCreated = bareMetalBootFactor*c.Timing.JoinTimeout, bareMetalLastCall
	}
	ranTooLong := !j.running.IsZero() && now.Sub(j.running) >= sinceRunning
	// After a restart, core first gets the time to register a node that joined meanwhile.
	outOfTime := now.Sub(j.claim.CreationTimestamp.Time) >= sinceCreated && now.Sub(j.seen) >= c.Timing.PollInterval
	return j.joined.IsZero() && (ranTooLong || outOfTime)
}

// credit reports whether the node works. Only that, and not OCI's accepting the launch, ends a pool's back-off.
func (c *Controller) credit(j joining) bool {
	if j.joined.IsZero() && is(j.claim, karpv1.ConditionTypeRegistered) {
		j.joined = c.Clock.Now()
		c.Joins.Joined(j.class.Name)
		c.Unavailable.Unblock(j.class.Resource(), j.record.Time)
	}
	if j.proven = is(j.claim, karpv1.ConditionTypeInitialized); j.proven {
		request := j.record.Request()
		request.NodeClass = j.class.Resource()
		c.Unavailable.Succeeded(request, j.record.Time)
		for _, id := range lo.Compact(append(j.record.PodSubnetIDs(), j.record.SubnetID, j.record.ReservationID)) {
			c.Unavailable.Unblock(unavailable.OCID(id), j.record.Time)
		}
	}
	return j.proven
}

func likelyCause(class *resolve.Class) string {
	text := fmt.Sprintf("Check that the subnet's rules let nodes reach %s on TCP %s", class.Cluster.Endpoint.Host, class.Cluster.Endpoint.Port)
	if class.Cluster.OKE {
		text += fmt.Sprintf(" and 12250, and above all that the instances of compartment %s are in a dynamic group with the CLUSTER_JOIN permission", class.CompartmentID)
	}
	switch {
	case class.Spec.Image.Family == v1alpha1.ImageFamilyCustom:
		return text + ". Check also that userData starts a kubelet whose provider ID is the instance's bare OCID."
	case class.Node.RulesOutSizes() || class.Node.Storage.EphemeralNVMe:
		return text + ". Check also /var/log/cloud-init-output.log on the instance: it does not join without its disks and huge pages."
	case class.Spec.UserData != "":
		return text + ". Check also that userData ends: it runs before the node joins."
	default:
		return text + "."
	}
}
