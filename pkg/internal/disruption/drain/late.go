package drain

import (
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// noteLateNodes finds the booting nodes that a standby node would overtake, for each pod that may run on-demand.
func (e *Mover) noteLateNodes(ctx context.Context, moves []move) {
	bySource := map[*source][]string{}
	for i, m := range moves {
		if !lo.HasKey(bySource, m.source) {
			bySource[m.source] = e.lateNodesFor(ctx, m.source)
		}
		if late := bySource[m.source]; len(late) > 0 && scheduling.NewStrictPodRequirements(m.pod).Get(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeOnDemand) {
			moves[i].lateNodes = late
		}
	}
}

// lateNodesFor returns the booting nodes that are too late for the source's pods.
func (e *Mover) lateNodesFor(ctx context.Context, s *source) (hostnames []string) {
	for n := range e.Cluster.Nodes() {
		if n.Managed() && !n.Initialized() && e.StandbyOvertakes(ctx, n.NodeClaim, s.claim) {
			hostnames = append(hostnames, n.HostName())
		}
	}
	return hostnames
}

// keptOffLateNodes returns the move's pod, or a copy that does not fit on its late nodes.
func keptOffLateNodes(m move, _ int) *corev1.Pod {
	if len(m.lateNodes) == 0 {
		return m.pod
	}
	pod := m.pod.DeepCopy()
	podrules.Require(pod, corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpNotIn, Values: m.lateNodes})
	return pod
}
