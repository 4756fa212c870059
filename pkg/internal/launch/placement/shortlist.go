package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

const (
	// ShortlistLength is how many instance types a NodeClaim may list. It is core's own limit.
	ShortlistLength = 600
	// preferredSizes is how many sizes of a preferred shape are kept in each capacity type. With the 20 shapes that an
	// order may have, these always fit in the shortlist.
	preferredSizes = 10
)

// Shortlist returns the names of the types that a claim with these requirements should list: the cheapest sizes of each
// preferred shape, and then the cheapest of all.
func Shortlist(types []*cloudprovider.InstanceType, requirements scheduling.Requirements, order catalog.ShapeOrder) []string {
	names := requirements.Get(corev1.LabelInstanceTypeStable)
	allowed := cloudprovider.InstanceTypes(lo.Filter(types, func(t *cloudprovider.InstanceType, _ int) bool { return names.Has(t.Name) }))
	offerings, prices := map[string]cloudprovider.Offerings{}, map[string]float64{}
	for _, t := range allowed {
		offerings[t.Name], prices[t.Name] = t.Offerings.Launchable().Compatible(requirements), math.Inf(1)
		if len(offerings[t.Name]) > 0 {
			prices[t.Name] = offerings[t.Name].Cheapest().Price
		}
	}
	slices.SortStableFunc(allowed, func(a, b *cloudprovider.InstanceType) int { return cmp.Compare(prices[a.Name], prices[b.Name]) })

	kept := sets.New[string]()
	type shapeAs struct{ shape, capacityType string }
	sizes := map[shapeAs]int{}
	for _, t := range allowed {
		if shape := shapeOf(t); order.Lists(shape) {
			for _, capacityType := range lo.Uniq(lo.Map(offerings[t.Name], func(o *cloudprovider.Offering, _ int) string { return o.CapacityType() })) {
				if sizes[shapeAs{shape, capacityType}]++; sizes[shapeAs{shape, capacityType}] <= preferredSizes {
					kept.Insert(t.Name)
				}
			}
		}
	}
	// A NodePool's minValues were met by the whole list, and may need more of it than would otherwise be kept.
	needed, _, _ := allowed.SatisfiesMinValues(requirements)
	for i := 0; i < len(allowed) && (i < needed || kept.Len() < ShortlistLength); i++ {
		kept.Insert(allowed[i].Name)
	}
	return sets.List(kept)
}
