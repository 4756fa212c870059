package standby

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Arrange lets a claim's launch start one of its NodePool's standby nodes, or makes it fit to become one.
func (k *Keeper) Arrange(ctx context.Context, claim *karpv1.NodeClaim, plan *placement.Plan, order *launch.Order) error {
	if nodePool := PreparedFor(claim); nodePool != "" {
		// User data cannot be changed later, so it must have no taint of this claim. Core adds each claim's at registration.
		order.ForStandby, order.Taints = true, nil
		spot, err := k.spotPools(ctx, nodePool)
		// Preemptions come when a capacity pool is short of hosts, and then a start there is refused too.
		plan.AvoidShapesInZones(spot)
		return err
	}
	var class v1alpha1.OCINodeClass
	if err := k.Kube.Get(ctx, client.ObjectKey{Name: plan.Class().Name}, &class, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("reading OCINodeClass %s: %w", plan.Class().Name, err)
	}
	if slices.ContainsFunc(class.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool { return node.NodePool == claim.Labels[karpv1.NodePoolLabelKey] }) {
		order.Standby = &starter{Keeper: k, claim: claim, plan: plan, order: *order, storm: lo.FromPtr(class.Status.Storm)}
	}
	return nil
}

func (k *Keeper) spotPools(ctx context.Context, nodePool string) ([]unavailable.Key, error) {
	claims, err := instance.Claims(ctx, k.Kube, client.MatchingLabels{karpv1.NodePoolLabelKey: nodePool, karpv1.CapacityTypeLabelKey: karpv1.CapacityTypeSpot})
	return lo.Uniq(lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) unavailable.Key { return unavailable.PoolOf(claim) })), err
}
