package placement

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// verdict is why a rival was not launched.
type verdict struct {
	unavailable.Reason
	// label is the key of the requirement that ruled it out, if one did.
	label string
}

// judge says why the rival was not launched, and whether that is because it was unavailable.
func (r review) judge(v rival) (_ verdict, obstructed bool) {
	first := v.locations[0]
	byClaim := func(label string) verdict { return verdict{unavailable.Reason{Cause: NodeClaimRequirement}, label} }
	usable := lo.Filter(v.locations, func(location *instancetype.Location, _ int) bool {
		return location.Requirements.Intersects(r.ofClaim) == nil
	})
	switch label := conflictOf(v.entry.Requirements, r.ofClaim); {
	case !r.pool.Allows(first.CapacityType):
		return verdict{unavailable.Reason{Cause: NodePoolRequirement}, karpv1.CapacityTypeLabelKey}, false
	case label != "":
		return byClaim(label), false
	case len(usable) == 0:
		return byClaim(conflictOf(first.Requirements, r.ofClaim)), false
	}
	candidate, ranked := lo.Find(r.last.candidates, func(c Placement) bool { return c.Location.Key == first.Key && c.Price <= v.price })
	if reason, found := r.obstacle(v.entry, usable, candidate); found {
		return verdict{Reason: reason}, true
	}
	switch {
	case !r.requirements.Get(karpv1.CapacityTypeLabelKey).Has(first.CapacityType):
		return byClaim(karpv1.CapacityTypeLabelKey), false
	case !r.listed.Has(v.entry.Name):
		return byClaim(corev1.LabelInstanceTypeStable), false
	}
	return verdict{Reason: unavailable.Reason{Cause: r.outranked(v, candidate, ranked)}}, false
}

// obstacle finds what made every one of the locations unavailable, or a last resort. The candidate may be zero.
func (r review) obstacle(e *instancetype.Entry, locations []*instancetype.Location, candidate Placement) (unavailable.Reason, bool) {
	key, view := locations[0].Key, r.offers.View
	refusal, refused := r.refusals[key]
	cooldown, cooling := view.Cooldown(key)
	blocked := func(location *instancetype.Location) bool {
		_, found := r.offers.Obstacle(e, location)
		return found
	}
	switch {
	case lo.EveryBy(locations, blocked):
		o, _ := r.offers.Obstacle(e, locations[0])
		return o.Reason, true
	case refused && key != r.chosen.Location.Key:
		return refusal, true
	case cooling && key != r.chosen.Location.Key:
		return cooldown.Reason, true
	case candidate.overLimit && !r.chosen.overLimit:
		over, _ := lo.Find(r.overLimit, func(s SkippedPool) bool { return unavailable.NewKey(s.Shape, s.Zone, s.CapacityType) == key })
		return over.Reason, true
	case view.DidNotJoin(r.class.Resource(), key) && key != r.chosen.Location.Key:
		return unavailable.Reason{Cause: unavailable.NotJoining}, true
	default:
		return unavailable.Reason{}, false
	}
}

// outranked says why a rival that was available and allowed did not come first. It follows Next and rank.
func (r review) outranked(v rival, candidate Placement, ranked bool) unavailable.Cause {
	location, order := v.locations[0], r.class.ShapeOrder()
	switch {
	case r.started:
		return StandbyStarted
	case r.last.snapshot == nil:
		return NotKnown
	case !ranked && location.Reservation != nil:
		return ReservationFull
	case !ranked && location.Key.IsSpot() && r.overShare:
		return OverShare
	case !ranked && r.withheld && hardwareOf(v.entry) != ordinary:
		return unavailable.HardwareNotNeeded
	case !ranked && r.restrictedTo != nil, candidate.hookRank != r.chosen.hookRank:
		return Distribution
	case r.last.hurried && location.Key.IsSpot() && !r.chosen.Location.Key.IsSpot():
		return OutOfTime
	case order.Rank(v.entry.Machine.Shape.Name) > order.Rank(r.chosen.Entry.Machine.Shape.Name):
		return ShapePreference
	case r.chosen.Location.Key.IsSpot():
		return Spreading
	default:
		return NotKnown
	}
}

func (r review) zoneChoice() ZoneChoice {
	own := r.chosen.Location
	inAnother := func(requirements scheduling.Requirements) bool {
		return slices.ContainsFunc(r.chosen.Entry.Locations, func(location *instancetype.Location) bool {
			return location.Zone.Name != own.Zone.Name && location.CapacityType == own.CapacityType && location.Requirements.Intersects(requirements) == nil
		})
	}
	switch {
	case !inAnother(r.ofNodePool):
		return ZoneOnlyOffered
	case !inAnother(r.ofClaim):
		return ZoneRequired
	case r.started || r.last.snapshot == nil:
		return ZoneNotChosen
	case slices.ContainsFunc(r.last.candidates, func(c Placement) bool {
		return c.Entry.Name == r.chosen.Entry.Name && c.Location.CapacityType == own.CapacityType && c.Location.Zone.Name != own.Zone.Name && !c.overLimit
	}):
		return ZoneBalanced
	default:
		return ZoneOnlyAvailable
	}
}

// conflictOf returns the first label, by name, whose requirement an offering does not meet, or "".
func conflictOf(offered, required scheduling.Requirements) string {
	label, _ := lo.Find(slices.Sorted(maps.Keys(required)), func(key string) bool {
		return offered.Intersects(scheduling.Requirements{key: required[key]}) != nil
	})
	return label
}
