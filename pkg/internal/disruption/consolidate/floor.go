package consolidate

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// floorOf returns how many of a workload's pods must not be on spot. The highest share of the NodeClasses that it runs on counts.
func floorOf(w *drain.Workload, pods []*pod) int {
	var percent int32
	for _, p := range lo.UniqBy(pods, func(p *pod) *nodePool { return p.node.nodePool }) {
		if pool := p.node.nodePool; pool != nil && pool.class.Spot.MinOnDemandReplicasPercent != nil && instancetype.ConstraintsOf(pool.NodePool).Allows(karpv1.CapacityTypeOnDemand) {
			percent = max(percent, *pool.class.Spot.MinOnDemandReplicasPercent)
		}
	}
	if w.Replicas < 2 || percent == 0 || !scheduling.NewStrictPodRequirements(pods[0].Pod).Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeOnDemand) {
		return 0
	}
	return (w.Replicas*int(percent) + 99) / 100
}

// upToFloors moves pods off spot where a workload has too few elsewhere. It does not wait for the NodePool to settle,
// since the workload is at risk until then, and core would remove an on-demand node that a rollout has left empty.
func (s *search) upToFloors(ctx context.Context) *plan {
	pods := lo.Filter(podsOn(s.nodes), func(p *pod, _ int) bool { return s.spread.steady[p.workload] && s.canMove(p) })
	return s.thin(ctx, goal{aim: onDemandFloor, purpose: "to keep the on-demand floor of", thinned: s.spread.surplus(pods, tally{}, onAnySpot), strict: true})
}

// divideByFloors returns those of the pods that need new nodes which must stay off spot, and the others. It ties the copies to that.
func (s *search) divideByFloors(p *plan, pods []*pod, copies map[*pod]*corev1.Pod) (offSpot, others []*pod) {
	change := lo.Assign(p.change)
	offSpot, others = lo.FilterReject(pods, func(pod *pod, _ int) bool {
		onSpot := part{workload: pod.workload, floor: s.spread.floors[pod.workload]}
		change[onSpot]++
		return onSpot.floor > 0 && s.spread.counts[onSpot]+change[onSpot] > onSpot.limit()
	})
	for _, pod := range offSpot {
		podrules.Require(copies[pod], corev1.NodeSelectorRequirement{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpNotIn, Values: []string{karpv1.CapacityTypeSpot}})
	}
	// Core would otherwise add the others to the on-demand nodes that it plans.
	for _, pod := range lo.Ternary(len(offSpot) > 0, others, nil) {
		affinity := copies[pod].Spec.Affinity.NodeAffinity
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{
			Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
				{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{karpv1.CapacityTypeSpot}},
			}},
		})
	}
	return offSpot, others
}
