package consolidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	coremetrics "sigs.k8s.io/karpenter/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
)

// giveUpAfter is how long a plan whose new nodes are ready may get no further.
const giveUpAfter = 5 * time.Minute

// activePlan is a plan that is being carried out. It is lost in a restart: the evacuations that have begun then finish by
// themselves, and the rest is planned again.
type activePlan struct {
	steps   []*step
	aim     aim
	purpose string
	// nodes has the names of all that it empties or fills.
	nodes, destinations sets.Set[string]
	workloads           sets.Set[types.UID]
	// unavailable is what was unavailable when it was made.
	unavailable *unavailable.View
	// left is how many of its pods have yet to go, and progressed when it last got further.
	left       int
	progressed time.Time
}

// step is what a plan does to one node.
type step struct {
	node           string
	turn           int
	routes         []drain.Route
	empties, begun bool
}

// start launches the plan's new nodes, and begins to empty as many of the old as the budgets allow.
func (p *Planner) start(ctx context.Context, f *fleet, plan *plan) error {
	m := &activePlan{aim: plan.aim, purpose: plan.purpose, unavailable: p.Unavailable.View(), progressed: p.Clock.Now(), workloads: sets.New[types.UID]()}
	for _, pods := range lo.PartitionBy(slices.Concat(plan.turns...), func(p *pod) *node { return p.node }) {
		turn := slices.IndexFunc(plan.turns, func(turn []*pod) bool { return slices.Contains(turn, pods[0]) })
		m.steps = append(m.steps, &step{node: pods[0].node.name, turn: turn, empties: slices.Contains(plan.emptied, pods[0].node), routes: lo.Map(pods, func(p *pod, _ int) drain.Route {
			m.workloads.Insert(p.workload.UID)
			return drain.Route{Pod: p.Pod}
		})})
	}
	if !lo.EveryBy(m.steps, f.allows) {
		return nil
	}
	// Each node is paid for until it goes, and the last may find its room taken.
	slices.SortStableFunc(m.steps, func(a, b *step) int {
		return cmp.Or(a.turn-b.turn, cmp.Compare(f.byName[b.node].Price, f.byName[a.node].Price))
	})
	// An evacuation waits for its replacements by itself.
	first := lo.Filter(f.due(m.thisTurn()), func(s *step, _ int) bool { return s.empties || len(plan.onClaims) == 0 })
	if len(first) == 0 && len(plan.thinned) == 0 {
		return nil
	}
	names, err := p.evacuate(ctx, f, first, plan.results.NewNodeClaims)
	if err != nil {
		p.fail(m)
		return err
	}
	to := lo.MapEntries(plan.onNodes, func(p *pod, n *node) (types.UID, string) { return p.UID, n.name })
	for i, claim := range plan.results.NewNodeClaims {
		for _, pod := range plan.onClaims[claim] {
			to[pod.UID] = names[i]
		}
	}
	m.destinations, m.nodes = sets.New(lo.Values(to)...), sets.New(lo.Values(to)...)
	for _, s := range m.steps {
		m.nodes.Insert(s.node)
		for i, r := range s.routes {
			s.routes[i].To = to[r.Pod.UID]
		}
	}
	p.active = append(p.active, m)
	log.FromContext(ctx).Info("moving pods", "purpose", m.purpose, "pods", len(to), "removed", len(plan.emptied), "replacements", names)
	return p.begin(ctx, f, m, first)
}

// allows reports whether the step could begin, if it were the only one.
func (f *fleet) allows(s *step) bool {
	n := f.byName[s.node]
	if n != nil && s.empties {
		return n.mayGo && lo.EveryBy(n.pods, s.has)
	}
	return n != nil && n.open && !slices.ContainsFunc(n.pods, func(p *pod) bool { return p.protected && s.has(p) })
}

func (s *step) has(p *pod) bool {
	return slices.ContainsFunc(s.routes, func(r drain.Route) bool { return r.Pod.UID == p.UID })
}

// thisTurn returns the steps whose turn it is.
func (m *activePlan) thisTurn() []*step {
	return lo.Filter(m.steps, func(s *step, _ int) bool { return s.turn == m.steps[0].turn })
}

// due returns those of a turn's steps that can begin now. Those that thin a node keep to the size of DrainGroups, and
// take nothing from a budget, which counts nodes that go.
func (f *fleet) due(steps []*step) []*step {
	begun, waiting := lo.FilterReject(steps, func(s *step, _ int) bool { return s.begun })
	waiting = lo.Filter(waiting, func(s *step, _ int) bool { return f.allows(s) })
	nodesOf := func(steps []*step) []*node {
		return lo.Map(steps, func(s *step, _ int) *node { return f.byName[s.node] })
	}
	var admitted []*node
	if !steps[0].empties {
		admitted = f.withinGroups(nodesOf(slices.Concat(begun, waiting)), func(*disruption.Candidate) bool { return true })
	} else {
		admitted = f.admit(nodesOf(waiting))
	}
	return lo.Filter(waiting, func(s *step, _ int) bool { return slices.Contains(admitted, f.byName[s.node]) })
}

