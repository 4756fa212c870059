// Package volumes deletes the block volumes that ended instances have left behind. Terminating an instance deletes its
// volumes, but a preemption, a failed launch or someone at the console may not.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Controller looks only in the compartments that the NodeClasses' status lists, so a cluster without block volumes makes
// no call and needs no permission. It is not safe for concurrent use.
type Controller struct {
	Kube      client.Client
	Clock     clock.PassiveClock
	Timing    settings.Timing
	ClusterID string
	Cloud     *oci.Client
	Classes   *resolve.Store
	Inventory *instance.Inventory

	// emptySince has when each place that is no longer launched into was first seen to have no volume.
	emptySince map[place]time.Time
}

// place is where one NodeClass may have volumes.
type place struct{ nodeClass, compartmentID string }

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "volumes", c.Timing.PollInterval, c.Sweep)
}

// Sweep makes one round.
func (c *Controller) Sweep(ctx context.Context) error {
	var classes v1alpha1.OCINodeClassList
	if err := c.Kube.List(ctx, &classes); err != nil {
		return fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	system, err := instance.SystemNamespace(ctx, c.Kube)
	if err != nil {
		return err
	}
	var errs []error
	// users has, for each compartment that could be read, the NodeClasses that have volumes there.
	users := map[string]sets.Set[string]{}
	for _, id := range lo.Uniq(lo.FlatMap(classes.Items, func(class v1alpha1.OCINodeClass, _ int) []string { return class.Status.VolumeCompartmentIDs })) {
		volumes, err := c.Cloud.Volumes(ctx, id)
		if err != nil {
			errs = append(errs, fmt.Errorf("listing the block volumes of compartment %s: %w", id, err))
			continue
		}
		users[id], err = c.deleteLeftovers(ctx, volumes, bootstrap.ClusterDigest(c.ClusterID, system.UID))
		errs = append(errs, err)
	}
	stillEmpty := map[place]time.Time{}
	for i := range classes.Items {
		errs = append(errs, c.forgetEmpty(ctx, &classes.Items[i], users, stillEmpty))
	}
	c.emptySince = stillEmpty
	return errors.Join(errs...)
}

// deleteLeftovers returns the NodeClasses to which any of the cluster's volumes belong.
func (c *Controller) deleteLeftovers(ctx context.Context, volumes []oci.Volume, clusterDigest string) (sets.Set[string], error) {
	listing, users := c.Inventory.Last(), sets.New[string]()
	ours, inUse := sets.New[types.UID](), sets.New[types.UID]()
	for _, found := range listing.Tagged() {
		claim := bootstrap.OriginOf(found.Tags).Claim
		if _, proven := listing.Instances[found.ID]; proven {
			ours.Insert(claim)
		}
		if found.State != oci.Terminated {
			inUse.Insert(claim)
		}
	}
	var errs []error
	for _, volume := range volumes {
		owner, named := bootstrap.OwnerOfVolume(volume.Name)
		// A copy may have kept the name of the volume that it was made from, and is its maker's.
		if !named || volume.Copied {
			continue
		}
		// A volume from one of the first releases, or from before a restore into a new cluster, has another digest.
		// Then only its instance can prove whose it is.
		if owner.Cluster != clusterDigest && !ours.Has(owner.Claim) {
			continue
		}
		users.Insert(owner.NodeClass)
		// The instance of a volume that is younger than this may not be in the listing yet.
		wouldBeListed := listing.Covers(volume.CompartmentID) && listing.Began.Sub(volume.Created) > c.Timing.ListLag
		if wouldBeListed && !inUse.Has(owner.Claim) && !volume.Busy {
			errs = append(errs, c.deleteUnlessAttached(ctx, volume))
		}
	}
	return users, errors.Join(errs...)
}

// deleteUnlessAttached spares a volume that someone has attached to another instance, or whose instance has lost its tags.
func (c *Controller) deleteUnlessAttached(ctx context.Context, volume oci.Volume) error {
	attached, err := c.Cloud.Attached(ctx, volume)
	if err != nil {
		return fmt.Errorf("reading the attachments of block volume %s: %w", volume.ID, err)
	}
	if attached {
		return nil
	}
	if err := c.Cloud.DeleteVolume(ctx, volume); err != nil {
		return fmt.Errorf("deleting block volume %s, whose instance has ended: %w", volume.ID, err)
	}
	log.FromContext(ctx).Info("deleted a block volume whose instance has ended", "volume", volume.ID, "name", volume.Name)
	return nil
}

// forgetEmpty takes off a NodeClass's list the compartments in which it has no volumes and will make none.
func (c *Controller) forgetEmpty(ctx context.Context, nodeClass *v1alpha1.OCINodeClass, users map[string]sets.Set[string], stillEmpty map[place]time.Time) error {
	stored, class := nodeClass.DeepCopy(), c.Classes.Get(nodeClass.Name)
	nodeClass.Status.VolumeCompartmentIDs = slices.DeleteFunc(nodeClass.Status.VolumeCompartmentIDs, func(id string) bool {
		makesMore := nodeClass.DeletionTimestamp.IsZero() && (class == nil || len(class.Spec.BlockVolumes) > 0 && class.CompartmentID == id)
		if found, read := users[id]; makesMore || !read || found.Has(nodeClass.Name) {
			return false
		}
		// The volumes of a launch that was under way take a while to show in a listing.
		at := place{nodeClass.Name, id}
		stillEmpty[at] = lo.CoalesceOrEmpty(c.emptySince[at], c.Clock.Now())
		return c.Clock.Since(stillEmpty[at]) > c.Timing.LaunchTimeout+c.Timing.ListLag
	})
	if len(nodeClass.Status.VolumeCompartmentIDs) == len(stored.Status.VolumeCompartmentIDs) {
		return nil
	}
	if err := c.Kube.Status().Patch(ctx, nodeClass, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("writing the status of OCINodeClass %s: %w", nodeClass.Name, err)
	}
	return nil
}
