package coreadapter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	// RegistrationTimeout is how long after the last transition of a claim's Registered condition core deletes a claim
	// that has no node. Core has no setting for it.
	RegistrationTimeout = 15 * time.Minute
	// extendEvery leaves most of that time for a controller that is restarting.
	extendEvery = RegistrationTimeout / 5
)

// ExtendRegistration keeps core from giving up a claim that has no node yet, by moving that transition forward.
func ExtendRegistration(ctx context.Context, kube client.Client, claim *karpv1.NodeClaim, now time.Time) error {
	i := slices.IndexFunc(claim.Status.Conditions, func(c status.Condition) bool { return c.Type == karpv1.ConditionTypeRegistered && c.IsUnknown() })
	if i < 0 || now.Sub(claim.Status.Conditions[i].LastTransitionTime.Time) < extendEvery {
		return nil
	}
	extended := claim.DeepCopy()
	extended.Status.Conditions[i].LastTransitionTime = metav1.NewTime(now)
	// After a conflict, the next round tries again.
	err := kube.Status().Patch(ctx, extended, client.MergeFromWithOptions(claim, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("giving NodeClaim %s more time to register: %w", claim.Name, err)
	}
	return nil
}
