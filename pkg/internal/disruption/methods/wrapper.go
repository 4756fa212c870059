// Package methods wraps the methods of core's disruption loop, so that they obey DrainGroups and the Cordon policy.
// Package consolidate has the method that takes the place of core's consolidation.
package methods

import (
	"context"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Wrapper makes core's disruption methods obey DrainGroups and the Cordon policy.
//
// It needs no lock: core runs one method at a time, and marks a command's nodes in its cluster state before it runs
// the next.
type Wrapper struct {
	Kube     client.Client
	Cluster  *state.Cluster
	Clock    clock.Clock
	Recorder events.Recorder
	Timing   settings.Timing
}

// Wrap returns the methods that core's loop should run in place of the given ones.
func (w *Wrapper) Wrap(methods []disruption.Method, consolidation disruption.Method) ([]disruption.Method, error) {
	var wrapped []disruption.Method
	for _, method := range methods {
		kind, err := coreadapter.KindOf(method)
		if err != nil {
			return nil, err
		}
		switch kind {
		case coreadapter.Repair, coreadapter.StaticDrift, coreadapter.Drift:
			wrapped = append(wrapped, newReplacer(w, method, kind))
		case coreadapter.Emptiness:
			// Consolidation comes first, since it may have a use for an empty node.
			wrapped = append(wrapped, consolidation, emptyCordoned{w}, &emptiness{Method: method, wrapper: w})
		case coreadapter.Consolidation:
		}
	}
	return wrapped, nil
}

// Look reads the cluster as it is now.
func (w *Wrapper) Look(ctx context.Context) (*View, error) {
	groups, err := draingroup.ReadGroups(ctx, w.Kube)
	if err != nil {
		return nil, err
	}
	policies, err := advisory.ReadPolicies(ctx, w.Kube)
	if err != nil {
		return nil, err
	}
	v := &View{groups: groups, policies: policies, nodes: map[string]draingroup.Node{}, Claims: map[string]*karpv1.NodeClaim{}, unmarked: map[string]int{}}
	for n := range w.Cluster.Nodes() {
		v.Claims[n.ProviderID()] = n.NodeClaim
		if _, evacuating := drain.Of(n.NodeClaim); evacuating && !n.MarkedForDeletion() {
			v.unmarked[n.Labels()[karpv1.NodePoolLabelKey]]++
		}
		if node, ok := draingroup.NodeFrom(n); ok {
			v.nodes[n.ProviderID()] = node
		}
	}
	v.deadlines, err = deadline.NewSchedule(ctx, w.Kube, groups, policies, lo.Values(v.nodes), w.Clock.Now())
	return v, err
}

// Begin looks at the cluster for a method that core is about to run. Core does not know of the evacuations that
// consolidation has begun, so it takes those nodes out of the budgets and the candidates.
func (w *Wrapper) Begin(ctx context.Context, budgets map[string]int, candidates []*disruption.Candidate) (*View, []*disruption.Candidate, error) {
	v, err := w.Look(ctx)
	if err != nil {
		return nil, nil, err
	}
	// An earlier method of this pass may have made claims. Until they are launched, a simulation is wrong.
	if !w.Cluster.Synced(ctx) {
		return v, nil, nil
	}
	for nodePool, going := range v.unmarked {
		budgets[nodePool] = max(0, budgets[nodePool]-going)
	}
	return v, Keep(candidates, func(c *disruption.Candidate) bool { return !v.Evacuating(c) }), nil
}

// Starting notes in the groups' status that the candidates are about to be disrupted. A failure does not call that off,
// since a command may have reserved a node. The DrainGroup controller then makes the note a moment later.
func (w *Wrapper) Starting(ctx context.Context, v *View, candidates []*disruption.Candidate, mustGo bool) {
	for _, c := range Keep(candidates, v.Member) {
		start := draingroup.Start{Node: v.nodes[c.ProviderID()], Time: w.Clock.Now(), MustGo: mustGo}
		if err := draingroup.RecordStart(ctx, w.Kube, v.groups, lo.Values(v.nodes), start); err != nil {
			log.FromContext(ctx).Error(err, "failed recording the start of a disruption", "Node", c.Name())
		}
	}
}
