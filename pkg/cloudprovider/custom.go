package cloudprovider

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/guard"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// customize applies a distribution's hooks, and its decoration of the provider, to the launch of one claim.
func (c *CloudProvider) customize(ctx context.Context, claim *karpv1.NodeClaim, plan *placement.Plan, order *launch.Order) error {
	if rank := c.hooks.Rank; rank != nil {
		own := claim.DeepCopy()
		plan.RankWith(func(ctx context.Context, offering hooks.Offering) (int, error) { return rank(ctx, own, offering) })
	}
	if edit := c.hooks.EditLaunch; edit != nil {
		order.Edit = func(ctx context.Context, offering hooks.Offering, l *hooks.Launch) error {
			return edit(ctx, claim.DeepCopy(), offering, l)
		}
	}

	// A claim's requirements allow every zone and capacity type of its instance types, so they do not show what a
	// decorator has hidden from core. A claim that no NodePool made has no list of instance types to ask for.
	decorated, name := guard.Decorated(ctx), order.NodePool
	if decorated == nil || decorated == core.CloudProvider(c) || name == "" {
		return nil
	}
	pool := &karpv1.NodePool{}
	if err := c.kube.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil {
		return fmt.Errorf("reading NodePool %s: %w", name, err)
	}
	offered, err := decorated.GetInstanceTypes(ctx, pool)
	if err != nil {
		return fmt.Errorf("asking the decorated provider what it offers: %w", err)
	}
	plan.RestrictTo(offered)
	return nil
}
