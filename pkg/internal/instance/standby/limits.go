package standby

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// ReasonYielded is why a standby node is given up for a claim that nothing could be launched for.
const ReasonYielded = "pods need its share of a service limit or quota"

// YieldToLaunch is for a claim that got no instance. It gives up one standby node, of any NodeClass, that counts against a
// limit which stood in that claim's way. Core will make the claim again.
func (k *Keeper) YieldToLaunch(ctx context.Context, claim *karpv1.NodeClaim, plan *placement.Plan) {
	// No pod waits for another standby node, for a probe node, or for a node of consolidation's.
	if claim.Labels[karpv1.NodePoolLabelKey] == "" || claim.Annotations[v1alpha1.AnnotationReplacementFor] != "" {
		return
	}
	if err := k.yield(ctx, plan); err != nil {
		log.FromContext(ctx).Error(err, "could not give up a standby node to make room under a service limit")
	}
}

func (k *Keeper) yield(ctx context.Context, plan *placement.Plan) error {
	var classes v1alpha1.OCINodeClassList
	if err := k.Kube.List(ctx, &classes); err != nil || !slices.ContainsFunc(classes.Items, hasStandbyNodes) {
		return err
	}
	view, skipped := k.Unavailable.View(), plan.SkippedPools()
	for _, class := range classes.Items {
		for _, node := range class.Status.StandbyNodes {
			if node.State == v1alpha1.StandbyStopped && slices.ContainsFunc(skipped, func(s placement.SkippedPool) bool { return countsAgainst(node, s, view) }) {
				return k.Discard(ctx, class.Name, node, ReasonYielded)
			}
		}
	}
	return nil
}

func hasStandbyNodes(class v1alpha1.OCINodeClass) bool { return len(class.Status.StandbyNodes) > 0 }

// countsAgainst relies on a refusal making unavailable, for one reason, every shape that shares the limit.
func countsAgainst(node v1alpha1.StandbyNode, skipped placement.SkippedPool, view *unavailable.View) bool {
	return skipped.Cause.IsLimit() && (skipped.Zone == node.Zone || strings.Contains(skipped.Message, "-regional-")) &&
		slices.ContainsFunc(view.Entries(LaunchOf(node).Request().Key), func(e unavailable.Entry) bool { return e.Reason == skipped.Reason })
}
