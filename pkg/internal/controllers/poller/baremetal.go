package poller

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

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	// A bare metal host can take over ten minutes to be provisioned, and longer than a VM to boot. It is billed for an
	// hour at least, so giving it up sooner would save nothing.
	bareMetalLastCall   = time.Hour
	bareMetalBootFactor = 2
	// extendEvery leaves most of core's time limit for a controller that is restarting.
	extendEvery = 3 * time.Minute
)

func isBareMetal(claim *karpv1.NodeClaim) bool {
	return claim.Labels[v1alpha1.LabelInstanceBareMetal] == "true"
}

// extendRegistration keeps core from giving up a claim whose instance is still within its time. Core deletes a claim 15
// minutes after the last transition of its Registered condition, and has no setting for that. So the time of that
// transition is moved forward.
func (c *Controller) extendRegistration(ctx context.Context, claim *karpv1.NodeClaim, now time.Time) error {
	i := slices.IndexFunc(claim.Status.Conditions, func(c status.Condition) bool { return c.Type == karpv1.ConditionTypeRegistered && c.IsUnknown() })
	if i < 0 || now.Sub(claim.Status.Conditions[i].LastTransitionTime.Time) < extendEvery {
		return nil
	}
	extended := claim.DeepCopy()
	extended.Status.Conditions[i].LastTransitionTime = metav1.NewTime(now)
	// After a conflict, the next round tries again.
	err := c.Kube.Status().Patch(ctx, extended, client.MergeFromWithOptions(claim, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("giving NodeClaim %s more time to register: %w", claim.Name, err)
	}
	return nil
}
