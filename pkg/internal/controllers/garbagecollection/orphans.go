package garbagecollection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/standby"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// orphan is an instance of the cluster that has no claim and cannot get one.
type orphan struct {
	oci.Instance
	// node is nil if the instance has none. Otherwise notAdoptable says why it gets no claim.
	node         *corev1.Node
	notAdoptable error
	// drained says that it has no Node because core has drained and removed it.
	drained bool
}

// expendable reports whether no work can be lost with the orphan: it has been drained, OCI is reclaiming it anyway,
// or it never registered and still has the taint that keeps pods off a new node.
func (o orphan) expendable() bool {
	return o.drained || errors.Is(o.notAdoptable, adoption.ErrReclaimed) ||
		o.node != nil && slices.ContainsFunc(o.node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&karpv1.UnregisteredNoExecuteTaint) })
}

func (o orphan) protected() bool {
	return o.node != nil && o.node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true"
}

// collectInstances removes those that were launched for a claim which has gone, or which has another. One that has a
// Node is drained, and is terminated in a later round, once core has removed the Node.
func (c *Collector) collectInstances(ctx context.Context, listing *instance.Listing, cached []*karpv1.NodeClaim, refused Refusals) error {
	c.forgetEnded(listing)
	standbyNodes, err := standby.InstanceIDs(ctx, c.Kube)
	if err != nil {
		return err
	}
	suspects := func(instances map[string]oci.Instance) []oci.Instance {
		return unclaimed(lo.Filter(lo.Values(instances), func(found oci.Instance, _ int) bool {
			return !found.State.Ended() && !standbyNodes.Has(found.ID) && found.Tags[v1alpha1.TagNodeClaim] != "" && listing.Began.Sub(found.Created) > c.Timing.ListLag
		}), cached)
	}
	orphans, err := c.confirmOrphans(ctx, refused, suspects(listing.Instances))
	if err != nil {
		return err
	}
	c.orphanedAt = lo.SliceToMap(orphans, func(o orphan) (string, time.Time) { return o.ID, cmp.Or(c.orphanedAt[o.ID], c.Clock.Now()) })
	for _, o := range orphans {
		c.reportNotAdopted(o)
	}
	system, err := instance.SystemNamespace(ctx, c.Kube)
	if err != nil {
		return err
	}
	c.reportUnproven(suspects(listing.Unproven), system)
	removable := c.applyThreshold(orphans, listing, system)
	errs := []error{c.storeKeeping(ctx, system)}
	for _, o := range removable {
		switch {
		case !o.expendable() && (o.protected() || c.justOrphaned(o)):
		case o.node != nil:
			errs = append(errs, c.drain(ctx, o))
		default:
			errs = append(errs, c.terminate(ctx, o, system))
		}
	}
	return errors.Join(errs...)
}

func (c *Collector) forgetEnded(listing *instance.Listing) {
	maps.DeleteFunc(c.drained, func(id string, _ sets.Empty) bool {
		found, listed := listing.Instances[id]
		return found.State.Ended() || !listed && listing.Err() == nil
	})
}

// justOrphaned gives an instance a little time, since it may be in use. A restore that is under way may still bring
// back what it lacks. And if many are being orphaned one after another, they must count towards the threshold together.
func (c *Collector) justOrphaned(o orphan) bool {
	return c.Clock.Since(c.orphanedAt[o.ID]) < c.Timing.ListLag
}

