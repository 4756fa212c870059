package methods

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

// replacer wraps a method that replaces nodes which have to go.
type replacer struct {
	disruption.Method
	wrapper *Wrapper
	kind    coreadapter.MethodKind
	// tried is when each node last got a command, by provider ID. One that comes back has failed, and core would
	// choose it again for ever.
	tried map[string]time.Time
}

func newReplacer(wrapper *Wrapper, method disruption.Method, kind coreadapter.MethodKind) *replacer {
	return &replacer{Method: method, wrapper: wrapper, kind: kind, tried: map[string]time.Time{}}
}

// ComputeCommands offers core the candidates that may go, turn by turn, until it has a command.
func (r *replacer) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	v, candidates, err := r.wrapper.Begin(ctx, budgets, candidates)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(r.tried, func(id string, _ time.Time) bool { return v.Claims[id] == nil })

	candidates = v.WithRoom(candidates, r.kind == coreadapter.Repair)
	if r.kind != coreadapter.Repair {
		if candidates, err = r.due(ctx, v, candidates); err != nil {
			return nil, err
		}
	}
	for _, turn := range r.turns(v, candidates) {
		commands, err := r.Method.ComputeCommands(ctx, budgets, turn...)
		if NoNodePoolReady(err) {
			commands, err = lo.Ternary(r.kind == coreadapter.Drift, removeEmpty(budgets, turn), nil), nil
		}
		if err != nil {
			return nil, err
		}
		if len(commands) > 0 {
			return r.confirm(ctx, v, commands)
		}
	}
	return nil, nil
}

// due drops the drifted nodes that are cordoned, and those that only the Advisor wants gone and that should stay for now.
func (r *replacer) due(ctx context.Context, v *View, candidates []*disruption.Candidate) ([]*disruption.Candidate, error) {
	var pdbs pdb.Limits
	var due []*disruption.Candidate
	for _, c := range candidates {
		// The condition outlives its cause until core next asks the Advisor.
		reason := advisory.DriftReason(c.NodeClaim)
		stale := reason == advisory.MaintenanceDue && !v.policies.ReplacesForMaintenance(v.Claim(c)) || reason == advisory.ExpiryDue && !v.Member(c)
		if stale || v.Cordoned(c) || drain.IsResting(c.NodeClaim, r.wrapper.Clock.Now()) && !c.IsEmpty() {
			continue
		}
		if reason != advisory.MaintenanceDue && reason != advisory.ExpiryDue {
			due = append(due, c)
			continue
		}
		// Core overlooks protected pods on a node with a grace period, which would force them off days early.
		var err error
		if pdbs == nil {
			if pdbs, err = pdb.NewLimits(ctx, r.wrapper.Kube); err != nil {
				return nil, fmt.Errorf("reading PodDisruptionBudgets: %w", err)
			}
		}
		switch _, err = c.ValidatePodsDisruptable(ctx, r.wrapper.Kube, pdbs, r.wrapper.Clock, r.wrapper.Recorder); {
		case err == nil:
			due = append(due, c)
		case state.IsPodBlockEvictionError(err):
			r.wrapper.Recorder.Publish(events.Event{
				InvolvedObject: c.NodeClaim, Type: corev1.EventTypeNormal, Reason: "WaitingForPods", DedupeValues: []string{string(c.NodeClaim.UID)},
				Message: fmt.Sprintf("Not replaced (%s) before its deadline while %v", reason, err),
			})
		default:
			return nil, fmt.Errorf("reading the pods of node %s: %w", c.Name(), err)
		}
	}
	return due, nil
}

// turns orders the candidates: those with a deadline, then the rest in core's order, then those that failed before.
// Core sorts whatever it is given, so a candidate keeps its place only by having a turn of its own.
func (r *replacer) turns(v *View, candidates []*disruption.Candidate) [][]*disruption.Candidate {
	drainAt := func(c *disruption.Candidate) time.Time {
		return deadline.Of(v.Claim(c), v.policies.Of(v.Claim(c))).DrainAt
	}
	var urgent, ordinary, single, failed []*disruption.Candidate
	for _, c := range candidates {
		switch {
		case !r.tried[c.ProviderID()].IsZero():
			failed = append(failed, c)
		case r.kind != coreadapter.Repair && !drainAt(c).IsZero():
			urgent = append(urgent, c)
		case r.kind == coreadapter.StaticDrift && v.Member(c):
			// Static drift takes as many as the budget allows.
			single = append(single, c)
		default:
			ordinary = append(ordinary, c)
		}
	}
	slices.SortFunc(urgent, func(a, b *disruption.Candidate) int {
		return cmp.Or(drainAt(a).Compare(drainAt(b)), cmp.Compare(a.Name(), b.Name()))
	})
	slices.SortFunc(failed, func(a, b *disruption.Candidate) int {
		return r.tried[a.ProviderID()].Compare(r.tried[b.ProviderID()])
	})
	turns := lo.Chunk(urgent, 1)
	if len(ordinary) > 0 {
		turns = append(turns, ordinary)
	}
	return slices.Concat(turns, lo.Chunk(single, 1), lo.Chunk(failed, 1))
}

// confirm has the last word on commands that are about to start.
func (r *replacer) confirm(ctx context.Context, v *View, commands []disruption.Command) ([]disruption.Command, error) {
	chosen := lo.FlatMap(commands, func(c disruption.Command, _ int) []*disruption.Candidate { return c.Candidates })
	// Drift's simulations can take a while. The other two have reserved a node or begun a reboot, so theirs must stand.
	if r.kind == coreadapter.Drift {
		var err error
		if v, err = r.wrapper.Look(ctx); err != nil {
			return nil, err
		}
		if len(v.WithRoom(chosen, false)) < len(chosen) || slices.ContainsFunc(chosen, v.Cordoned) {
			return nil, nil
		}
	}
	r.wrapper.Starting(ctx, v, chosen, r.kind != coreadapter.Repair)
	now := r.wrapper.Clock.Now()
	for _, c := range chosen {
		r.tried[c.ProviderID()] = now
		// A budget can close after the drain has begun. Core keeps a termination time that is already set, so with
		// this one the NodePool's grace period forces no pod off before the window.
		window := notice.MaintenanceOf(v.Claim(c)).Window
		if r.kind != coreadapter.Repair && advisory.DriftReason(c.NodeClaim) == advisory.MaintenanceDue && !window.IsZero() {
			c.TerminationGracePeriod = new(max(0, window.Sub(now)))
		}
	}
	return commands, nil
}
