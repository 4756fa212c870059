package standbynodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
)

// Planning for so many pods takes a second or two, so each such number puts the next review off by a further poll interval.
const podsPerInterval = 1000

// review brings each NodePool's standby nodes in line with its pods, and stores the outlook for a storm.
func (r *round) review(ctx context.Context, h *history) error {
	if r.class == nil {
		return nil
	}
	h.nextReview = r.Clock.Now().Add(r.Timing.PollInterval)
	nodes, spotOnly, err := r.spotNodes(ctx)
	if err != nil {
		return err
	}
	needs, err := r.planStorm(ctx, nodes)
	if err != nil {
		return err
	}
	stored, spec := lo.FromPtr(r.nodeClass.Status.Storm), r.nodeClass.Spec.Standby
	boot, start := standby.Measure(r.claims)
	situation := standby.Situation{
		Notice: lo.Ternary(r.HasStream, r.Timing.PreemptionNotice, 0), SpotPercent: spec.SpotPercent,
		BootSeconds: cmp.Or(boot, stored.BootSeconds), StartSeconds: cmp.Or(start, stored.StartSeconds),
		SpotPods: spotOnly + lo.SumBy(nodes, func(n spotNode) int { return len(n.pods) }), SpotOnly: spotOnly,
	}
	for _, node := range nodes {
		if pool := r.nodePools[node.nodePool]; pool != nil && len(node.pods) > 0 && !allowsOnDemand(pool) {
			situation.SpotOnlyNodePool = max(situation.SpotOnlyNodePool, pool.Name)
		}
	}
	var errs []error
	planned, trends := 0, map[string]*trend{}
	for _, name := range slices.Sorted(maps.Keys(r.nodePools)) {
		if r.whyUnwanted(name) != "" {
			continue
		}
		pool := r.nodePools[name]
		trends[name] = lo.CoalesceOrEmpty(h.trends[name], &trend{interval: r.Timing.PollInterval})
		result, err := r.balance(ctx, pool, needs[name], trends[name])
		errs, planned, situation.Covered = append(errs, err), planned+podsOf(needs[name]), situation.Covered+result.covered
		if result.obstacle != nil && situation.Obstacle == "" {
			situation.Obstacle = fmt.Sprintf("NodePool %s lacks standby nodes, because %v.", name, result.obstacle)
		}
	}
	h.trends, h.nextReview = trends, h.nextReview.Add(time.Duration(planned/podsPerInterval)*r.Timing.PollInterval)
	if spec.SpotPercent > 0 && planned < situation.SpotPods-spotOnly && situation.Obstacle == "" {
		situation.Obstacle = "No NodePool of this NodeClass could launch an on-demand node for some of the spot pods: check its requirements and limits."
	}
	if outlook := situation.Outlook(); outlook != stored {
		errs = append(errs, r.Update(ctx, r.nodeClass.Name, func(class *v1alpha1.OCINodeClass) { class.Status.Storm = &outlook }))
	}
	return errors.Join(errs...)
}

// inStorm reports whether any node of the NodeClass is being preempted.
func (r *round) inStorm() bool {
	return slices.ContainsFunc(r.claims, func(claim *karpv1.NodeClaim) bool { return claim.Annotations[v1alpha1.AnnotationPreempted] != "" })
}
