package poller

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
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
	var stuck map[string]string
	var err error
	if slices.ContainsFunc(pending, func(j joining) bool { return j.record.PodSubnetID != "" }) {
		stuck, err = c.stuckPodNetworks(ctx)
	}

	var losses []instance.Loss
	now := c.Clock.Now()
	for _, j := range pending {
		why, failing := stuck[j.claim.Status.ProviderID]
		if failing == j.podNetworkFailing.IsZero() && err == nil {
			j.podNetworkFailing = lo.Ternary(failing, now, time.Time{})
		}
		switch {
		case failing && now.Sub(j.podNetworkFailing) >= c.Timing.PodNetworkTimeout:
			losses = append(losses, c.podNetworkFailed(j, why))
		case c.overdue(j, now):
			why := likelyCause(j.class)
			c.Joins.Failed(j.class, j.record, why)
			losses = append(losses, instance.Loss{Claim: j.claim, Deadline: now, Reason: string(unavailable.NotJoining),
				Message: "The instance did not become a node in time. " + why})
		}
	}
	return errors.Join(err, c.Reclaimer.HandleLosses(ctx, losses))
}

// lastCall is just before core gives up a claim that has not registered, which would leave no mark.
const lastCall = 14 * time.Minute

func (c *Controller) overdue(j joining, now time.Time) bool {
	ranTooLong := !j.running.IsZero() && now.Sub(j.running) >= c.Timing.JoinTimeout
	// After a restart, core first gets the time to register a node that joined meanwhile.
	outOfTime := now.Sub(j.claim.CreationTimestamp.Time) >= lastCall && now.Sub(j.seen) >= c.Timing.PollInterval
	return !j.joined && (ranTooLong || outOfTime)
}

// credit reports whether the node works. Only that, and not OCI's accepting the launch, ends a pool's back-off.
func (c *Controller) credit(j joining) bool {
	if !j.joined && is(j.claim, karpv1.ConditionTypeRegistered) {
		j.joined = true
		c.Joins.Joined(j.class.Name)
		c.Unavailable.Unblock(j.class.Resource(), j.record.Time)
	}
	if j.proven = is(j.claim, karpv1.ConditionTypeInitialized); j.proven {
		request := j.record.Request()
		request.NodeClass = j.class.Resource()
		c.Unavailable.Succeeded(request, j.record.Time)
		for _, id := range lo.Compact([]string{j.record.SubnetID, j.record.PodSubnetID, j.record.ReservationID}) {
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
	case class.Spec.UserData != "":
		return text + ". Check also that userData ends: it runs before the node joins."
	default:
		return text + "."
	}
}

var outOfAddresses = regexp.MustCompile(`(?i)PrivateIP|Vnic|IP address`)

func (c *Controller) podNetworkFailed(j joining, why string) instance.Loss {
	loss := instance.Loss{Claim: j.claim, Deadline: c.Clock.Now()}
	if outOfAddresses.MatchString(why) {
		loss.Reason = string(unavailable.PodSubnetFull)
		loss.Message = c.Unavailable.Report(unavailable.Failure{Cause: unavailable.PodSubnetFull, Err: errors.New(why), PodSubnetID: j.record.PodSubnetID}).Message
		return loss
	}
	loss.Reason, loss.Message = string(unavailable.NotJoining), fmt.Sprintf("OKE could not set up the node's pod network (%s). See `kubectl get nativepodnetworks`.", why)
	c.Joins.Failed(j.class, j.record, loss.Message)
	return loss
}

// stuckPodNetworks returns, by instance, why OKE is failing to set up VCN-native pod networking.
func (c *Controller) stuckPodNetworks(ctx context.Context) (map[string]string, error) {
	var networks unstructured.UnstructuredList
	networks.SetGroupVersionKind(schema.GroupVersionKind{Group: "oci.oraclecloud.com", Version: "v1beta1", Kind: "NativePodNetworkList"})
	if err := c.Live.List(ctx, &networks); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing NativePodNetworks: %w", err)
	}
	stuck := map[string]string{}
	for _, network := range networks.Items {
		field := func(path ...string) string {
			value, _, _ := unstructured.NestedString(network.Object, path...)
			return value
		}
		if field("status", "state") == "BACKOFF" {
			stuck[field("spec", "id")] = lo.Ellipsis(field("status", "reason"), 200)
		}
	}
	return stuck, nil
}
