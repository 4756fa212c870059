package poller

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// collectOrphans removes the instances and the Nodes that no claim accounts for.
func (c *Controller) collectOrphans(ctx context.Context, listing *instance.Listing, cached []*karpv1.NodeClaim) error {
	return errors.Join(c.collectInstances(ctx, listing, cached), c.collectNodes(ctx, listing, cached))
}

// collectInstances terminates those that were launched for a claim which has gone, or which has another.
func (c *Controller) collectInstances(ctx context.Context, listing *instance.Listing, cached []*karpv1.NodeClaim) error {
	suspects := unclaimed(lo.Filter(lo.Values(listing.Instances), func(found oci.Instance, _ int) bool {
		return !found.State.Ended() && found.Tags[v1alpha1.TagNodeClaim] != "" && listing.Began.Sub(found.Created) > c.s.Timing.ListLag
	}), cached)
	if len(suspects) == 0 {
		return nil
	}
	// The cache only picks suspects. A claim is older than its instance, so if the API server has none now, it is gone.
	claims, err := instance.Claims(ctx, c.s.Live)
	if err != nil {
		return err
	}
	var errs []error
	for _, orphan := range unclaimed(suspects, claims) {
		if err := c.collect(ctx, orphan); err != nil {
			errs = append(errs, fmt.Errorf("collecting orphan %s: %w", orphan.ID, err))
		}
	}
	return errors.Join(errs...)
}

func unclaimed(instances []oci.Instance, claims []*karpv1.NodeClaim) []oci.Instance {
	owned, launching := map[string]bool{}, map[string]bool{}
	for _, claim := range claims {
		id, _ := instance.ID(claim.Status.ProviderID)
		owned[id], launching[string(claim.UID)] = true, id == ""
	}
	return lo.Reject(instances, func(found oci.Instance, _ int) bool {
		return owned[found.ID] || launching[found.Tags[v1alpha1.TagNodeClaim]]
	})
}

func (c *Controller) collect(ctx context.Context, orphan oci.Instance) error {
	if err := c.s.Inventory.Terminate(ctx, orphan.ID); err != nil && !errors.Is(err, instance.ErrGone) {
		return err
	}
	log.FromContext(ctx).Info("terminated an instance that has no NodeClaim", "provider-id", orphan.ID, "name", orphan.Name)
	metrics.Orphans.WithLabelValues().Inc()
	return c.deleteNodes(ctx, orphan)
}

// collectNodes deletes the Nodes of instances that joined and ended before any claim had heard of them. Core never
// would, and the cloud controller manager is not known to.
func (c *Controller) collectNodes(ctx context.Context, listing *instance.Listing, claims []*karpv1.NodeClaim) error {
	var errs []error
	for _, found := range unclaimed(lo.Values(listing.Instances), claims) {
		if found.State == oci.Terminated && found.Tags[v1alpha1.TagNodeClaim] != "" {
			errs = append(errs, c.deleteNodes(ctx, found))
		}
	}
	return errors.Join(errs...)
}

func (c *Controller) deleteNodes(ctx context.Context, orphan oci.Instance) error {
	var nodes corev1.NodeList
	if err := c.s.Kube.List(ctx, &nodes, client.MatchingFields{"spec.providerID": orphan.ID}); err != nil {
		return err
	}
	var errs []error
	for i := range nodes.Items {
		errs = append(errs, client.IgnoreNotFound(c.s.Kube.Delete(ctx, &nodes.Items[i], client.Preconditions{UID: &nodes.Items[i].UID})))
	}
	return errors.Join(errs...)
}
