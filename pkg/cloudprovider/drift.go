package cloudprovider

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drift"
)

// IsDrifted compares how the node was launched with the last good reading of its NodeClass, so neither a failed
// call nor a broken edit drifts anything. Any other change drifts only a few nodes until it has made one that works.
// It also reports a node that is due for maintenance, or that must queue in its DrainGroup before it expires. It makes
// no call to OCI.
func (c *CloudProvider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (core.DriftReason, error) {
	reason, classErr := c.classDrift(ctx, claim)
	if reason != "" {
		return reason, nil
	}
	reason, err := c.advisor.IsDrifted(ctx, claim)
	if reason == "" && err == nil {
		return "", classErr
	}
	return reason, err
}

func (c *CloudProvider) classDrift(ctx context.Context, claim *karpv1.NodeClaim) (core.DriftReason, error) {
	class, err := c.class(ctx, claim.Spec.NodeClassRef.Name)
	if err != nil {
		return "", err
	}
	var nodeClass v1alpha1.OCINodeClass
	if err := c.kube.Get(ctx, client.ObjectKey{Name: class.Name}, &nodeClass, client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("reading OCINodeClass %s: %w", class.Name, err)
	}
	return drift.Drift(claim, class, nodeClass.Status.Rollouts), nil
}