// confirmOrphans asks the API server about the instances for which the cache has no claim. A claim is older than its
// instance, so if the API server has none now, it is gone.
func (c *Collector) confirmOrphans(ctx context.Context, refused Refusals, suspects []oci.Instance) ([]orphan, error) {
	if len(suspects) == 0 {
		return nil, nil
	}
	claims, err := instance.Claims(ctx, c.Live)
	if err != nil {
		return nil, err
	}
	// A standby node is recorded before its first claim is deleted, so this must be read after the claims.
	standbyNodes, err := standby.InstanceIDs(ctx, c.Live)
	if err != nil {
		return nil, err
	}
	var list corev1.NodeList
	if err := c.Live.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing Nodes: %w", err)
	}
	nodes := lo.KeyBy(lo.ToSlicePtr(list.Items), func(node *corev1.Node) string {
		id, _ := instance.ID(node.Spec.ProviderID)
		return id
	})
	var orphans []orphan
	for _, found := range unclaimed(suspects, claims) {
		switch node := nodes[found.ID]; {
		case standbyNodes.Has(found.ID):
		case node == nil:
			orphans = append(orphans, orphan{Instance: found, drained: c.drained.Has(found.ID)})
		case !node.DeletionTimestamp.IsZero():
			c.drained.Insert(found.ID)
		case !adoption.HadClaim(node):
			orphans = append(orphans, orphan{Instance: found, node: node, notAdoptable: adoption.ErrNoLaunchRecord})
		case refused[node.Name] != nil && !lo.SomeBy(claims, func(claim *karpv1.NodeClaim) bool { return adoption.Awaits(claim, node) }):
			orphans = append(orphans, orphan{Instance: found, node: node, notAdoptable: refused[node.Name]})
		}
		// Any other Node is being adopted, or will be once the API server allows it.
	}
	return orphans, nil
}

func unclaimed(instances []oci.Instance, claims []*karpv1.NodeClaim) []oci.Instance {
	owned, launching := map[string]bool{}, map[string]bool{}
	for _, claim := range claims {
		id, _ := instance.ID(claim.Status.ProviderID)
		owned[id], launching[string(claim.UID)] = true, id == ""
	}
	return lo.Reject(instances, func(found oci.Instance, _ int) bool {
		return owned[found.ID] || launching[string(bootstrap.OriginOf(found.Tags).Claim)]
	})
}

func (c *Collector) reportNotAdopted(o orphan) {
	if o.node == nil {
		return
	}
	next := "It is to be drained, and its instance then terminated."
	if o.protected() && !o.expendable() {
		next = "It is kept until its do-not-disrupt annotation is removed."
	}
	c.Recorder.Publish(events.Event{
		InvolvedObject: o.node, Type: corev1.EventTypeWarning, Reason: "NotAdopted", DedupeValues: []string{o.ID, next},
		Message: fmt.Sprintf("The node has no NodeClaim, and %v. %s", o.notAdoptable, next),
	})
}

func (c *Collector) drain(ctx context.Context, o orphan) error {
	if err := c.Adopter.Drain(ctx, o.node); err != nil {
		return err
	}
	c.drained.Insert(o.ID)
	return nil
}

func (c *Collector) terminate(ctx context.Context, o orphan, system *corev1.Namespace) error {
	if err := c.Inventory.Terminate(ctx, o.ID); err != nil && !errors.Is(err, instance.ErrGone) {
		instance.ReportIfDenied(c.Recorder, system, o.ID, err)
		return fmt.Errorf("terminating orphan %s: %w", o.ID, err)
	}
	log.FromContext(ctx).Info("terminated an instance that has no NodeClaim", "provider-id", o.ID, "name", o.Name)
	metrics.Orphans.WithLabelValues().Inc()
	return nil
}

// collectNodes deletes the Nodes of instances that joined and ended before any claim had heard of them. Core never
// would, and the cloud controller manager is not known to.
func (c *Collector) collectNodes(ctx context.Context, listing *instance.Listing, claims []*karpv1.NodeClaim) error {
	var errs []error
	for _, found := range unclaimed(listing.Tagged(), claims) {
		if found.State == oci.Terminated && found.Tags[v1alpha1.TagNodeClaim] != "" {
			errs = append(errs, c.deleteNodes(ctx, found))
		}
	}
	return errors.Join(errs...)
}

func (c *Collector) deleteNodes(ctx context.Context, ended oci.Instance) error {
	var nodes corev1.NodeList
	if err := c.Kube.List(ctx, &nodes, client.MatchingFields{"spec.providerID": ended.ID}); err != nil {
		return err
	}
	var errs []error
	for i := range nodes.Items {
		errs = append(errs, client.IgnoreNotFound(c.Kube.Delete(ctx, &nodes.Items[i], client.Preconditions{UID: &nodes.Items[i].UID})))
	}
	return errors.Join(errs...)
}
