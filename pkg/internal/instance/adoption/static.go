package adoption

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// refuseSurplus returns an error for a claim that a static NodePool made in place of a lost one. Such a NodePool
// counts claims and not Nodes, so it replaces a lost claim at once, and would later remove a node to get back to its
// size. The error makes core delete the new claim and count again.
func (a Adopter) refuseSurplus(ctx context.Context, claim *karpv1.NodeClaim) error {
	name, pool := claim.Labels[karpv1.NodePoolLabelKey], &karpv1.NodePool{}
	// A claim with a launch record may have an instance already.
	if name == "" || claim.Annotations[v1alpha1.AnnotationLaunch] != "" {
		return nil
	}
	if err := a.Kube.Get(ctx, client.ObjectKey{Name: name}, pool); err != nil || pool.Spec.Replicas == nil {
		return client.IgnoreNotFound(err)
	}
	inPool := client.MatchingLabels{karpv1.NodePoolLabelKey: name}
	unclaimed, err := a.Unclaimed(ctx, inPool)
	if err != nil {
		return err
	}
	// A node whose adoption fails must not hold up the NodePool. Garbage collection tries it again, and reports why.
	adopting := false
	for _, node := range unclaimed {
		adopting = a.Adopt(ctx, node) == nil || adopting
	}
	siblings, err := instance.Claims(ctx, a.Kube, inPool)
	if err != nil {
		return err
	}
	adoptedMeanwhile := lo.SomeBy(siblings, func(sibling *karpv1.NodeClaim) bool {
		at, err := time.Parse(time.RFC3339, sibling.Annotations[v1alpha1.AnnotationAdoptedAt])
		return err == nil && !at.Before(claim.CreationTimestamp.Truncate(time.Second))
	})
	if adopting || adoptedMeanwhile {
		return notNeeded(fmt.Sprintf("NodePool %s is getting back nodes whose NodeClaims were lost", name))
	}
	return nil
}