// evacuate hands the nodes that the steps empty to the Mover, and returns the names of the replacements.
func (p *Planner) evacuate(ctx context.Context, f *fleet, steps []*step, replacements []*scheduling.NodeClaim) ([]string, error) {
	nodes := lo.FilterMap(steps, func(s *step, _ int) (*node, bool) { return f.byName[s.node], s.empties })
	if len(nodes) > 0 {
		p.Starting(ctx, f.view, candidatesOf(nodes), false)
		disruption.DecisionsPerformedTotal.Inc(map[string]string{
			"decision":                        string(lo.Ternary(len(replacements) > 0, disruption.ReplaceDecision, disruption.DeleteDecision)),
			coremetrics.ReasonLabel:           "underutilized",
			disruption.ConsolidationTypeLabel: lo.Ternary(len(nodes) > 1, disruption.MultiNodeConsolidationType, disruption.SingleNodeConsolidationType).Name,
		})
	}
	return p.Mover.Replace(ctx, lo.Map(nodes, func(n *node, _ int) *karpv1.NodeClaim { return n.NodeClaim }), replacements)
}

// begin notes that the steps are under way, and says why.
func (p *Planner) begin(ctx context.Context, f *fleet, m *activePlan, steps []*step) (err error) {
	for _, s := range steps {
		s.begun, m.progressed = true, p.Clock.Now()
		claim, to := f.byName[s.node].NodeClaim, some(lo.Uniq(lo.Map(s.routes, func(r drain.Route, _ int) string { return r.To })))
		if s.empties {
			p.Mover.Publish(claim, corev1.EventTypeNormal, "Evacuating", fmt.Sprintf("Its pods move to %s, %s", to, m.purpose))
		} else {
			cause := lo.Ternary(m.aim == roomForDaemonSet, drain.CauseDaemonSet, drain.CauseSpreading)
			p.Mover.Publish(claim, corev1.EventTypeNormal, cause, fmt.Sprintf("%d of its pods move to %s, %s", len(s.routes), to, m.purpose))
			for i := range s.routes {
				s.routes[i].Cause = cause
			}
		}
		if m.aim == preferredShape {
			err = errors.Join(err, p.countAttempt(ctx, claim))
		}
	}
	return err
}

// advance drops the plans that are over, and begins the steps whose turn has come. It reports whether there were any.
func (p *Planner) advance(ctx context.Context, f *fleet) (began bool, err error) {
	p.stayed = lo.PickBy(p.stayed, func(uid types.UID, _ moves.Move) bool { return f.present.Has(uid) })
	p.active = slices.DeleteFunc(p.active, func(m *activePlan) bool { return p.review(f, m) })
	for _, m := range p.active {
		if steps := f.due(m.thisTurn()); len(steps) > 0 && f.areReady(m.destinations) {
			if _, err := p.evacuate(ctx, f, steps, nil); err != nil {
				return true, err
			}
			return true, p.begin(ctx, f, m, steps)
		}
	}
	return false, nil
}

func (f *fleet) areReady(names sets.Set[string]) bool {
	return lo.EveryBy(names.UnsortedList(), func(name string) bool { return f.byName[name].Initialized() })
}

func (f *fleet) isPresent(r drain.Route) bool { return f.present.Has(r.Pod.UID) }

func (f *fleet) hasRoom(r drain.Route) bool {
	pod, to := f.pods[r.Pod.UID], f.byName[r.To]
	return pod == nil || !to.Initialized() || resources.Fits(pod.requests, to.Available())
}

// review notes the plan's progress, and reports whether it is over.
func (p *Planner) review(f *fleet, m *activePlan) (over bool) {
	lost := lo.SomeBy(m.destinations.UnsortedList(), func(name string) bool { return f.byName[name] == nil || f.byName[name].leaving })
	cancelled := slices.ContainsFunc(m.steps, func(s *step) bool {
		return s.begun && s.empties && f.byName[s.node] != nil && !f.byName[s.node].leaving
	})
	if lost || cancelled || p.Clock.Since(m.progressed) > giveUpAfter {
		p.fail(m)
		return true
	}
	// Other pods may have taken the room. The Mover cancels an evacuation for that, but just leaves a pod whose node stays.
	if slices.ContainsFunc(m.thisTurn(), func(s *step) bool { return !s.empties && !lo.EveryBy(s.routes, f.hasRoom) }) {
		return true
	}
	if left := lo.CountBy(m.routes(), f.isPresent); left != m.left || !f.areReady(m.destinations) {
		m.left, m.progressed = left, p.Clock.Now()
	}
	m.steps = slices.DeleteFunc(m.steps, func(s *step) bool {
		n := f.byName[s.node]
		overtaken := n == nil || !s.begun && (n.leaving || s.empties && !lo.EveryBy(n.pods, s.has))
		return overtaken || !slices.ContainsFunc(s.routes, f.isPresent)
	})
	return len(m.steps) == 0
}

// fail keeps the same plan from being made again at once. If the failure made an offering unavailable, the next is another.
func (p *Planner) fail(m *activePlan) {
	for _, r := range m.routes() {
		if r.Cause != "" && p.Clock.Since(m.progressed) > giveUpAfter {
			p.stayed[r.Pod.UID] = moves.Move{Reason: r.Cause, Time: p.Clock.Now()}
		}
	}
	if p.Unavailable.View() != m.unavailable {
		return
	}
	p.failed = lo.PickBy(p.failed, func(_ string, until time.Time) bool { return p.Clock.Now().Before(until) })
	for _, s := range m.steps {
		p.failed[s.node] = p.Clock.Now().Add(p.Timing.UnavailableTTL)
	}
}

func (m *activePlan) routes() []drain.Route {
	return lo.FlatMap(m.steps, func(s *step, _ int) []drain.Route { return s.routes })
}

func (p *Planner) setRoutes() {
	p.Mover.SetRoutes(lo.FlatMap(p.active, func(m *activePlan, _ int) []drain.Route { return m.routes() }))
}
