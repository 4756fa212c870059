package nodeclass

import (
	"context"
	"math"
	"runtime/debug"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// admitSizes returns an error if the instance types of the NodeClass's grid would not fit in memory beside the others.
func (c *Controller) admitSizes(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) error {
	// The list is made under the lock. An older list could otherwise free the sizes of a NodeClass that was just admitted.
	c.sizesMu.Lock()
	defer c.sizesMu.Unlock()
	var stored v1alpha1.OCINodeClassList
	if err := c.Kube.List(ctx, &stored, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "counting the flex sizes of the other OCINodeClasses")
	} else {
		c.sizes.Observe(stored.Items)
	}
	return c.sizes.Admit(nodeClass)
}

// nodeSizes returns the sizes in which the claims were launched.
func nodeSizes(claims []*karpv1.NodeClaim) []instancetype.NodeSize {
	return lo.FilterMap(claims, func(claim *karpv1.NodeClaim, _ int) (instancetype.NodeSize, bool) {
		if record, ok := placement.RecordOf(claim); ok {
			return record.NodeSize(), true
		}
		name := claim.Labels[corev1.LabelInstanceTypeStable]
		return instancetype.NodeSize{InstanceType: name}, name != ""
	})
}

// memoryLimitMiB returns the limit of the controller's container. Core gives nine tenths of that to the Go runtime.
func memoryLimitMiB() int64 {
	runtimeLimit := debug.SetMemoryLimit(-1)
	if runtimeLimit == math.MaxInt64 {
		return catalog.DefaultMemoryMiB
	}
	return int64(math.Round(float64(runtimeLimit) / 0.9 / (1 << 20)))
}
