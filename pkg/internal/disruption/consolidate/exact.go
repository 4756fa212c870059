package consolidate

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/consolidate/savings"
)

// leastExactSaving is the share of the old nodes' price that a move to exact sizes must save. There is nearly always a
// size with one GB less, and without this a node would be replaced each time that a small pod left it.
const leastExactSaving = 0.1

// fitsExactly reports whether the candidate's NodeClass has exact fit.
func (p *Planner) fitsExactly(c *disruption.Candidate) bool {
	return p.Resizer.FitsExactly(classNameOf(c.NodePool))
}

// withExactSizes lets the move be judged by the sizes that would be launched. Core plans on the grid, whose next size
// can cost more than an exactly sized node that is far too large.
func (p *Planner) withExactSizes(ctx context.Context, move savings.Move) (savings.Move, error) {
	exact := false
	for _, claim := range move.New {
		types, err := p.Resizer.ExactTypes(ctx, claim)
		if err != nil {
			return move, fmt.Errorf("finding the exact size of a replacement: %w", err)
		}
		claim.InstanceTypeOptions = slices.Concat(claim.InstanceTypeOptions, types)
		exact = exact || p.Resizer.FitsExactly(claim.Spec.NodeClassRef.Name)
	}
	if exact {
		move.Price *= 1 - leastExactSaving
	}
	return move, nil
}

// beatsKeepingOne reports whether a merger is better than keeping one of its exactly sized nodes and deleting the
// others, which moves fewer pods. If one could hold them all, the new node has to cost less than it. Core has this rule
// too, but applies it only to a node whose type it can schedule on.
func (p *Planner) beatsKeepingOne(command disruption.Command) bool {
	if len(command.Candidates) < 2 || len(command.Replacements) != 1 {
		return true
	}
	r := command.Replacements[0]
	for _, c := range command.Candidates {
		if !p.fitsExactly(c) || !resources.Fits(r.Spec.Resources.Requests, c.Allocatable()) || scheduling.NewLabelRequirements(c.Labels()).Intersects(r.Requirements) != nil {
			continue
		}
		if _, unmet := r.RemoveInstanceTypeOptionsByPriceAndMinValues(r.Requirements, c.Price); unmet != nil || len(r.InstanceTypeOptions) == 0 {
			return false
		}
	}
	return true
}
