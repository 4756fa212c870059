package rehearsal

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func preparesStandby(claim karpv1.NodeClaim) bool {
	return claim.Annotations[v1alpha1.AnnotationStandbyFor] != ""
}

// awaitStandby waits until each NodeClass that has spot nodes and asks for standby nodes has stopped them. After the
// plan's timeout it notes why that has not happened, and the storm comes without them.
func (r *run) awaitStandby(ctx context.Context) error {
	start, announced := time.Now(), false
	return poll(ctx, func() (bool, error) {
		var classes v1alpha1.OCINodeClassList
		var claims karpv1.NodeClaimList
		for _, list := range []client.ObjectList{&claims, &classes} {
			if err := r.lab.Client.List(ctx, list); err != nil {
				return false, fmt.Errorf("reading the lab's cluster: %w", err)
			}
		}
		late, waiting := lo.Find(classes.Items, func(class v1alpha1.OCINodeClass) bool { return awaitsStandby(class, claims.Items) })
		switch {
		case waiting && time.Since(start) >= r.plan.Timeout:
			r.note("The standby nodes of OCINodeClass %s were not ready within %s. %s", late.Name, r.plan.Timeout, lo.FromPtr(late.Status.Storm).Message)
			return true, nil
		case waiting && !announced:
			announced = true
			r.progress("Waiting for the standby nodes to boot and stop")
		case !waiting && announced:
			r.progress(fmt.Sprintf("Standby nodes: %d", lo.SumBy(classes.Items, func(class v1alpha1.OCINodeClass) int { return len(class.Status.StandbyNodes) })))
		}
		return !waiting, nil
	})
}

func awaitsStandby(class v1alpha1.OCINodeClass, claims []karpv1.NodeClaim) bool {
	own := lo.Filter(claims, func(claim karpv1.NodeClaim, _ int) bool { return claim.Spec.NodeClassRef.Name == class.Name })
	onSpot := lo.SomeBy(own, func(claim karpv1.NodeClaim) bool {
		return claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot
	})
	stopped := lo.CountBy(class.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool { return node.State == v1alpha1.StandbyStopped })
	return class.Spec.Standby.Enabled() && onSpot && (stopped == 0 || stopped < len(class.Status.StandbyNodes) || lo.SomeBy(own, preparesStandby))
}
