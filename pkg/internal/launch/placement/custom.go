package placement

import (
	"context"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/hookcall"
)

// RankFunc is the Rank hook, bound to one NodeClaim.
type RankFunc func(context.Context, hooks.Offering) (int, error)

// RankWith has the plan try placements in the hook's order.
func (p *Plan) RankWith(hook RankFunc) { p.rankHook = hook }

// ForHook describes the placement to a hook.
func (p Placement) ForHook() hooks.Offering {
	return hookcall.Offering(p.Entry.Machine, p.Location.CapacityType, p.Location.Zone.Name, p.Price)
}

// askRankHook is called without the chooser's lock, so that a slow hook delays only its own claim.
func (p *Plan) askRankHook(ctx context.Context, candidates []Placement) error {
	if p.rankHook == nil {
		return nil
	}
	return hookcall.Run("Rank", func() (err error) {
		for i := 0; i < len(candidates) && err == nil; i++ {
			candidates[i].hookRank, err = p.rankHook(ctx, candidates[i].ForHook())
		}
		return err
	})
}

// RestrictTo keeps the plan to the available offerings of these types, which are what a decorator has shown core.
func (p *Plan) RestrictTo(types []*cloudprovider.InstanceType) {
	p.restrictedTo = lo.KeyBy(types, func(t *cloudprovider.InstanceType) string { return t.Name })
}

// decoratedType returns the type by which the decorator allows an entry, or nil. The decorator is not shown exact sizes,
// so one of those goes by the next larger size that it offers.
func (p *Plan) decoratedType(snapshot *instancetype.Snapshot, entry *instancetype.Entry) *cloudprovider.InstanceType {
	own := p.restrictedTo[entry.Name]
	if p.restrictedTo == nil || !entry.OffGrid && (own != nil || p.exact == nil) {
		return own
	}
	for _, i := range snapshot.Containing(entry.Machine) {
		if larger := p.restrictedTo[snapshot.Entries[i].Name]; larger != nil {
			return larger
		}
	}
	return nil
}

func (p *Plan) decoratorOffers(t *cloudprovider.InstanceType, location *instancetype.Location) bool {
	if p.restrictedTo == nil {
		return true
	}
	return t != nil && slices.ContainsFunc(t.Offerings, func(o *cloudprovider.Offering) bool {
		return o.Available && o.Requirements.Intersects(location.Requirements) == nil
	})
}
