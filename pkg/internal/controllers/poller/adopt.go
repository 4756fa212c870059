package poller

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/util/workqueue"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/adoption"
)

// refusals has, by the name of the Node, why it cannot be adopted.
type refusals map[string]error

// adoptNodes gives a claim again to each Node that has lost its own, and returns those that cannot get one.
func (c *Controller) adoptNodes(ctx context.Context) (refusals, error) {
	nodes, err := c.Adopter.Unclaimed(ctx)
	if err != nil {
		return nil, err
	}
	outcomes := make([]error, len(nodes))
	workqueue.ParallelizeUntil(ctx, 20, len(nodes), func(i int) { outcomes[i] = c.Adopter.Adopt(ctx, nodes[i]) })
	refused := refusals{}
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
