package consolidate

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// mostMerged is the most nodes that one merger replaces. It is core's limit too.
const mostMerged = 100

// merger replaces several on-demand nodes with one new on-demand node, by evacuation, where core cannot:
//
//   - their NodePool allows spot and there is none. Core pins the new node to spot, and then finds no type for it;
//   - they are of a later shape in their NodeClass's order, which core was not shown;
//   - their NodeClass has exact fit, and core would judge the new node by the price of a larger size.
//
// It has the candidates, budget and name of core's multi-node consolidation, and runs just after it.
type merger struct {
	standIn
	// examined is core's consolidation state at the last pass that found nothing, and offered the candidates of that pass.
	examined time.Time
	offered  []string
}

// ComputeCommands begins at most one evacuation.
func (m *merger) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	if !m.planner.Cluster.Synced(ctx) {
		return nil, nil
	}
	v, candidates, err := m.planner.begin(ctx, budgets, candidates)
	if err != nil {
		return nil, err
	}
	batches := m.batches(v, budgets, candidates)
	// A budget or a group can open without any change to core's state, so the candidates are compared too.
	state, began := m.planner.Cluster.ConsolidationState(), m.planner.Clock.Now()
	offered := lo.Map(lo.Flatten(batches), func(c *disruption.Candidate, _ int) string { return c.ProviderID() })
	if state.Equal(m.examined) && slices.Equal(offered, m.offered) {
		return nil, nil
	}
	settled := true
	for _, batch := range batches {
		command, found := m.largestMerger(ctx, v, batch, began.Add(passTimeout))
		if !found {
			continue
		}
		outcome, err := m.planner.evacuateIfStillFree(ctx, command, m.totals)
		if outcome == begun || err != nil {
			return nil, err
		}
		settled = settled && outcome == notWorthwhile
	}
	if settled {
		m.examined, m.offered = state, offered
	}
	return nil, nil
}

// batches returns lists of nodes to try merging, each in core's order and within the groups and budgets. The first
// has all NodePools. The others have one NodePool and one rank of shape each, since nodes that cannot be merged with one
// another would otherwise stand in the way of those that can.
func (m *merger) batches(v *view, budgets map[string]int, candidates []*disruption.Candidate) [][]*disruption.Candidate {
	candidates = methods.Keep(candidates, func(c *disruption.Candidate) bool {
		leftByCore := instancetype.ConstraintsOf(c.NodePool).Allows(karpv1.CapacityTypeSpot) || v.orders.shapeRank(c).Rank() > 0 || m.planner.fitsExactly(c)
		return leftByCore && c.Labels()[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeOnDemand && !v.Cordoned(c) && !m.planner.Rests(c) && !untouchedSinceUpgrade(v.Claim(c))
	})
	slices.SortFunc(candidates, bySavings)
	type kind struct {
		nodePool string
		rank     int
	}
	batches := lo.PartitionBy(candidates, func(c *disruption.Candidate) kind { return kind{c.NodePool.Name, v.orders.shapeRank(c).Rank()} })
	if len(batches) > 1 {
		batches = slices.Insert(batches, 0, candidates)
	}
	return lo.FilterMap(batches, func(batch []*disruption.Candidate, _ int) ([]*disruption.Candidate, bool) {
		batch = lo.Slice(v.Admit(batch, methods.Spend(budgets)), 0, mostMerged)
		return batch, len(batch) > 1
	})
}

// largestMerger looks for the most nodes from the start of the batch that one cheaper node can replace. Each try is a
// simulation, so it drops a third of the nodes at a time. Bisecting would miss mergers, because too few nodes can fail
// as well as too many: two may save nothing where three do.
func (m *merger) largestMerger(ctx context.Context, v *view, batch []*disruption.Candidate, deadline time.Time) (disruption.Command, bool) {
	for n := len(batch); n > 1 && m.planner.Clock.Now().Before(deadline); n -= max(1, n/3) {
		command, found, err := m.plan(ctx, v, batch[:n])
		if err != nil && !methods.NoNodePoolReady(err) {
			log.FromContext(ctx).Error(err, "failed planning a merger of nodes")
		}
		if found {
			return command, true
		}
	}
	return disruption.Command{}, false
}

// plan reports whether the candidates' pods fit on the other nodes and one new node that saves money.
func (m *merger) plan(ctx context.Context, v *view, candidates []*disruption.Candidate) (disruption.Command, bool, error) {
	p := m.planner
	results, err := disruption.SimulateScheduling(v.orders.forReplacing(ctx, candidates...), p.Kube, p.Cluster, p.Mover.Provisioner, p.Clock, p.Recorder,
		[]scheduling.Options{scheduling.IsConsolidationSimulation}, disruption.SimulationOptions{}, candidates...)
	if err != nil || !results.AllNonPendingPodsScheduled() || len(results.NewNodeClaims) != 1 {
		return disruption.Command{}, false, err
	}
	command := replaceCommand(candidates, results)
	pays, err := m.paysOnDemand(ctx, v, command)
	return command, pays, err
}

// paysOnDemand reports whether the merger saves money with an on-demand node. Mergers into spot are left to core.
func (m *merger) paysOnDemand(ctx context.Context, v *view, command disruption.Command) (bool, error) {
	replacement := command.Replacements[0]
	// If one of the nodes could hold all of the pods, deleting the others moves fewer. A new node has to cost less than it.
	for _, c := range command.Candidates {
		isOwnType := func(t *cloudprovider.InstanceType) bool { return t.Name == c.Labels()[corev1.LabelInstanceTypeStable] }
		if !slices.ContainsFunc(replacement.InstanceTypeOptions, isOwnType) {
			continue
		}
		if _, unmet := replacement.RemoveInstanceTypeOptionsByPriceAndMinValues(replacement.Requirements, c.Price); unmet != nil {
			return false, nil
		}
	}
	if !m.planner.beatsKeepingOne(command) {
		return false, nil
	}
	_, saves, err := m.planner.pinToSaving(ctx, v, command, m.totals)
	return saves && replacement.Requirements.Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeOnDemand), err
}
