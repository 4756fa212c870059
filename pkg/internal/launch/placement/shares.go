package placement

import (
	"strconv"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// Shares are the most of a NodePool's vCPUs that may be on spot, and in any one spot capacity pool, in percent.
type Shares struct{ spot, pool int }

// Unlimited are the shares of a NodePool that may be wholly in one spot capacity pool.
var Unlimited = Shares{100, 100}

// SharesOf returns the shares of a NodePool. One that does not allow on-demand has nowhere else to go, so none bind it.
func SharesOf(spot v1alpha1.Spot, nodePool instancetype.Constraints) Shares {
	if !nodePool.Allows(karpv1.CapacityTypeOnDemand) {
		return Unlimited
	}
	return Shares{spot: int(lo.FromPtrOr(spot.MaxPercent, 100)), pool: int(lo.FromPtrOr(spot.MaxPoolPercent, 100))}
}

// Bind reports whether the shares limit anything.
func (s Shares) Bind() bool { return s != Unlimited }

func (s Shares) noSpot() bool { return s.spot == 0 || s.pool == 0 }

// Allow reports whether the fleet may take one more node of that size in that pool. A NodePool's first node is all of
// its vCPUs whatever it is, so it may be spot unless a share is zero.
func (s Shares) Allow(f Fleet, pool unavailable.Key, vcpus int) bool {
	if !s.Bind() || !pool.IsSpot() {
		return true
	}
	size := f.size()
	if size.total == 0 {
		return !s.noSpot()
	}
	total := size.total + vcpus
	return (size.spot+vcpus)*100 <= s.spot*total && (f.byPool[pool]+vcpus)*100 <= s.pool*total
}

// Worsened reports whether a change leaves the fleet over a share, and by more than it was before.
func (s Shares) Worsened(before, after Fleet) bool {
	was, is := before.size(), after.size()
	worse := func(limit, wasPart, isPart int) bool {
		return isPart*100 > limit*is.total && isPart*was.total > wasPart*is.total
	}
	return worse(s.spot, was.spot, is.spot) || worse(s.pool, was.largestSpotPool, is.largestSpotPool)
}

// Exceeds reports whether a spot capacity pool is part of what puts the fleet over a share.
func (s Shares) Exceeds(f Fleet, pool unavailable.Key) bool { return !s.Allow(f, pool, 0) }

// Restrict returns the types with each offering unavailable that the shares do not allow the fleet.
func (s Shares) Restrict(types []*cloudprovider.InstanceType, f Fleet) []*cloudprovider.InstanceType {
	return instancetype.Without(types, func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
		return o.CapacityType() == karpv1.CapacityTypeSpot && !s.Allow(f, PoolOfOffering(t, o), VCPUsOf(t))
	})
}

// PoolOfOffering returns the pool that one of a type's offerings launches into.
func PoolOfOffering(t *cloudprovider.InstanceType, o *cloudprovider.Offering) unavailable.Key {
	return unavailable.NewKey(t.Name, o.Zone(), o.CapacityType())
}

// VCPUsOf returns a type's vCPUs as its nodes' label gives them, which a NodeOverlay cannot change.
func VCPUsOf(t *cloudprovider.InstanceType) int {
	vcpus, _ := strconv.Atoi(t.Requirements.Get(v1alpha1.LabelInstanceCPU).Any())
	return vcpus
}
