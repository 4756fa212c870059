package cloudprovider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// RepairPolicies replaces a node whose kubelet is unwell or silent. Of node-problem-detector's conditions, it
// replaces a node with a read-only disk and reboots one with a deadlocked kernel. The policies in the settings come
// after these, and take the place of any for the same condition. Core uses the policies only with its NodeRepair feature gate.
func (c *CloudProvider) RepairPolicies() []core.RepairPolicy {
	const drain = 10 * time.Minute
	policy := func(condition corev1.NodeConditionType, is corev1.ConditionStatus, reasons string, action core.RepairAction, drain time.Duration) core.RepairPolicy {
		return core.RepairPolicy{
			ConditionType: condition, ConditionStatus: is, ReasonRegex: reasons, Action: action,
			TolerationDuration: c.config.Timing.RepairAfter, TerminationGracePeriod: &drain,
		}
	}
	policies := []core.RepairPolicy{
		// Core wants exactly one policy without a pattern for the reason.
		policy(corev1.NodeReady, corev1.ConditionFalse, "", core.ReplaceNode, drain),
		// A silent kubelet evicts nothing, so there is no drain to wait for.
		policy(corev1.NodeReady, corev1.ConditionUnknown, ".*", core.ReplaceNode, 0),
		policy("ReadonlyFilesystem", corev1.ConditionTrue, ".*", core.ReplaceNode, drain),
		policy("KernelDeadlock", corev1.ConditionTrue, ".*", core.RebootNode, drain),
	}
	for _, given := range lo.FromPtr(c.config.RepairPolicies) {
		silent := given.ConditionType == corev1.NodeReady && given.ConditionStatus == corev1.ConditionUnknown
		own := policy(given.ConditionType, given.ConditionStatus, ".*", lo.Ternary(given.Reboot, core.RebootNode, core.ReplaceNode), lo.Ternary(silent, 0, drain))
		own.TolerationDuration = cmp.Or(given.After, own.TolerationDuration)
		policies = append(slices.DeleteFunc(policies, func(p core.RepairPolicy) bool {
			return p.ConditionType == own.ConditionType && p.ConditionStatus == own.ConditionStatus && p.ReasonRegex != ""
		}), own)
	}
	return policies
}

// Reboot power-cycles the claim's instance. OCI cannot reboot a spot instance; the error then makes core replace it.
func (c *CloudProvider) Reboot(ctx context.Context, claim *karpv1.NodeClaim, operationID string) error {
	found, err := c.inventory.Get(ctx, claim.Status.ProviderID)
	switch {
	case errors.Is(err, instance.ErrGone):
		return core.NewNodeRebootFailedError(err)
	case err != nil:
		return err
	case found.Preemptible:
		return core.NewNodeRebootFailedError(errors.New("OCI cannot reboot a preemptible instance"))
	}
	token := sha256.Sum256([]byte(found.ID + " " + operationID))
	err = c.inventory.Reboot(ctx, found.ID, hex.EncodeToString(token[:24]))
	if err != nil && !oci.IsTransient(err) {
		return core.NewNodeRebootFailedError(errors.New(oci.Explain(err)))
	}
	return err
}
