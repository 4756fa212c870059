package cloudprovider

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// RepairPolicies replaces a node whose kubelet is unwell or silent, and reboots one for the two conditions of
// node-problem-detector that a reboot mends. Core uses them only with its NodeRepair feature gate.
func (c *CloudProvider) RepairPolicies() []core.RepairPolicy {
	after, drain := c.s.Timing.RepairAfter, 10*time.Minute
	reboot := func(condition corev1.NodeConditionType) core.RepairPolicy {
		return core.RepairPolicy{
			ConditionType: condition, ConditionStatus: corev1.ConditionTrue, ReasonRegex: ".*",
			TolerationDuration: after, TerminationGracePeriod: &drain, Action: core.RebootNode,
		}
	}
	return []core.RepairPolicy{
		{ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionFalse, TolerationDuration: after, TerminationGracePeriod: &drain, Action: core.ReplaceNode},
		// A silent kubelet evicts nothing, so there is no drain to wait for.
		{ConditionType: corev1.NodeReady, ConditionStatus: corev1.ConditionUnknown, ReasonRegex: ".*", TolerationDuration: after, TerminationGracePeriod: new(time.Duration(0)), Action: core.ReplaceNode},
		reboot("KernelDeadlock"),
		reboot("ReadonlyFilesystem"),
	}
}

// Reboot power-cycles the claim's instance. OCI cannot reboot a spot instance; the error then makes core replace it.
func (c *CloudProvider) Reboot(ctx context.Context, claim *karpv1.NodeClaim, operationID string) error {
	found, err := c.s.Inventory.Get(ctx, claim.Status.ProviderID)
	switch {
	case errors.Is(err, instance.ErrGone):
		return core.NewNodeRebootFailedError(err)
	case err != nil:
		return err
	case found.Preemptible:
		return core.NewNodeRebootFailedError(errors.New("OCI cannot reboot a preemptible instance"))
	}
	token := sha256.Sum256([]byte(found.ID + " " + operationID))
	err = c.s.Cloud.Reboot(ctx, found.ID, hex.EncodeToString(token[:24]))
	if err != nil && !oci.IsPassing(err) {
		return core.NewNodeRebootFailedError(errors.New(oci.Explain(err)))
	}
	return err
}
