package placement

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Provisioning must see every shape, so that a claim can fall back. A simulation that plans the replacement of working
// nodes must not, so it marks its context, and GetInstanceTypes shows it the other shapes as unavailable.

type voluntaryMoveKey struct{}

// Hidden reports whether one of a NodePool's offerings is kept from a simulation.
type Hidden func(nodePool string, t *cloudprovider.InstanceType, capacityType string) bool

// ForVoluntaryMove marks the context in which consolidation plans to move pods that could stay. hidden may be nil.
func ForVoluntaryMove(ctx context.Context, hidden Hidden) context.Context {
	return context.WithValue(ctx, voluntaryMoveKey{}, hidden)
}

// MovesByChoice reports whether the context is that of a voluntary move.
func MovesByChoice(ctx context.Context) bool { return ctx.Value(voluntaryMoveKey{}) != nil }

// forVoluntaryMove applies the context's mark, if it has one, and hides three more kinds of offering:
//
//   - spot in a cooldown, which a NodePool without on-demand is still offered as a last resort for pods that have no node;
//   - spot in a nearly exhausted capacity pool, where the pods would be split over many tiny nodes;
//   - what would exceed a service limit. Provisioning sees that, since a reading is only advice.
func (c *Chooser) forVoluntaryMove(ctx context.Context, pool *karpv1.NodePool, snapshot *instancetype.Snapshot, offered []*cloudprovider.InstanceType) []*cloudprovider.InstanceType {
	hidden, marked := ctx.Value(voluntaryMoveKey{}).(Hidden)
	if !marked {
		return offered
	}
	_, allCooling := snapshot.View.AllSpotCooldown()
	anyObstacle, anyHidden, exceeding := !snapshot.View.Expires().IsZero(), false, c.exceedingLimits(snapshot, offered)
	offered = instancetype.Without(offered, func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
		hide := hidden != nil && hidden(pool.Name, t, o.CapacityType()) || exceeding.Has(typeInZone{t.Name, o.Zone()}) && o.CapacityType() != karpv1.CapacityTypeReserved
		if !hide && anyObstacle && o.CapacityType() == karpv1.CapacityTypeSpot {
			key := PoolOfOffering(t, o)
			_, cooling := snapshot.View.Cooldown(key)
			hide = cooling || allCooling || snapshot.View.NearlyExhausted(key)
		}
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
