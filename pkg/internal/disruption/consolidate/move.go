package consolidate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	coremetrics "sigs.k8s.io/karpenter/pkg/metrics"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
)

// stallTimeout is how long a move whose new nodes are ready may get no further.
const stallTimeout = 5 * time.Minute

// move is a plan that is being carried out. It is lost in a restart: the evacuations that have begun then finish by
// themselves, and the rest is planned again.
type move struct {
	steps []*step
	// purpose says what it saves or repairs, and cause why pods leave the nodes that stay.
	purpose, cause string
	// nodes has the names of all that it empties or fills.
	nodes, destinations sets.Set[string]
	// workloads are those of its pods, and known has all the pods that these had before.
	workloads, known sets.Set[types.UID]
	forSpread        bool
	progressed       time.Time
}

// step is what a move does to one node.
type step struct {
	node           string
	routes         []drain.Route
	empties, begun bool
}

type lastMove struct {
	at        time.Time
	forSpread bool
}

// start launches the plan's new nodes, and begins to empty as many of the old as the budgets allow.
func (p *Planner) start(ctx context.Context, f *fleet, plan *plan) error {
	m := &move{
		purpose: lo.CoalesceOrEmpty(plan.repair, fmt.Sprintf("to save $%.4f an hour", plan.Saving)), cause: plan.cause, progressed: p.Clock.Now(),
		forSpread: plan.forSpread, workloads: sets.New[types.UID](), known: sets.New[types.UID](),
	}
	for _, pods := range lo.PartitionBy(plan.moving(), func(p *pod) *node { return p.node }) {
		m.steps = append(m.steps, &step{node: pods[0].node.name, empties: slices.Contains(plan.emptied, pods[0].node), routes: lo.Map(pods, func(p *pod, _ int) drain.Route {
			m.workloads.Insert(p.workload.UID)
			m.known.Insert(lo.Map(p.workload.Pods, func(pod *corev1.Pod, _ int) types.UID { return pod.UID })...)
			return drain.Route{Pod: p.Pod}
		})})
	}
	if !lo.EveryBy(m.steps, f.allows) {
		return nil
	}
	// An evacuation waits for its replacements by itself.
	first := lo.Filter(f.due(m.steps), func(s *step, _ int) bool { return s.empties || len(plan.onClaims) == 0 })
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
	p.moves = append(p.moves, m)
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

// due returns the steps that can begin now. Those that thin a node come first, and take nothing from the budgets.
func (f *fleet) due(steps []*step) []*step {
	thinning := lo.Reject(steps, func(s *step, _ int) bool { return s.empties })
	steps = lo.Filter(lo.CoalesceSliceOrEmpty(thinning, steps), func(s *step, _ int) bool { return !s.begun && f.allows(s) })
	admitted := f.admit(lo.FilterMap(steps, func(s *step, _ int) (*node, bool) { return f.byName[s.node], s.empties }))
	return lo.Filter(steps, func(s *step, _ int) bool { return !s.empties || slices.Contains(admitted, f.byName[s.node]) })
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
func (p *Planner) begin(ctx context.Context, f *fleet, m *move, steps []*step) (err error) {
	for _, s := range steps {
		s.begun, m.progressed = true, p.Clock.Now()
		claim, to := f.byName[s.node].NodeClaim, some(lo.UniqMap(s.routes, func(r drain.Route, _ int) string { return r.To }))
		if s.empties {
			p.publish(claim, corev1.EventTypeNormal, "Evacuating", fmt.Sprintf("Its pods move to %s, %s", to, m.purpose))
		} else {
			p.publish(claim, corev1.EventTypeNormal, m.cause, fmt.Sprintf("%d of its pods move to %s, %s", len(s.routes), to, m.purpose))
			for i, r := range s.routes {
				s.routes[i].Cause, p.moved[r.Pod.UID] = m.cause, lastMove{p.Clock.Now(), m.forSpread}
			}
		}
		if m.purpose == forAPreferredShape {
			err = errors.Join(err, p.countAttempt(ctx, claim))
		}
	}
	return err
}

// advance drops the moves that are over, and begins the steps whose turn has come. It reports whether there were any.
func (p *Planner) advance(ctx context.Context, f *fleet) (began bool, err error) {
	p.moved = lo.PickBy(p.moved, func(uid types.UID, last lastMove) bool {
		return f.pods[uid] != nil || p.Clock.Since(last.at) < p.Timing.RestAfterMove
	})
	p.moves = slices.DeleteFunc(p.moves, func(m *move) bool { return p.review(f, m) })
	for _, m := range p.moves {
		if steps := f.due(m.steps); len(steps) > 0 && f.areReady(m.destinations) {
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

// review notes the move's progress, and reports whether it is over.
func (p *Planner) review(f *fleet, m *move) (over bool) {
	for _, pod := range f.pods {
		if m.workloads.Has(pod.workload.UID) && !m.known.Has(pod.UID) {
			m.known.Insert(pod.UID)
			p.moved[pod.UID], m.progressed = lastMove{p.Clock.Now(), m.forSpread}, p.Clock.Now()
		}
	}
	lost := lo.SomeBy(m.destinations.UnsortedList(), func(name string) bool { return f.byName[name] == nil || f.byName[name].leaving })
	cancelled := slices.ContainsFunc(m.steps, func(s *step) bool {
		return s.begun && s.empties && f.byName[s.node] != nil && !f.byName[s.node].leaving
	})
	if lost || cancelled || p.Clock.Since(m.progressed) > stallTimeout {
		p.fail(m)
		return true
	}
	if !f.areReady(m.destinations) {
		m.progressed = p.Clock.Now()
	}
	m.steps = slices.DeleteFunc(m.steps, func(s *step) bool {
		n := f.byName[s.node]
		overtaken := n == nil || !s.begun && (n.leaving || s.empties && !lo.EveryBy(n.pods, s.has))
		return overtaken || !slices.ContainsFunc(s.routes, func(r drain.Route) bool { return f.present.Has(r.Pod.UID) })
	})
	return len(m.steps) == 0
}

// fail keeps the same plan from being made again at once. Not every failure makes an offering unavailable.
func (p *Planner) fail(m *move) {
	p.failed = lo.PickBy(p.failed, func(_ string, until time.Time) bool { return p.Clock.Now().Before(until) })
	for _, s := range m.steps {
		p.failed[s.node] = p.Clock.Now().Add(p.Timing.UnavailableTTL)
	}
}

func (p *Planner) setRoutes() {
	steps := lo.FlatMap(p.moves, func(m *move, _ int) []*step { return m.steps })
	p.Mover.SetRoutes(lo.FlatMap(steps, func(s *step, _ int) []drain.Route { return s.routes }))
}

func (p *Planner) publish(about client.Object, eventType, reason, message string) {
	p.Recorder.Publish(events.Event{InvolvedObject: about, Type: eventType, Reason: reason, Message: message, DedupeValues: []string{string(about.GetUID()), message}})
}
