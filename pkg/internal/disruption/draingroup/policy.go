package draingroup

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

// The reasons for which the Advisor reports drift. The node itself is as it should be.
const (
	MaintenanceDue cloudprovider.DriftReason = "MaintenanceDue"
	ExpiryDue      cloudprovider.DriftReason = "ExpiryDue"
)

var defaultPolicy = new(v1alpha1.OCINodeClassSpec).WithDefaults().Disruption

// Policies holds the disruption policy of each NodeClass, with its defaults.
type Policies map[string]v1alpha1.Disruption

// ReadPolicies reads the policies of all NodeClasses.
func ReadPolicies(ctx context.Context, kube client.Reader) (Policies, error) {
	var list v1alpha1.OCINodeClassList
	if err := kube.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	policies := Policies{}
	for i := range list.Items {
		spec := v1alpha1.OCINodeClassSpec{Disruption: list.Items[i].Spec.Disruption}
		policies[list.Items[i].Name] = spec.WithDefaults().Disruption
	}
	return policies, nil
}

// Of returns the policy for a claim: the default one if its NodeClass is gone.
func (p Policies) Of(claim *karpv1.NodeClaim) v1alpha1.Disruption {
	if ref := claim.Spec.NodeClassRef; ref != nil {
		if policy, ok := p[ref.Name]; ok {
			return policy
		}
	}
	return defaultPolicy
}

// CordonReason says why the claim's node is to be cordoned, or "" if it is not. It does not look at the taint, which
// lags. Where one cause says Cordon and another Replace, Cordon wins: an eviction cannot be taken back.
func (p Policies) CordonReason(claim *karpv1.NodeClaim) cloudprovider.DriftReason {
	policy := p.Of(claim)
	if policy.Maintenance == v1alpha1.PolicyCordon && notice.MaintenanceOf(claim).Pending() {
		return MaintenanceDue
	}
	if reason := DriftReason(claim); policy.Drift == v1alpha1.PolicyCordon && reason != MaintenanceDue {
		return reason
	}
	return ""
}

// Deadline is when the claim stops waiting for budgets, pods and policies, or zero if no such time is near.
func (p Policies) Deadline(claim *karpv1.NodeClaim) time.Time {
	deadline := notice.MaintenanceOf(claim).DrainAt(p.Of(claim))
	if expiry := expiryOf(claim); notice.CompareDeadlines(expiry, deadline) < 0 {
		return expiry
	}
	return deadline
}

// expiryOf is zero unless the claim is a member that has joined the queue.
func expiryOf(claim *karpv1.NodeClaim) time.Time {
	expiry, _ := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationExpiresAt])
	return expiry
}

func (p Policies) replacesForMaintenance(claim *karpv1.NodeClaim) bool {
	return p.Of(claim).Maintenance == v1alpha1.PolicyReplace && notice.MaintenanceOf(claim).Pending()
}

// DriftReason returns the reason of the claim's Drifted condition, or "" if it has not drifted.
func DriftReason(claim *karpv1.NodeClaim) cloudprovider.DriftReason {
	return cloudprovider.DriftReason(trueCondition(claim, karpv1.ConditionTypeDrifted).Reason)
}

// trueCondition returns the zero value unless the condition is true. It does not use StatusConditions, which would
// fill in missing conditions on a claim that may be shared.
func trueCondition(claim *karpv1.NodeClaim, conditionType string) status.Condition {
	found, _ := lo.Find(claim.Status.Conditions, func(c status.Condition) bool { return c.Type == conditionType && c.IsTrue() })
	return found
}

// NearExpiry returns when the claim expires, if that is at most lead, and a quarter of its lifetime, away.
func NearExpiry(claim *karpv1.NodeClaim, now time.Time, lead time.Duration) (time.Time, bool) {
	lifetime := claim.Spec.ExpireAfter.Duration
	if lifetime == nil {
		return time.Time{}, false
	}
	expiry := claim.CreationTimestamp.Add(*lifetime)
	return expiry, expiry.Sub(now) <= min(lead, *lifetime/4)
}
