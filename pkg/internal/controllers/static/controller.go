// Package static makes static NodePools wait out a shortage.
//
// Core never looks at what is available for a static NodePool, and replaces a claim that failed at once. In a shortage
// there would always be an unlaunched claim, and while there is one core provisions for no other NodePool.
package static

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

// retryAfter is the pace at which core tries again for pods whose claim has failed.
const retryAfter = 10 * time.Second

// Controller runs in place of core's static provisioning controller, and calls it when a launch can work.
type Controller struct {
	Core reconcile.ObjectReconciler[*karpv1.NodePool]
	// Provider is the one that core was given, so that decorators have their say.
	Provider cloudprovider.CloudProvider
	Nodes    *state.NodePoolState
	Recorder events.Recorder
	Clock    clock.PassiveClock

	mu sync.Mutex
	// lastFailure is when each NodePool last lost a claim that had no instance.
	lastFailure map[string]time.Time
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return coreadapter.RegisterStaticProvisioning(m, c.Provider, c, c.noteGoing)
}

// Reconcile implements reconcile.ObjectReconciler.
func (c *Controller) Reconcile(ctx context.Context, pool *karpv1.NodePool) (reconcile.Result, error) {
	if pool.Spec.Replicas == nil || !nodepoolutils.IsManaged(pool, c.Provider) || !pool.StatusConditions().Root().IsTrue() {
		return reconcile.Result{}, nil
	}
	if wait := c.pause(pool.Name); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if c.offers(ctx, pool, (*cloudprovider.Offering).Launchable) {
		return c.Core.Reconcile(ctx, pool)
	}
	running, _, replacing := c.Nodes.GetNodeCount(pool.Name)
	if int64(running+replacing) < *pool.Spec.Replicas {
		c.Recorder.Publish(events.Event{
			InvolvedObject: pool, Type: corev1.EventTypeWarning, Reason: "WaitingForCapacity", DedupeValues: []string{string(pool.UID)},
			Message: "No offering that the NodePool allows is available, so no NodeClaim is made. `karpenter-oci offerings " + pool.Name + "` says why.",
		})
	}
	return reconcile.Result{RequeueAfter: retryAfter}, nil
}

// noteGoing notes a claim that ends without an instance. Most such failures leave marks, but not all: a decorator
// may refuse a claim for reasons of its own.
func (c *Controller) noteGoing(object client.Object) {
	claim, ok := object.(*karpv1.NodeClaim)
	if !ok || claim.Status.ProviderID != "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	recent := lo.PickBy(c.lastFailure, func(_ string, at time.Time) bool { return c.Clock.Since(at) < retryAfter })
	recent[claim.Labels[karpv1.NodePoolLabelKey]] = c.Clock.Now()
	c.lastFailure = recent
}

// pause returns how long the NodePool must still wait after its last failure.
func (c *Controller) pause(nodePool string) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at, failed := c.lastFailure[nodePool]; failed {
		return retryAfter - c.Clock.Since(at)
	}
	return 0
}

// offers reports whether the NodePool allows an offering that passes the test. A NodePool whose instance types cannot
// be told has none, as it has for core's scheduler.
func (c *Controller) offers(ctx context.Context, pool *karpv1.NodePool, test func(*cloudprovider.Offering) bool) bool {
	types, err := c.Provider.GetInstanceTypes(ctx, pool)
	if err != nil {
		log.FromContext(ctx).Error(err, "reading the instance types of a static NodePool", "NodePool", pool.Name)
		return false
	}
	requirements := instancetype.ConstraintsOf(pool).All()
	return slices.ContainsFunc(types, func(t *cloudprovider.InstanceType) bool {
		return t.Requirements.Intersects(requirements) == nil && slices.ContainsFunc(t.Offerings.Compatible(requirements), test)
	})
}
