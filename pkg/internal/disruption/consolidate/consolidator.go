package consolidate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// declineFor is how long a node is left alone after its move proved not worth making. It equals the longest that core
// waits before it reconsiders consolidation.
const declineFor = 5 * time.Minute

// consolidator wraps a method that saves money. These sleep for 15 seconds between choosing and returning a command.
type consolidator struct {
	standIn
	kind coreadapter.MethodKind
	// hidden is the provider IDs that core was last kept from seeing.
	hidden   sets.Set[string]
	declined map[string]time.Time
}

// SetNodePoolTotals passes on what the Balanced policy scores a move against.
func (m *consolidator) SetNodePoolTotals(totals map[string]disruption.NodePoolTotals) {
	m.totals = totals
	if setter, ok := m.Method.(disruption.NodePoolTotalsSetter); ok {
		setter.SetNodePoolTotals(totals)
	}
}

// ComputeCommands shows core only what may go, and counts again once core has slept.
func (m *consolidator) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	// An earlier method of this pass may have begun an evacuation. Until its claims are launched, a simulation is wrong.
	if !m.planner.Cluster.Synced(ctx) {
		return nil, nil
	}
	v, candidates, err := m.planner.begin(ctx, budgets, candidates)
	if err != nil {
		return nil, err
	}
	shown := m.show(v, budgets, candidates)
	m.reconsider(candidates, shown)
	if len(shown) == 0 {
		return nil, nil
	}
	commands, err := m.Method.ComputeCommands(v.orders.forCore(placement.ForConsolidation(ctx), shown), budgets, shown...)
	if methods.NoNodePoolReady(err) {
		return nil, nil
	}
	if err != nil || len(commands) == 0 {
		return nil, err
	}
	if v, err = m.planner.look(ctx); err != nil {
		return nil, err
	}
	chosen := lo.FlatMap(commands, func(c disruption.Command, _ int) []*disruption.Candidate { return c.Candidates })
	allowed := sets.New(v.Admit(chosen, func(c *disruption.Candidate) bool { return !v.Cordoned(c) && !v.Evacuating(c) })...)
	commands = lo.FilterMap(commands, func(command disruption.Command, _ int) (disruption.Command, bool) {
		left := methods.Keep(command.Candidates, allowed.Has)
		if m.kind == coreadapter.Emptiness {
			command.Candidates = left
			return command, len(left) > 0
		}
		// The replacement was sized for all of the command's nodes.
		return command, len(left) == len(command.Candidates) && m.worthwhile(ctx, v, command)
	})
	if len(commands) == 1 && needsEvacuation(commands[0]) {
		// A move that has to wait is declined too. The splitter takes it up as soon as it can begin.
		outcome, err := m.planner.evacuate(ctx, v, commands[0], m.totals)
		if outcome != begun && err == nil {
			m.decline(commands[0])
		}
		return nil, err
	}
	m.planner.Starting(ctx, v.View, methods.CandidatesOf(commands), false)
	return commands, nil
}

func (m *consolidator) show(v *view, budgets map[string]int, candidates []*disruption.Candidate) []*disruption.Candidate {
	maps.DeleteFunc(m.declined, func(_ string, at time.Time) bool { return m.planner.Clock.Since(at) > declineFor })
	shown := methods.Keep(candidates, func(c *disruption.Candidate) bool {
		return !v.Cordoned(c) && !m.planner.Rests(c) && m.declined[c.ProviderID()].IsZero()
	})
	if m.kind != coreadapter.Emptiness {
		shown = v.keepingShares(shown, m.kind == coreadapter.MultiNodeConsolidation)
	}
	if m.kind == coreadapter.SingleNodeConsolidation || !slices.ContainsFunc(shown, v.Member) {
		return v.WithRoom(shown, false)
	}
	// Slots go in core's own order, and not to a node that its NodePool's budget will keep anyway. Such a node is
	// still shown if it needs no slot, so that core knows that a budget is in the way.
	slices.SortStableFunc(shown, bySavings)
	withinBudget := methods.Spend(budgets)
	return v.Admit(shown, func(c *disruption.Candidate) bool { return withinBudget(c) || !v.Member(c) })
}

// bySavings is core's order of candidates, with names to break ties.
func bySavings(a, b *disruption.Candidate) int {
	return cmp.Or(cmp.Compare(b.SavingsRatio(), a.SavingsRatio()), cmp.Compare(a.Name(), b.Name()))
}

// reconsider wakes core when a hidden node comes into view. Core stops looking once it has found nothing to do, and
// does not know that a group was edited, a member recovered or a cordon was lifted.
func (m *consolidator) reconsider(all, shown []*disruption.Candidate) {
	id := func(c *disruption.Candidate, _ int) string { return c.ProviderID() }
	visible := lo.Map(shown, id)
	if m.hidden.HasAny(visible...) {
		m.planner.Cluster.MarkUnconsolidated()
	}
	m.hidden = sets.New(lo.Map(all, id)...).Delete(visible...)
}

// worthwhile frees a command from exhausted spot and keeps it to the order of shapes, and reports whether it still pays.
func (m *consolidator) worthwhile(ctx context.Context, v *view, command disruption.Command) bool {
	pinned := pinnedToExhaustedSpot(command)
	pays := (!pinned || unpin(command)) && v.orders.removeStepsDown(command) && m.planner.beatsKeepingOne(command)
	if pays && pinned {
		// Core scored the pinned replacement as free, since it had no offering to price it by.
		pays, _ = disruption.EvaluateBalancedMove(ctx, command, m.totals)
	}
	if !pays {
		m.decline(command)
	}
	return pays
}

// decline keeps the command's nodes from core for a while. Core returns the first move that it finds, so this one
// would hide all others.
func (m *consolidator) decline(command disruption.Command) {
	for _, c := range command.Candidates {
		m.declined[c.ProviderID()] = m.planner.Clock.Now()
	}
}
