// Package nodeclass looks up what each OCINodeClass refers to, reports the result in its status, paces the
// replacement of its nodes after a change, and keeps it from being deleted while it has nodes.
package nodeclass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/awslabs/operatorpkg/reasonable"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drift"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// settle gathers a burst of failed launches into one change of status.
const settle = time.Second

// Dependencies is what a Controller is built from.
type Dependencies struct {
	Kube        client.Client
	Recorder    events.Recorder
	Clock       clock.Clock
	Timing      settings.Timing
	Classes     *resolve.Store
	Resolver    *resolve.Resolver
	Unavailable *unavailable.Cache
	Offerings   *instancetype.Builder
	Joins       *launch.Joins
	Inventory   *instance.Inventory
	Denials     *oci.Denials
}

// Controller reconciles OCINodeClasses.
type Controller struct {
	Dependencies
	probeNodes *drift.ProbeNodes

	mu       sync.Mutex
	readings map[string]reading
	// leftCompartments has, by NodeClass and then by compartment, when it was first seen to launch there no longer.
	leftCompartments map[string]map[string]time.Time

	sizesMu sync.Mutex
	sizes   *catalog.SizeBudget
}

// reading is the outcome of the latest lookup of a NodeClass.
type reading struct {
	class        *resolve.Class
	problems     resolve.Problems
	specWarnings []string
	next         time.Time
}

// NewController returns a Controller.
func NewController(d Dependencies) *Controller {
	return &Controller{
		Dependencies: d, probeNodes: drift.NewProbeNodes(d.Kube, d.Clock, d.Recorder), sizes: catalog.NewSizeBudget(memoryLimitMiB()),
		readings: map[string]reading{}, leftCompartments: map[string]map[string]time.Time{},
	}
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("ocinodeclass").
		For(&v1alpha1.OCINodeClass{}).
		Watches(&karpv1.NodeClaim{}, followClaims()).
		WatchesRawSource(source.Func(c.followCache)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 20, RateLimiter: reasonable.RateLimiter()}).
		Complete(c)
}

func (c *Controller) followCache(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-c.Unavailable.Changed():
			case <-c.Denials.Changed():
			}
			for _, class := range c.Classes.All() {
				queue.AddAfter(reconcile.Request{NamespacedName: client.ObjectKey{Name: class.Name}}, settle)
			}
		}
	}()
	return nil
}

// Reconcile implements reconcile.Reconciler.
func (c *Controller) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	nodeClass := &v1alpha1.OCINodeClass{}
	if err := c.Kube.Get(ctx, req.NamespacedName, nodeClass); apierrors.IsNotFound(err) {
		c.forget(req.Name)
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, fmt.Errorf("reading the OCINodeClass: %w", err)
	}
	result, err := c.reconcile(ctx, nodeClass)
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: settle}, nil
	}
	return result, client.IgnoreNotFound(err)
}

