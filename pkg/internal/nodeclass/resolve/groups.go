package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Groups are the cluster placement groups, or else the compute clusters, that a NodeClass selects.
type Groups struct {
	// Selected is in the order of the selector terms.
	Selected []oci.Group
	// ComputeClusters tells the two kinds apart.
	ComputeClusters bool
}

// In returns the group that launches in a zone use. It is zero if there is none.
func (g Groups) In(zone cluster.Zone) oci.Group {
	group, _ := lo.Find(g.Selected, func(group oci.Group) bool { return group.Domain == zone.Domain })
	return group
}

// zonesFor returns those of the zones in which the shape can be launched into a group, or why there is none.
func (g Groups) zonesFor(shape *catalog.Shape, zones []cluster.Zone) ([]cluster.Zone, error) {
	if g.ComputeClusters && !shape.HasRDMA() {
		return nil, errors.New("it cannot join a compute cluster")
	}
	zones = lo.Filter(zones, func(zone cluster.Zone, _ int) bool {
		named := g.In(zone).Shapes
		return len(named) == 0 || slices.Contains(named, shape.Name)
	})
	if len(zones) == 0 {
		return nil, errors.New("the placement group was made for other shapes")
	}
	return zones, nil
}

func (r *Resolver) groups(ctx context.Context, c *Class) (Groups, error) {
	f := finder[oci.Group]{
		field: "placementGroupSelectorTerms", kind: "active cluster placement group", get: r.oci.PlacementGroup, list: r.oci.PlacementGroups,
		usable: func(g oci.Group) bool { return g.Usable },
	}
	g, terms := Groups{ComputeClusters: len(c.Spec.ComputeClusterSelectorTerms) > 0}, c.Spec.PlacementGroupSelectorTerms
	if g.ComputeClusters {
		f.field, f.kind, f.get, f.list = "computeClusterSelectorTerms", "compute cluster", r.oci.ComputeCluster, r.oci.ComputeClusters
		terms = c.Spec.ComputeClusterSelectorTerms
	}
	var err error
	if g.Selected, err = f.all(ctx, c, terms); err != nil {
		return g, err
	}
	for i, group := range g.Selected {
		if !g.ComputeClusters {
			// A list does not say for which shapes a group was made.
			if g.Selected[i], err = f.get(ctx, group.ID); err != nil {
				return g, fmt.Errorf("reading cluster placement group %q: %w", group.Name, err)
			}
		} else if group.CompartmentID != c.CompartmentID {
			return g, fmt.Errorf("compute cluster %q takes only instances of its own compartment: set compartmentID to %s", group.Name, group.CompartmentID)
		}
	}
	return g, nil
}
