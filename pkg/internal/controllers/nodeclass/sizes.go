package nodeclass

import (
	"context"
	"math"
	"runtime/debug"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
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

// memoryLimitMiB returns the limit of the controller's container. Core gives nine tenths of that to the Go runtime.
func memoryLimitMiB() int64 {
	runtimeLimit := debug.SetMemoryLimit(-1)
	if runtimeLimit == math.MaxInt64 {
		return catalog.DefaultMemoryMiB
	}
	return int64(math.Round(float64(runtimeLimit) / 0.9 / (1 << 20)))
}
