package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
)

// choice is what one call of Next had before it. Its snapshot is nil if there has been no call.
type choice struct {
	snapshot   *instancetype.Snapshot
	candidates []Placement
	hurried    bool
}

// review works out the Reasons of one launch.
type review struct {
	*Plan
	chosen   Placement
	started  bool
	refusals map[unavailable.Key]unavailable.Reason
	offers   *instancetype.Snapshot
	// listed has the names of the types that the claim could be launched as.
	listed sets.Set[string]
	// ofNodePool and ofClaim leave out the capacity type, and ofClaim also the list of types: see Plan.wanted.
	ofNodePool, ofClaim scheduling.Requirements
}

// rival is one size in one capacity pool, which would have been tried no later than the chosen placement.
type rival struct {
	entry *instancetype.Entry
	// locations are the fault domains or reservations that the NodePool allows.
	locations []*instancetype.Location
	price     float64
	verdict
}

// Reasons says why the placement was launched and no other.
func (p *Plan) Reasons(chosen Placement, record Record, refusals map[unavailable.Key]unavailable.Reason) Reasons {
	r := review{Plan: p, chosen: chosen, started: record.Started, refusals: refusals, offers: p.last.snapshot, ofNodePool: p.pool.All(), ofClaim: p.wanted()}
	if r.offers == nil {
		r.offers = p.snapshot()
	}
	r.listed = sets.New(lo.Map(p.fits, func(f fit, _ int) string { return f.overlaid.Name })...)
	delete(r.ofNodePool, karpv1.CapacityTypeLabelKey)
	delete(r.ofClaim, karpv1.CapacityTypeLabelKey)

	all := lo.Map(lo.PartitionBy(r.telling(r.rivals()), rival.row), func(alike []rival, _ int) PassedOver { return passedOver(alike) })
	// One example of what a requirement rules out is enough.
	all = lo.UniqBy(all, func(o PassedOver) row {
		return row{lo.Ternary(o.Label == "", o.InstanceType, ""), o.CapacityType, o.Cause, o.Label}
	})
	return Reasons{Zone: r.zoneChoice(), PassedOver: lo.Slice(all, 0, mostPassedOver), More: max(0, len(all)-mostPassedOver)}
}

// row is the same for rivals that differ only in their zones.
type row struct {
	instanceType, capacityType string
	cause                      unavailable.Cause
	label                      string
}

func (v rival) row() row { return row{v.entry.Name, v.locations[0].CapacityType, v.Cause, v.label} }

func passedOver(alike []rival) PassedOver {
	first := alike[0]
	o := PassedOver{
		InstanceType: first.entry.Name, CapacityType: first.locations[0].CapacityType,
		Zones: lo.Map(alike, func(v rival, _ int) string { return v.locations[0].Zone.Name }),
		Cause: first.Cause, Label: first.label, Message: lo.Ellipsis(first.Message, longestMessage),
	}
	if first.entry.Machine.Shape.Priced() && o.CapacityType != karpv1.CapacityTypeReserved {
		o.HourlyPrice = math.Round(first.price*1e6) / 1e6
	}
	return o
}

// rivals returns the cheapest first. It goes through all of the NodePool's types, because core leaves off the claim those
// that were unavailable when it planned.
func (r review) rivals() []rival {
	var all []rival
	var unlisted []exactfit.Chosen
	for i, e := range r.offers.Entries {
		t := r.chooser.overlayEntry(r.nodePool, r.offers, e, r.offers.Types[i])
		if !r.pool.Admits(e) || !resources.Fits(r.requests, t.Allocatable()) {
			continue
		}
		if r.exact != nil && !r.listed.Has(e.Name) {
			unlisted = append(unlisted, exactfit.Chosen{Entry: e, CapacityOverlaid: t.IsCapacityOverlayApplied()})
		}
		all = append(all, r.rivalsOf(e, t)...)
	}
	// The plan has no exact size of a shape that the claim lacks altogether.
	listedShapes := sets.New(lo.Map(r.fits, func(f fit, _ int) string { return shapeOf(f.overlaid) })...)
	unlisted = lo.Reject(unlisted, func(c exactfit.Chosen, _ int) bool { return listedShapes.Has(c.Machine.Shape.Name) })
	if len(unlisted) > 0 {
		for _, size := range r.exact.Sizes(r.offers, unlisted) {
			if size.Entry.OffGrid {
				with := r.offers.With(size.Entry)
				all = append(all, r.rivalsOf(size.Entry, r.chooser.overlayEntry(r.nodePool, with, size.Entry, lo.LastOrEmpty(with.Types)))...)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b rival) int { return cmp.Compare(a.price, b.price) })
	return all
}

func (r review) rivalsOf(e *instancetype.Entry, t *cloudprovider.InstanceType) []rival {
	var all []rival
	for j, location := range e.Locations {
		price := t.Offerings[j].Price
		if price > r.chosen.Price && !r.chosen.comesAfter(e.Machine.Shape.Name, location.CapacityType, price) || location.Requirements.Intersects(r.ofNodePool) != nil {
			continue
		}
		if last := len(all) - 1; last >= 0 && all[last].locations[0].Key == location.Key {
			all[last].locations = append(all[last].locations, location)
		} else {
			all = append(all, rival{entry: e, locations: []*instancetype.Location{location}, price: price})
		}
	}
	if len(all) == 0 || e.Requirements.Intersects(r.ofNodePool) != nil {
		return nil
	}
	return all
}

// telling gives the rivals their verdicts. Of each capacity pool it keeps the cheapest size that the pods could have had,
// and one that is cheaper still and was ruled out.
func (r review) telling(rivals []rival) []rival {
	ruledOut, settled := sets.New[unavailable.Key](), sets.New[unavailable.Key]()
	return lo.FilterMap(rivals, func(v rival, _ int) (rival, bool) {
		key := v.locations[0].Key
		if settled.Has(key) || key == r.chosen.Location.Key && v.price >= r.chosen.Price {
			return v, false
		}
		var obstructed bool
		if v.verdict, obstructed = r.judge(v); v.label == "" {
			settled.Insert(key)
		} else if ruledOut.Has(key) {
			return v, false
		}
		ruledOut.Insert(key)
		// An offering that saves nothing is worth a word only if something was wrong with it.
		return v, obstructed || v.price < r.chosen.Price
	})
}
