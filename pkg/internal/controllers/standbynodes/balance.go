package standbynodes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// mostNodes bounds the standby nodes of one NodeClass, whose status must hold them all.
const mostNodes = 200

var (
	errTooMany  = fmt.Errorf("a NodeClass keeps at most %d: allow larger nodes, or use several NodeClasses", mostNodes)
	errYielded  = errors.New("they were given up to make room under a service limit or quota: raise it")
	errNotReady = errors.New("the NodeClass is not ready")
)

// candidate is a standby node, or a launch that will become one.
type candidate struct {
	v1alpha1.StandbyNode
	// ageing says that it is in the last tenth of its life, in which its successor is prepared.
	ageing bool
	// serves is by the index of the need.
	serves []bool
}

// balanced is how one NodePool stands.
type balanced struct {
	// covered is how many pods have room on standby nodes that could be started now.
	covered int
	// obstacle is why missing ones are not launched.
	obstacle error
}

// balance launches the standby nodes that a NodePool lacks, and discards those that it has long had no need of.
func (r *round) balance(ctx context.Context, pool *karpv1.NodePool, planned []need, t *trend) (balanced, error) {
	offered, err := r.Chooser.Offered(ctx, pool, r.class)
	if err != nil {
		return balanced{}, err
	}
	needs := wanted(planned, r.nodeClass.Spec.Standby, pool)
	needs = append(needs, smallBeside(needs, pool, offered)...)
	all, launching, err := r.candidates(ctx, pool.Name, needs)
	if err != nil {
		return balanced{}, err
	}
	assign := func(among []candidate) []int {
		return match(len(needs), len(among), func(need, node int) bool { return among[node].serves[need] })
	}
	stopped := lo.Filter(all, func(c candidate, _ int) bool { return c.State == v1alpha1.StandbyStopped })
	now := assign(stopped)
	result := balanced{covered: podsOf(lo.Filter(needs, func(_ need, i int) bool { return now[i] != none }))}

	soon := assign(lo.Reject(all, func(c candidate, _ int) bool { return c.ageing }))
	missing := lo.Filter(needs, func(_ need, i int) bool { return soon[i] == none })
	var claims []*karpv1.NodeClaim
	for _, n := range missing {
		if claim, obstacle := claimToPrepare(n, pool, offered); obstacle != nil {
			result.obstacle = obstacle
		} else {
			claims = append(claims, claim)
		}
	}
	if room, obstacle := r.roomToLaunch(); room < len(claims) {
		claims, result.obstacle = claims[:room], obstacle
	}
	if len(claims) == 0 && len(stopped) == len(all) && !launching {
		t.batches = 0
	}
	var errs []error
	// It is not known yet which needs an unlaunched claim will serve.
	if !launching && t.mayLaunch(r.Clock.Now(), len(claims), podsOf(needs), r.inStorm()) {
		errs = append(errs, r.launch(ctx, claims))
	}

	// During a shortage of on-demand nothing can be planned, and a standby node that was removed could not be replaced.
	if _, obstacle := claimToPrepare(need{claim: anyClaimOf(pool)}, pool, offered); !errors.Is(obstacle, errUnavailable) {
		errs = append(errs, r.discardSurplus(ctx, stopped, now, r.demandOf(planned, pool), t))
	}
	return result, errors.Join(errs...)
}

// discardSurplus takes the indexes of those of the stopped standby nodes that have a need.
func (r *round) discardSurplus(ctx context.Context, stopped []candidate, matched []int, d demand, t *trend) error {
	id := func(c candidate, _ int) string { return c.InstanceID }
	needed, others := lo.FilterReject(stopped, func(_ candidate, i int) bool { return slices.Contains(matched, i) })
	surplus := t.surplus(r.Clock.Now(), d, lo.Map(needed, id), lo.Map(others, id))
	var errs []error
	for _, c := range others {
		if c.ageing || slices.Contains(surplus, c.InstanceID) {
			errs = append(errs, r.discard(ctx, c.StandbyNode, "its NodePool no longer needs it"))
		}
	}
	return errors.Join(errs...)
}

// candidates returns a NodePool's standby nodes in the order in which to keep them, and whether a further one has yet to be launched.
func (r *round) candidates(ctx context.Context, nodePool string, needs []need) (all []candidate, launching bool, err error) {
	for _, node := range r.nodeClass.Status.StandbyNodes {
		if node.NodePool == nodePool && (node.State == v1alpha1.StandbyStopped || node.State == v1alpha1.StandbyStopping) {
			all = append(all, candidate{StandbyNode: node, ageing: r.Clock.Since(node.Since.Time) > r.class.Spec.Standby.MaxAge.Duration/10*9})
		}
	}
	young, ageing := lo.FilterReject(all, func(c candidate, _ int) bool { return !c.ageing })
	all = append(young, ageing...)
	for _, claim := range r.preparing() {
		if standby.PreparedFor(claim) != nodePool {
			continue
		}
		record, _ := placement.RecordOf(claim)
		record.FaultDomain = claim.Labels[v1alpha1.LabelFaultDomain]
		all, launching = append(all, candidate{StandbyNode: v1alpha1.StandbyNode{Launch: record.Annotation()}}), launching || claim.Status.ProviderID == ""
	}
	records := lo.Map(all, func(c candidate, _ int) placement.Record { return standby.LaunchOf(c.StandbyNode) })
	for _, n := range needs {
		// Create asks the same question of the same plan.
		plan, err := r.Chooser.Plan(ctx, n.claim, r.class)
		if err != nil {
			return nil, false, err
		}
		for i := range all {
			_, serves := plan.Startable(records[i])
			all[i].serves = append(all[i].serves, serves)
		}
	}
	return all, launching, nil
}

// roomToLaunch returns how many more standby nodes the NodeClass may have now, and why no more.
func (r *round) roomToLaunch() (int, error) {
	switch {
	case !r.nodeClass.StatusConditions().Root().IsTrue():
		return 0, errNotReady
	case !r.yielded.IsZero() && r.Clock.Since(r.yielded) < r.Timing.LimitTTL,
		slices.ContainsFunc(r.nodeClass.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool { return node.Reason == standby.ReasonYielded }):
		return 0, errYielded
	default:
		return max(mostNodes-len(r.nodeClass.Status.StandbyNodes)-len(r.preparing()), 0), errTooMany
	}
}

func (r *round) launch(ctx context.Context, claims []*karpv1.NodeClaim) error {
	for _, claim := range claims {
		if err := r.Kube.Create(ctx, claim); err != nil {
			return fmt.Errorf("making a NodeClaim for a standby node: %w", err)
		}
		r.claims = append(r.claims, claim)
	}
	return nil
}
