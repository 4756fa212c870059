package garbagecollection

import (
	"context"
	"errors"
	"fmt"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

// Refusals has, by the name of the Node, why it cannot be adopted.
type Refusals map[string]error

// AdoptNodes gives a claim again to each Node that has lost its own, and returns those that cannot get one.
func (c *Collector) AdoptNodes(ctx context.Context) (Refusals, error) {
	nodes, err := c.Adopter.Unclaimed(ctx)
	if err != nil {
		return nil, err
	}
	outcomes := loop.InParallel(ctx, instance.ListTimeout, nodes, c.Adopter.Adopt)
	refused := Refusals{}
	var errs []error
	for i, err := range outcomes {
		if errors.Is(err, adoption.ErrNotAdoptable) {
			refused[nodes[i].Name] = err
		} else if err != nil {
			errs = append(errs, fmt.Errorf("adopting node %s: %w", nodes[i].Name, err))
		}
	}
	return refused, errors.Join(errs...)
}
