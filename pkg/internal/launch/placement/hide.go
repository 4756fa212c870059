package placement

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Provisioning must see every shape, so that a claim can fall back. A simulation that plans the replacement of working
// nodes must not, so it marks its context, and GetInstanceTypes shows it the other shapes as unavailable.

type hiddenKey struct{}

// hidden reports whether one of a NodePool's offerings is kept from the simulation.
type hidden func(*karpv1.NodePool, *unavailable.View, *cloudprovider.InstanceType, *cloudprovider.Offering) bool

// WithoutStepsDown marks a context, so that each NodePool offers nothing that is a step down from the shape ranks which
// the function gives for it.
func WithoutStepsDown(ctx context.Context, ranks func(*karpv1.NodePool) ShapeRanks) context.Context {
	return context.WithValue(ctx, hiddenKey{}, hidden(func(pool *karpv1.NodePool, _ *unavailable.View, t *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
		all := ranks(pool)
		return len(all) > 0 && all.StepDownTo(t, o.CapacityType())
	}))
}

// OnlyStepsUp marks a context, so that the only offerings are those of the named NodePool which are a step up for a node.
func OnlyStepsUp(ctx context.Context, nodePool string, node ShapeRank) context.Context {
	return context.WithValue(ctx, hiddenKey{}, hidden(func(pool *karpv1.NodePool, view *unavailable.View, t *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
		return pool.Name != nodePool || !node.StepsUpTo(t, o.CapacityType()) || beingReclaimed(view, PoolOfOffering(t, o))
	}))
}

// beingReclaimed finds the spot capacity pools in a cooldown. A NodePool without on-demand is still offered these, as a last resort for
// pods that have no node, but a working node should not move into one.
func beingReclaimed(view *unavailable.View, pool unavailable.Key) bool {
	_, cooling := view.Cooldown(pool)
	_, allCooling := view.AllSpotCooldown()
	return pool.IsSpot() && (cooling || allCooling)
}

// withoutHidden applies the context's mark, if it has one.
func withoutHidden(ctx context.Context, pool *karpv1.NodePool, view *unavailable.View, offered []*cloudprovider.InstanceType) []*cloudprovider.InstanceType {
	hides, marked := ctx.Value(hiddenKey{}).(hidden)
	if !marked {
		return offered
	}
	anyHidden := false
	offered = instancetype.Without(offered, func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
		hide := hides(pool, view, t, o)
		anyHidden = anyHidden || hide
		return hide
	})
	if anyHidden {
		offered = withPlaceholder(pool, offered)
	}
	return offered
}

// PlaceholderType names an instance type on which no pod fits. When a simulation finds no available type in a NodePool,
// core warns on that NodePool that it can launch nothing. That would be untrue of one whose other shapes are only hidden,
// so such a NodePool is given this type.
const PlaceholderType = "placeholder"

// withPlaceholder gives the placeholder the requirements of a real type, because core takes topology domains from those.
func withPlaceholder(pool *karpv1.NodePool, offered []*cloudprovider.InstanceType) []*cloudprovider.InstanceType {
	allowed := instancetype.ConstraintsOf(pool).All()
	for _, t := range offered {
		if t.Requirements.Intersects(allowed) == nil {
			return append(offered, &cloudprovider.InstanceType{
				Name: PlaceholderType, Requirements: t.Requirements, Overhead: &cloudprovider.InstanceTypeOverhead{},
				Offerings: cloudprovider.Offerings{{Available: true, Requirements: scheduling.NewRequirements()}},
			})
		}
	}
	return offered
}
