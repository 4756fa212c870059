package coreadapter

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// DropManagedFields keeps them out of the cache for the kinds that grow with the cluster. Nothing reads them, and
// core copies every node and claim many times a minute. Core builds the manager, so the cache's own option is out of reach.
func DropManagedFields(ctx context.Context, informers cache.Informers) error {
	for _, kind := range []client.Object{&corev1.Pod{}, &corev1.Node{}, &karpv1.NodeClaim{}} {
		informer, err := informers.GetInformer(ctx, kind)
		if err != nil {
			return fmt.Errorf("setting up the cache of %T; check that the chart's CRDs are installed: %w", kind, err)
		}
		shared, ok := informer.(toolscache.SharedInformer)
		if !ok {
			return fmt.Errorf("%w: its cache of %T is a %T", ErrChanged, kind, informer)
		}
		if err := shared.SetTransform(cache.TransformStripManagedFields()); err != nil {
			return fmt.Errorf("setting up the cache of %T; attach the provider before core's operator starts: %w", kind, err)
		}
	}
	return nil
}
