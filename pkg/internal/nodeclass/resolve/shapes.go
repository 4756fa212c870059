package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Shape is a shape, where the class can launch it, and in what sizes.
type Shape struct {
	*catalog.Shape
	Zones    []cluster.Zone
	Machines []catalog.Machine
}

// Skipped is a shape that is not offered, and why.
type Skipped struct {
	Shape string
	Why   error
}

// shapes asks for each zone apart: a list for the whole region does not say which zone an entry is for.
func (r *Resolver) shapes(ctx context.Context, c *Class) ([]Shape, []Skipped, error) {
	zones := c.Zones
	if len(zones) == 0 {
		zones = c.Cluster.Zones
	}
	listed, where := map[string]oci.Shape{}, map[string][]cluster.Zone{}
	for _, zone := range zones {
		shapes, err := share(r, "shapes "+c.CompartmentID+" "+zone.Domain, func() ([]oci.Shape, error) {
			return r.oci.Shapes(ctx, c.CompartmentID, zone.Domain)
		})
		if err != nil {
			return nil, nil, fmt.Errorf("listing the shapes of compartment %s: %w", c.CompartmentID, err)
		}
		for _, s := range shapes {
			listed[s.Name], where[s.Name] = s, append(where[s.Name], zone)
		}
	}

	var shapes []Shape
	var skipped []Skipped
	for _, name := range slices.Sorted(maps.Keys(listed)) {
		if shape, err := c.offer(listed[name], where[name]); err != nil {
			skipped = append(skipped, Skipped{name, err})
		} else {
			shapes = append(shapes, shape)
		}
	}
	if len(shapes) == 0 {
		reasons := lo.Uniq(lo.Map(skipped, func(s Skipped, _ int) string { return s.Why.Error() }))
		return nil, skipped, fmt.Errorf("OCI offers no usable shape in compartment %s: check the tenancy's service limits, and the NodeClass's options. Of its %d shapes, each has one of these faults: %s",
			c.CompartmentID, len(skipped), strings.Join(reasons, "; "))
	}
	return shapes, skipped, nil
}

// offer returns a listed shape as the class can launch it, or why it cannot.
func (c *Class) offer(listed oci.Shape, zones []cluster.Zone) (Shape, error) {
	shape, err := catalog.Describe(listed)
	if err != nil {
		return Shape{}, err
	}
	if zones, err = c.Groups.zonesFor(shape, zones); err != nil {
		return Shape{}, err
	}
	sizes := len(shape.Machines(c.Spec.Flex))
	if err := c.applyOptions(shape); err != nil {
		return Shape{}, err
	}
	machines := lo.Filter(shape.Machines(c.Spec.Flex), func(m catalog.Machine, _ int) bool { return m.Baseline == "" || c.allowsBurstable() })
	if len(machines) == 0 && sizes > 0 && c.Node.RulesOutSizes() {
		return Shape{}, errors.New("it is too small for the hugepages, blockVolumes or podNetwork.vnics")
	}
	return Shape{Shape: shape, Zones: zones, Machines: machines}, nil
}

// allowsBurstable is false if the class asks for a kind of network interface that burstable instances do not have.
func (c *Class) allowsBurstable() bool {
	networkType := c.Spec.LaunchOptions.NetworkType
	return networkType == "" || networkType == "PARAVIRTUALIZED"
}
