package remote

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
)

// Cached runs use with a reader like the controller's, for code that reads as often as that does. It lists and watches each
// kind from its first use, and has the indexes of pods that scheduling needs.
func (in *Installation) Cached(ctx context.Context, use func(context.Context, client.Reader) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	informers, err := cache.New(in.Config, cache.Options{
		Mapper: in.Kube.RESTMapper(), DefaultTransform: cache.TransformStripManagedFields(),
		// An informer would try again for ever.
		DefaultWatchErrorHandler: func(_ context.Context, r *toolscache.Reflector, err error) {
			if apierrors.IsForbidden(err) {
				stop(fmt.Errorf("%w: this command needs the rights to list and watch that kind in all namespaces", err))
			} else if r.LastSyncResourceVersion() == "" {
				stop(fmt.Errorf("reading the cluster: %w", err))
			}
		},
	})
	if err != nil {
		return fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	for name, index := range map[string]client.IndexerFunc{
		"spec.nodeName":           func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} },
		exactfit.SelectsSizeIndex: exactfit.IndexSelectsSize,
	} {
		if err := informers.IndexField(ctx, &corev1.Pod{}, name, index); err != nil {
			return fmt.Errorf("indexing pods: %w", err)
		}
	}
	go func() { stop(informers.Start(ctx)) }()
	if informers.WaitForCacheSync(ctx) {
		err = use(ctx, informers)
	}
	// Core passes over some failed reads, so use may not have seen this.
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
