package liveness

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// podNetwork is a NativePodNetwork, in which OKE reports on giving a VCN-native node its pod addresses.
type podNetwork struct{ name, state, reason string }

var podNetworkVersion = schema.GroupVersion{Group: "oci.oraclecloud.com", Version: "v1beta1"}

const (
	stateBackoff = "BACKOFF"
	stateSuccess = "SUCCESS"
)

// waitingReasons are those of a back-off in which OKE only waits, for the instance to run or for its Node to appear. How
// long those may take is up to the join timeout.
var waitingReasons = []string{"FailedToGetRunningInstance", "FailedToGetV1Node"}

// podNetworks returns the NativePodNetworks by the OCIDs of their instances.
func (c *Controller) podNetworks(ctx context.Context) (map[string]podNetwork, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(podNetworkVersion.WithKind("NativePodNetworkList"))
	if err := c.Live.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("listing NativePodNetworks: %w", err)
	}
	return lo.SliceToMap(list.Items, func(network unstructured.Unstructured) (string, podNetwork) {
		field := func(path ...string) string {
			value, _, _ := unstructured.NestedString(network.Object, path...)
			return value
		}
		return field("spec", "id"), podNetwork{network.GetName(), field("status", "state"), lo.Ellipsis(field("status", "reason"), 200)}
	}), nil
}

// podNetworkFailure remembers a back-off, which OKE erases from the status at the start of each new attempt.
type podNetworkFailure struct {
	since  time.Time
	reason string
}

func (f *podNetworkFailure) exists() bool { return !f.since.IsZero() }

func (f *podNetworkFailure) observe(network podNetwork, now time.Time) {
	switch {
	case network.state == stateSuccess, network.state == stateBackoff && slices.Contains(waitingReasons, network.reason):
		*f = podNetworkFailure{}
	case network.state == stateBackoff:
		f.since, f.reason = lo.CoalesceOrEmpty(f.since, now), network.reason
	}
}

// podNetworkOverdue reports whether a remembered failure has lasted too long.
func (c *Controller) podNetworkOverdue(j joining, network podNetwork, now time.Time) bool {
	longAgo := func(t time.Time) bool { return !t.IsZero() && now.Sub(t) >= c.Timing.PodNetworkTimeout }
	// An attempt that has got the addresses stays in progress until the Node exists. So while one runs, it counts as
	// failing only if the Node has been there for as long.
	return longAgo(j.podNetwork.since) && (network.state == stateBackoff || longAgo(j.joined))
}

var (
	// takesAddresses matches the steps that fail in a full subnet.
	takesAddresses = regexp.MustCompile(`(?i)CreatePrivateIP|CreateIPv6|AttachVNIC`)
	// OCI's wording for a full subnet is not fully known. So a failure of those steps counts as one unless OCI's error
	// has the code of another cause.
	saysFull         = regexp.MustCompile(`(?i)already been allocated|not enough capacity`)
	saysDenied       = regexp.MustCompile(`NotAuthorized`)
	saysAnotherCause = regexp.MustCompile(`NotAuthorized|NotAuthenticated|TooManyRequests|ServiceUnavailable|Internal(Server)?Error`)
)

func (c *Controller) podNetworkFailed(ctx context.Context, j joining, network podNetwork) instance.Loss {
	loss := instance.Loss{Claim: j.claim, Deadline: c.Clock.Now()}
	said := c.lastWarning(ctx, network)
	why := strings.Join(lo.Compact([]string{j.podNetwork.reason, said}), ": ")
	advice := "See `kubectl describe nativepodnetworks`."
	switch {
	case saysFull.MatchString(said), takesAddresses.MatchString(j.podNetwork.reason) && !saysAnotherCause.MatchString(said):
		if subnetID, full := c.fullPodSubnet(ctx, j); full {
			cause := fmt.Errorf("%s; the node needs %d addresses", why, addressesNeeded(j)[subnetID])
			loss.Reason = string(unavailable.PodSubnetFull)
			loss.Message = c.Unavailable.Report(unavailable.Failure{Cause: unavailable.PodSubnetFull, Err: cause, PodSubnetID: subnetID}).Message
			return loss
		}
		advice = "The subnets of podNetwork.vnics have enough free addresses, but perhaps no unbroken block of them: lower ipCount, or add a CIDR block."
	case saysDenied.MatchString(said):
		advice = "If the nodes or the VCN are outside the cluster's compartment, allow the cluster to manage instances, use private-ips and use network-security-groups there."
	}
	loss.Reason, loss.Message = string(unavailable.NotJoining), fmt.Sprintf("OKE could not set up the node's pod network (%s). %s", why, advice)
	c.Joins.Failed(j.class, j.record, loss.Message)
	return loss
}

// lastWarning returns OCI's error, which OKE puts in an event and not in the status. It returns "" if there is none.
func (c *Controller) lastWarning(ctx context.Context, network podNetwork) string {
	var events corev1.EventList
	// The events of an object that has no namespace are kept in the default one.
	if err := c.Live.List(ctx, &events, client.InNamespace(metav1.NamespaceDefault), client.MatchingFields{"involvedObject.name": network.name}); err != nil {
		log.FromContext(ctx).Error(err, "could not read the events of a NativePodNetwork", "name", network.name)
		return ""
	}
	warnings := lo.Filter(events.Items, func(e corev1.Event, _ int) bool {
		return e.Type == corev1.EventTypeWarning && e.InvolvedObject.Kind == "NativePodNetwork"
	})
	last := lo.LatestBy(warnings, func(e corev1.Event) time.Time { return e.LastTimestamp.Time })
	// The SDK's errors go on with several lines of general advice.
	firstLine, _, _ := strings.Cut(last.Message, "\n")
	return lo.Ellipsis(firstLine, 500)
}
