package methods

import (
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// emptiness wraps core's removal of empty nodes, which sleeps for 15 seconds between choosing and returning a command.
type emptiness struct {
	disruption.Method
	wrapper *Wrapper
	// hidden is the provider IDs that core was last kept from seeing.
	hidden sets.Set[string]
}

// ComputeCommands shows core only what may go, and counts again once core has slept.
func (m *emptiness) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	v, candidates, err := m.wrapper.Begin(ctx, budgets, candidates)
	if err != nil {
		return nil, err
	}
	// A group's slot does not go to a node that its NodePool's budget will keep anyway. Such a node is still shown if
	// it needs no slot, so that core knows that a budget is in the way.
	withinBudget := Spend(budgets)
	slices.SortFunc(candidates, func(a, b *disruption.Candidate) int { return strings.Compare(a.Name(), b.Name()) })
	shown := v.Admit(candidates, func(c *disruption.Candidate) bool { return !v.Cordoned(c) && (withinBudget(c) || !v.Member(c)) })

	// Core stops looking once it has found nothing to do, and does not know that a group was edited or a cordon lifted.
	id := func(c *disruption.Candidate, _ int) string { return c.ProviderID() }
	if m.hidden.HasAny(lo.Map(shown, id)...) {
		m.wrapper.Cluster.MarkUnconsolidated()
	}
	m.hidden = sets.New(lo.Map(candidates, id)...).Delete(lo.Map(shown, id)...)

	commands, err := m.Method.ComputeCommands(ctx, budgets, shown...)
	if err != nil || len(commands) == 0 {
		return nil, err
	}
	if v, err = m.wrapper.Look(ctx); err != nil {
		return nil, err
	}
	commands[0].Candidates = v.Admit(commands[0].Candidates, func(c *disruption.Candidate) bool { return !v.Cordoned(c) && !v.Evacuating(c) })
	m.wrapper.Starting(ctx, v, commands[0].Candidates, false)
	return commands[:1], nil
}
