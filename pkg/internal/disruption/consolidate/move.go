package consolidate

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/consolidate/savings"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

func (v *view) shares(nodePool *karpv1.NodePool) placement.Shares {
	return placement.SharesOf(v.spot[classNameOf(nodePool)], instancetype.ConstraintsOf(nodePool))
}

func (v *view) fleet(nodePool string) placement.Fleet {
	return placement.FleetOf(nodePool, lo.Compact(lo.Values(v.Claims)))
}

// keepingShares drops the candidates without which their NodePool would be over a share. Core removes the dearest
// nodes first, and those are the on-demand ones. If together is set, the rest can all go at once.
func (v *view) keepingShares(candidates []*disruption.Candidate, together bool) []*disruption.Candidate {
	fleets := map[string]placement.Fleet{}
	return methods.Keep(candidates, func(c *disruption.Candidate) bool {
		shares, name := v.shares(c.NodePool), c.NodePool.Name
		if !shares.Bind() {
			return true
		}
		if _, known := fleets[name]; !known {
			fleets[name] = v.fleet(name)
		}
		after := fleets[name].Without(v.Claim(c))
		if shares.Worsened(fleets[name], after) {
			return false
		}
		// Core may take any of these and leave the others, so none counts on the room that a spot node's going makes.
		if together && !unavailable.PoolOf(v.Claim(c)).IsSpot() {
			fleets[name] = after
		}
		return true
	})
}

// needsEvacuation reports whether one of core's commands is a move to spot. Such a move has to keep to the shares, and
// its launch often fails. Core would mark the old node at once, and could then launch for its pods at any price.
func needsEvacuation(command disruption.Command) bool {
	return slices.ContainsFunc(command.Replacements, pinnedToSpot)
}

// verdict is what came of trying to begin an evacuation.
type verdict int

const (
	begun verdict = iota
	// notWorthwhile holds until the cluster or the prices change.
	notWorthwhile
	// notNow may be over by the next pass.
	notNow
)

// replaceCommand describes the move that a simulation has planned.
func replaceCommand(candidates []*disruption.Candidate, results scheduling.Results) disruption.Command {
	replacements := lo.Map(results.NewNodeClaims, func(claim *scheduling.NodeClaim, _ int) *disruption.Replacement {
		return &disruption.Replacement{NodeClaim: claim}
	})
	return disruption.Command{Candidates: candidates, Results: results, Replacements: replacements}
}

// stillFree looks at the cluster again after simulations, which may have taken a while, and reports whether the
// candidates can still all go.
func (p *Planner) stillFree(ctx context.Context, candidates []*disruption.Candidate) (*view, bool, error) {
	v, err := p.look(ctx)
	if err != nil {
		return nil, false, err
	}
	free := v.Admit(candidates, func(c *disruption.Candidate) bool {
		return !v.Cordoned(c) && !v.Evacuating(c) && !p.Cluster.IsNodeNominated(c.ProviderID())
	})
	return v, len(free) == len(candidates), nil
}

// evacuateIfStillFree is evacuate for a command that one of the provider's own methods has planned.
func (p *Planner) evacuateIfStillFree(ctx context.Context, command disruption.Command, totals map[string]disruption.NodePoolTotals) (verdict, error) {
	v, free, err := p.stillFree(ctx, command.Candidates)
	if !free {
		return notNow, err
	}
	return p.evacuate(ctx, v, command, totals)
}

// evacuate carries out a command by evacuation, if it saves money and its workloads can bear it.
func (p *Planner) evacuate(ctx context.Context, v *view, command disruption.Command, totals map[string]disruption.NodePoolTotals) (verdict, error) {
	move, saves, err := p.pinToSaving(ctx, v, command, totals)
	if !saves {
		return lo.Ternary(err == nil, notWorthwhile, notNow), err
	}
	return p.replace(ctx, v, command.Candidates, move, "for a lower price")
}

// pinToSaving reports whether the command saves enough money. If so, it has pinned the replacements to what does.
func (p *Planner) pinToSaving(ctx context.Context, v *view, command disruption.Command, totals map[string]disruption.NodePoolTotals) (savings.Move, bool, error) {
	move, err := p.moveOf(ctx, v, command)
	if err == nil {
		move, err = p.withExactSizes(ctx, move)
	}
	if err != nil || !move.Pin() {
		return move, false, err
	}
	approved, _ := disruption.EvaluateBalancedMove(ctx, command, totals)
	return move, approved, nil
}

// moveOf gathers what bears on a command. The move shares the command's replacements.
func (p *Planner) moveOf(ctx context.Context, v *view, command disruption.Command) (savings.Move, error) {
	move := savings.Move{
		Old:   lo.Map(command.Candidates, func(c *disruption.Candidate, _ int) *karpv1.NodeClaim { return v.Claim(c).DeepCopy() }),
		New:   lo.Map(command.Replacements, func(r *disruption.Replacement, _ int) *scheduling.NodeClaim { return r.NodeClaim }),
		Price: command.SourceCost(), NodePools: map[string]savings.NodePool{}, ShapeRanks: v.orders.shapeRanks(command.Candidates),
	}
	names := lo.Map(command.Candidates, func(c *disruption.Candidate, _ int) string { return c.NodePool.Name })
	for _, name := range lo.Union(names, lo.Map(move.New, func(claim *scheduling.NodeClaim, _ int) string { return claim.NodePoolName })) {
		nodePool := &karpv1.NodePool{}
		if err := p.Kube.Get(ctx, client.ObjectKey{Name: name}, nodePool); err != nil {
			return savings.Move{}, fmt.Errorf("reading NodePool %s: %w", name, err)
		}
		spot := (&v1alpha1.OCINodeClassSpec{Spot: v.spot[classNameOf(nodePool)]}).WithDefaults().Spot
		move.NodePools[name] = savings.NodePool{Shares: v.shares(nodePool), Fleet: v.fleet(name), TolerancePercent: int(*spot.PriceTolerancePercent)}
	}
	return move, nil
}

// replace begins the evacuation of a pinned move, if its workloads can bear it. Every voluntary evacuation begins here.
func (p *Planner) replace(ctx context.Context, v *view, candidates []*disruption.Candidate, move savings.Move, purpose string) (verdict, error) {
	pods, err := nodeutils.ReschedulablePods(ctx, p.Kube, lo.Map(move.Old, func(claim *karpv1.NodeClaim, _ int) string { return claim.Status.NodeName })...)
	if err != nil {
		return notNow, fmt.Errorf("listing the pods that would move: %w", err)
	}
	if spare, err := p.Mover.CanSpare(ctx, pods); !spare {
		return notNow, err
	}
	p.Starting(ctx, v.View, candidates, false)
	err = p.Mover.Replace(ctx, karpv1.DisruptionReasonUnderutilized, purpose, move.Old, move.New)
	return lo.Ternary(err == nil, begun, notNow), err
}
