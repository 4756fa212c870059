// Package deadline works out when maintenance or expiry will end a node, and when its evacuation must start so that
// it is over in time, with as few members of a DrainGroup down at once as will do. A preemption needs no such plan:
// its evacuation starts at the notice.
package deadline

import (
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

// Deadline is the first event that will end a node. Its times are zero if none is near.
type Deadline struct {
	Reason cloudprovider.DriftReason
	// DrainAt is when the node stops waiting for budgets, pods and policies, and End when it must be empty.
	DrainAt, End time.Time
}

// Of returns a claim's Deadline under its NodeClass's policy.
func Of(claim *karpv1.NodeClaim, policy v1alpha1.Disruption) Deadline {
	maintenance := notice.MaintenanceOf(claim)
	drainAt := maintenance.DrainAt(policy)
	if expiry := expiryOf(claim); notice.CompareDeadlines(expiry, drainAt) < 0 {
		return Deadline{Reason: advisory.ExpiryDue, DrainAt: expiry, End: expiry}
	}
	return Deadline{Reason: advisory.MaintenanceDue, DrainAt: drainAt, End: maintenance.Window}
}

// expiryOf is zero unless the claim is a member that has joined the queue.
func expiryOf(claim *karpv1.NodeClaim) time.Time {
	expiry, _ := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationExpiresAt])
	return expiry
}

// NoLongerDue reports whether the claim is being evacuated for maintenance that has been cancelled or put off, or that
// its policy now ignores.
func NoLongerDue(claim *karpv1.NodeClaim, policy v1alpha1.Disruption) bool {
	record, _ := drain.Of(claim)
	m := notice.MaintenanceOf(claim)
	return record.Reason == string(advisory.MaintenanceDue) && (m.DrainAt(policy).IsZero() || m.Window.After(record.Deadline))
}
