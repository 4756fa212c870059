package node

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
)

// RegistrationHook keeps core from registering a node while it has a taint that OKE added unasked. From registration
// on, core's scheduler believes the node's own taints, and would launch a second node for the pod that they keep off.
type RegistrationHook struct{ Controller *Controller }

// Name implements cloudprovider.NodeLifecycleHook.
func (RegistrationHook) Name() string { return "oke-taints" }

// Registered implements cloudprovider.NodeLifecycleHook.
func (h RegistrationHook) Registered(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.NodeLifecycleHookResult, error) {
	node, err := nodeclaimutils.NodeForNodeClaim(ctx, h.Controller.Kube, claim)
	if err != nil || !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return addedByOKE(taint, claim) }) {
		return cloudprovider.NodeLifecycleHookResult{}, err
	}
	// The controller may have seen the node before its claim named the instance, and would then not look again.
	_, err = h.Controller.Reconcile(ctx, node)
	return cloudprovider.NodeLifecycleHookResult{RequeueAfter: time.Second}, err
}