func (c *Controller) reconcile(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) (reconcile.Result, error) {
	if stored := nodeClass.DeepCopy(); nodeClass.DeletionTimestamp.IsZero() && controllerutil.AddFinalizer(nodeClass, v1alpha1.TerminationFinalizer) {
		if err := c.Kube.Patch(ctx, nodeClass, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
			return reconcile.Result{}, fmt.Errorf("adding the finalizer: %w", err)
		}
	}
	if !nodeClass.DeletionTimestamp.IsZero() {
		if released, err := c.release(ctx, nodeClass); released || err != nil {
			return reconcile.Result{}, err
		}
	}

	claims, err := c.claimsOf(ctx, nodeClass)
	if err != nil {
		return reconcile.Result{}, err
	}
	// After a restart this must come before the first reading, or core could be shown instance types that lack its nodes'.
	c.Offerings.SetNodeSizes(nodeClass.Name, placement.NodeSizes(claims), c.Clock.Now())
	// A NodeClass that is being deleted is still read: its remaining nodes need their instance types.
	r := c.read(ctx, nodeClass)
	// A reading can take a while, and rollouts must go by the claims as they are now.
	if claims, err = c.claimsOf(ctx, nodeClass); err != nil {
		return reconcile.Result{}, err
	}
	stored := nodeClass.DeepCopy()
	view := c.Unavailable.View()
	c.describe(nodeClass, r, view)
	rollouts, leaving := c.planRollouts(nodeClass, claims), c.trackCompartments(nodeClass)
	if !equality.Semantic.DeepEqual(stored.Status, nodeClass.Status) {
		if err := c.Kube.Status().Patch(ctx, nodeClass, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
			return reconcile.Result{}, fmt.Errorf("writing the status: %w", err)
		}
	}
	if err := c.probeNodes.Run(ctx, nodeClass, rollouts, claims); err != nil {
		return reconcile.Result{}, err
	}

	wait := r.next.Sub(c.Clock.Now())
	if expires := view.Expires(); !expires.IsZero() {
		wait = min(wait, expires.Sub(c.Clock.Now()))
	}
	if leaving {
		wait = min(wait, c.Timing.PollInterval)
	}
	if !nodeClass.DeletionTimestamp.IsZero() || slices.ContainsFunc(rollouts, func(r drift.Rollout) bool { return len(r.Waiting) > 0 }) {
		wait = min(wait, c.Timing.BusyPollInterval)
	}
	return reconcile.Result{RequeueAfter: max(wait, settle)}, nil
}

// read looks the NodeClass up again if it has been edited or its time has come.
func (c *Controller) read(ctx context.Context, nodeClass *v1alpha1.OCINodeClass) reading {
	c.mu.Lock()
	last, seen := c.readings[nodeClass.Name]
	c.mu.Unlock()
	if seen && last.class.UID == nodeClass.UID && last.class.Generation == nodeClass.Generation && c.Clock.Now().Before(last.next) {
		return last
	}
	if !seen {
		c.restoreCooldowns(ctx, nodeClass)
	}

	class, problems := c.Resolver.Resolve(ctx, nodeClass)
	problems.Spec = errors.Join(problems.Spec, c.admitSizes(ctx, nodeClass))
	var specWarnings []string
	if problems.Cluster == nil {
		// The tags must stay within OCI's limits whichever NodePool's name is among them.
		tagged := class.ForNodePool(strings.Repeat("p", validation.LabelValueMaxLength))
		problems.Spec, specWarnings = errors.Join(problems.Spec, bootstrap.Check(tagged)), bootstrap.Warnings(class)
	}
	t, good := c.Timing, c.Classes.Get(nodeClass.Name)
	r := reading{class: class, problems: problems, specWarnings: specWarnings, next: c.Clock.Now().Add(min(t.RecheckInterval, t.RefreshInterval))}
	switch {
	case problems.Err() == nil:
		c.Classes.Put(class)
		if len(class.Spec.CapacityReservationSelectorTerms) == 0 && len(class.UnreadableImages) == 0 {
			r.next = c.Clock.Now().Add(t.RefreshInterval)
		}
	case problems.Passing() && good != nil && good.UID == class.UID && good.Generation == class.Generation:
		// An outage or a 429 says nothing about the NodeClass, and launches may still be getting through.
		log.FromContext(ctx).Error(problems.Err(), "keeping the last good reading of the OCINodeClass")
		r.class, r.problems, r.specWarnings = good, resolve.Problems{}, bootstrap.Warnings(good)
	default:
		c.Classes.Failed(class)
		if problems.Passing() {
			r.next = c.Clock.Now().Add(min(t.RecheckInterval, t.BusyPollInterval))
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readings[nodeClass.Name] = r
	return r
}

func (c *Controller) forget(name string) {
	c.Classes.Forget(name)
	c.Offerings.Forget(name)
	c.Joins.Joined(name)
	c.probeNodes.Forget(name)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.readings, name)
	delete(c.leftCompartments, name)
}
