package resolve

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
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

	grid := c.Spec.Flex
	if networkType := c.Spec.LaunchOptions.NetworkType; networkType != "" && networkType != "PARAVIRTUALIZED" {
		// Burstable instances have only paravirtualized networking.
		grid.Baselines = nil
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
		shapes = append(shapes, Shape{Shape: shape, Zones: where[name], Machines: shape.Machines(grid)})
	}
	if len(shapes) == 0 {
		return nil, skipped, fmt.Errorf("OCI offers no usable shape in compartment %s: check the tenancy's service limits", c.CompartmentID)
	}
	return shapes, skipped, nil
}

// checkGrid reports each value that the user wrote and that makes no size of any shape.
func checkGrid(written v1alpha1.Flex, c *Class) error {
	machines := lo.FlatMap(c.Shapes, func(s Shape, _ int) []catalog.Machine { return s.Machines })
	machines = lo.Filter(machines, func(m catalog.Machine, _ int) bool { return m.Shape.Flex != nil && m.NVMes == 0 })
	var errs []error
	for _, ocpus := range written.OCPUs {
		if !slices.ContainsFunc(machines, func(m catalog.Machine) bool { return m.OCPUs == int(ocpus) }) {
			errs = append(errs, fmt.Errorf("flex.ocpus has %d, and no shape on offer comes with that many OCPUs and any of flex.memoryPerVCPU: remove it", ocpus))
		}
	}
	for _, perVCPU := range written.MemoryPerVCPU {
		if !slices.ContainsFunc(machines, func(m catalog.Machine) bool { return m.MemoryGB == int(perVCPU)*m.VCPUs() }) {
			errs = append(errs, fmt.Errorf("flex.memoryPerVCPU has %d, and no shape on offer comes with that many GB for each vCPU: remove it (OCI allows 1 to 64 GB for each OCPU)", perVCPU))
		}
	}
	return errors.Join(errs...)
}
