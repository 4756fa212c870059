// Package standby stops instances that have joined the cluster once, and starts them again in place of launches. They
// are recorded in the status of their NodeClass, and nothing else makes a stopped instance a standby node.
// Package standbynodes decides how many there are. designs/standby.md gives the reasons.
package standby

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Keeper is safe for concurrent use.
type Keeper struct {
	// Kube reads from the informers' cache, and Live from the API server.
	Kube        client.Client
	Live        client.Reader
	Recorder    events.Recorder
	Clock       clock.PassiveClock
	Timing      settings.Timing
	Cloud       *oci.Client
	Inventory   *instance.Inventory
	Unavailable *unavailable.Cache

	// writing only spares the claims of a storm from conflicts with each other. It is the optimistic lock that keeps two
	// of them from getting one instance.
	writing sync.Mutex
}

// Update reads a NodeClass from the API server, and stores what the edit does to its status. After a conflict the edit
// runs again.
func (k *Keeper) Update(ctx context.Context, className string, edit func(*v1alpha1.OCINodeClass)) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored := &v1alpha1.OCINodeClass{}
		if err := k.Live.Get(ctx, client.ObjectKey{Name: className}, stored); err != nil {
			return err
		}
		edited := stored.DeepCopy()
		if edit(edited); equality.Semantic.DeepEqual(stored.Status, edited.Status) {
			return nil
		}
		return k.Kube.Status().Patch(ctx, edited, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	})
	if err != nil {
		return fmt.Errorf("updating the status of OCINodeClass %s: %w", className, err)
	}
	return nil
}

// indexOf finds a standby node, unless it has changed state or hands since it was read.
func indexOf(class *v1alpha1.OCINodeClass, node v1alpha1.StandbyNode) int {
	return slices.IndexFunc(class.Status.StandbyNodes, func(stored v1alpha1.StandbyNode) bool {
		return stored.InstanceID == node.InstanceID && stored.State == node.State && stored.NodeClaimUID == node.NodeClaimUID
	})
}

// MarkStopped makes a standby node available to claims. Like Discard and Forget, it does nothing if the node has changed
// since it was read.
func (k *Keeper) MarkStopped(ctx context.Context, className string, node v1alpha1.StandbyNode) error {
	return k.Update(ctx, className, func(class *v1alpha1.OCINodeClass) {
		if i := indexOf(class, node); i >= 0 {
			class.Status.StandbyNodes[i].State, class.Status.StandbyNodes[i].NodeClaimUID = v1alpha1.StandbyStopped, ""
		}
	})
}

// Discard has a standby node terminated. No claim gets it from then on.
func (k *Keeper) Discard(ctx context.Context, className string, node v1alpha1.StandbyNode, reason string) error {
	var changed *v1alpha1.OCINodeClass
	err := k.Update(ctx, className, func(class *v1alpha1.OCINodeClass) {
		changed = nil
		if i := indexOf(class, node); i >= 0 {
			stored := &class.Status.StandbyNodes[i]
			stored.State, stored.NodeClaimUID, stored.Reason, changed = v1alpha1.StandbyTerminating, "", reason, class
		}
	})
	if err == nil && changed != nil {
		k.Publish(changed, corev1.EventTypeNormal, "StandbyRemoved", fmt.Sprintf("Removing standby node %s of NodePool %s: %s.", node.InstanceID, node.NodePool, reason))
	}
	return err
}

// Forget removes the record of an instance that has ended, or that is a node again.
func (k *Keeper) Forget(ctx context.Context, className string, node v1alpha1.StandbyNode) error {
	return k.Update(ctx, className, func(class *v1alpha1.OCINodeClass) {
		if i := indexOf(class, node); i >= 0 {
			class.Status.StandbyNodes = slices.Delete(class.Status.StandbyNodes, i, i+1)
		}
	})
}

// Publish raises an event.
func (k *Keeper) Publish(object client.Object, eventType, reason, message string) {
	k.Recorder.Publish(events.Event{InvolvedObject: object, Type: eventType, Reason: reason, Message: message, DedupeValues: []string{string(object.GetUID()), message}})
}

// InstanceIDs returns the OCIDs of all standby nodes. They have no claim, and are no orphans.
func InstanceIDs(ctx context.Context, kube client.Reader) (sets.Set[string], error) {
	var classes v1alpha1.OCINodeClassList
	if err := kube.List(ctx, &classes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	ids := sets.New[string]()
	for i := range classes.Items {
		ids.Insert(lo.Map(classes.Items[i].Status.StandbyNodes, func(node v1alpha1.StandbyNode, _ int) string { return node.InstanceID })...)
	}
	return ids, nil
}
