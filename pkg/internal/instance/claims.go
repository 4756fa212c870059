package instance

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// IsOurs reports whether a claim belongs to this provider. During a migration, the cluster also has another provider's
// claims.
func IsOurs(claim *karpv1.NodeClaim) bool {
	return claim.Spec.NodeClassRef != nil && claim.Spec.NodeClassRef.Group == v1alpha1.Group
}

// LaunchOf reads the launch record that core copies from a claim to its Node. It reports false if there is none.
func LaunchOf(node *corev1.Node) (placement.Record, bool) {
	return placement.RecordOf(&karpv1.NodeClaim{ObjectMeta: node.ObjectMeta})
}

// Claims returns this provider's claims. They are the cache's own, so copy one before changing it.
func Claims(ctx context.Context, kube client.Reader, opts ...client.ListOption) ([]*karpv1.NodeClaim, error) {
	var claims karpv1.NodeClaimList
	if err := kube.List(ctx, &claims, append(opts, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	return lo.Filter(lo.ToSlicePtr(claims.Items), func(claim *karpv1.NodeClaim, _ int) bool { return IsOurs(claim) }), nil
}
