package advisory

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Advisor reports a node as drifted when it should be replaced ahead of an event that cannot be queued.
type Advisor struct {
	kube       client.Reader
	clock      clock.PassiveClock
	expiryLead time.Duration
}

// NewAdvisor returns an Advisor. It never calls the cloud.
func NewAdvisor(kube client.Client, clk clock.PassiveClock, timing settings.Timing) *Advisor {
	return &Advisor{kube: kube, clock: clk, expiryLead: timing.ExpiryLead}
}

// IsDrifted returns MaintenanceDue under the Replace policy, ExpiryDue for a DrainGroup's member, or "".
func (a *Advisor) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	if notice.MaintenanceOf(claim).Pending() {
		policies, err := ReadPolicies(ctx, a.kube)
		if err != nil {
			return "", err
		}
		if policies.ReplacesForMaintenance(claim) {
			return MaintenanceDue, nil
		}
	}
	if _, near := NearExpiry(claim, a.clock.Now(), a.expiryLead); !near || claim.Status.NodeName == "" {
		return "", nil
	}
	groups, err := draingroup.ReadGroups(ctx, a.kube)
	if err != nil || len(groups) == 0 {
		return "", err
	}
	// Membership follows the Node's labels, which people may have added to.
	var node corev1.Node
	if err := a.kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node); err != nil {
		return "", client.IgnoreNotFound(fmt.Errorf("reading node %s: %w", claim.Status.NodeName, err))
	}
	if groups.Contain(node.Labels) {
		return ExpiryDue, nil
	}
	return "", nil
}
