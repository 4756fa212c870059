// Package advisory decides what an advance warning does to a node: drift, maintenance or a near expiry may have it
// replaced, cordoned or left alone, as its NodeClass's spec.disruption says.
package advisory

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
	return lo.ValueOr(p, lo.FromPtr(claim.Spec.NodeClassRef).Name, defaultPolicy)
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

// ReplacesForMaintenance reports whether the claim has maintenance coming, and is to be replaced ahead of it.
func (p Policies) ReplacesForMaintenance(claim *karpv1.NodeClaim) bool {
	return p.Of(claim).Maintenance == v1alpha1.PolicyReplace && notice.MaintenanceOf(claim).Pending()
}

// DriftReason returns the reason of the claim's Drifted condition, or "" if it has not drifted.
func DriftReason(claim *karpv1.NodeClaim) cloudprovider.DriftReason {
	if drifted := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDrifted); drifted.IsTrue() {
		return cloudprovider.DriftReason(drifted.Reason)
	}
	return ""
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
