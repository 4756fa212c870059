package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/cluster"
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
		shape, err := catalog.Describe(listed[name])
		if err == nil && shape.BareMetal && c.Spec.BootVolume.EncryptInTransit {
			err = errors.New("bare metal has no paravirtualized volumes for bootVolume.encryptInTransit to encrypt")
		}
		if err != nil {
			skipped = append(skipped, Skipped{name, err})
			continue
		}
		machines := lo.Filter(shape.Machines(c.Spec.Flex), func(m catalog.Machine, _ int) bool { return m.Baseline == "" || c.allowsBurstable() })
		shapes = append(shapes, Shape{Shape: shape, Zones: where[name], Machines: machines})
	}
	if len(shapes) == 0 {
		return nil, skipped, fmt.Errorf("OCI offers no usable shape in compartment %s: check the tenancy's service limits", c.CompartmentID)
	}
	return shapes, skipped, nil
}

// allowsBurstable is false if the class asks for a kind of network interface that burstable instances do not have.
func (c *Class) allowsBurstable() bool {
	networkType := c.Spec.LaunchOptions.NetworkType
	return networkType == "" || networkType == "PARAVIRTUALIZED"
}
