// Package liveness compares OCI's instances with the NodeClaims. It finds launches that failed after they were
// accepted, and instances that never join or that died. It hands each listing on to garbage collection.
package liveness

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/garbagecollection"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/watchdog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Controller polls. It is not safe for concurrent use.
type Controller struct {
	Kube        client.Client
	Live        client.Reader
	Recorder    events.Recorder
	Clock       clock.Clock
	Timing      settings.Timing
	Cloud       *oci.Client
	Classes     *resolve.Store
	Unavailable *unavailable.Cache
	Joins       *launch.Joins
	Inventory   *instance.Inventory
	Reclaimer   instance.Reclaimer
	Collector   *garbagecollection.Collector
	Watchdog    *watchdog.Watchdog

	progress map[types.UID]*progress
}

// progress is how far a claim has been seen to get. After a restart the clocks start again, which only delays.
type progress struct {
	seen, running, joined time.Time
	proven                bool
	podNetwork            podNetworkFailure
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "instance.liveness", min(c.Timing.BusyPollInterval, c.Timing.PollInterval), c.Poll)
}

// Poll makes one round. It lists instances only if one is starting or ending, or the poll interval has passed.
func (c *Controller) Poll(ctx context.Context) error {
	const limit = 2 * instance.ListTimeout
	defer c.Watchdog.Watch("the instance poll", limit)()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	claims, err := c.launched(ctx)
	if err != nil {
		return err
	}
	var compareErr error
	if c.due(claims) {
		compareErr = c.compare(ctx, claims)
		// That can take minutes while OCI is slow, and a node that has joined meanwhile must not be given up.
		if claims, err = c.launched(ctx); err != nil {
			return errors.Join(compareErr, err)
		}
	}
	return errors.Join(compareErr, c.followJoins(ctx, claims))
}

// launched returns the claims that have an instance, and keeps progress for just those.
func (c *Controller) launched(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	claims, err := instance.Claims(ctx, c.Kube)
	if err != nil {
		return nil, err
	}
	claims = slices.DeleteFunc(claims, func(claim *karpv1.NodeClaim) bool { return claim.Status.ProviderID == "" })
	c.progress = lo.SliceToMap(claims, func(claim *karpv1.NodeClaim) (types.UID, *progress) {
		return claim.UID, lo.CoalesceOrEmpty(c.progress[claim.UID], &progress{seen: c.Clock.Now()})
	})
	return claims, nil
}

func (c *Controller) due(claims []*karpv1.NodeClaim) bool {
	last := c.Inventory.Last()
	return c.Clock.Since(last.Began) >= c.Timing.PollInterval || slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool {
		booting := c.progress[claim.UID].running.IsZero() && !is(claim, karpv1.ConditionTypeRegistered)
		return booting || c.ending(claim, last)
	})
}

// ending leaves out a claim that is only draining, which can last for days.
func (c *Controller) ending(claim *karpv1.NodeClaim, last *instance.Listing) bool {
	if claim.DeletionTimestamp.IsZero() && !noticed(claim) {
		return false
	}
	deadline, err := time.Parse(time.RFC3339, claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey])
	return is(claim, karpv1.ConditionTypeInstanceTerminating) || last.Instances[claim.Status.ProviderID].State == oci.Terminating ||
		err == nil && deadline.Sub(c.Clock.Now()) < c.Timing.PreemptionNotice
}

// compare acts only on what it has read. A compartment that could not be listed changes nothing for its claims.
func (c *Controller) compare(ctx context.Context, claims []*karpv1.NodeClaim) error {
	// Adoption comes first, since it works while OCI is down.
	refused, adoptErr := c.Collector.AdoptNodes(ctx)
	listing, err := c.Inventory.List(ctx)
	if err != nil {
		return errors.Join(adoptErr, err)
	}
	errs := []error{adoptErr, listing.Err()}
	var losses []instance.Loss
	var dead []*karpv1.NodeClaim
	for _, claim := range claims {
		found, err := c.Inventory.Find(ctx, listing, claim)
		switch p := c.progress[claim.UID]; {
		case errors.Is(err, instance.ErrGone):
			// It may only have lost its tag. Core removes the claim if the node is unwell too.
		case err != nil:
			log.FromContext(ctx).V(1).Info("could not find the instance", "NodeClaim", claim.Name, "cause", err.Error())
		case found.State.Ended():
			if loss, lost := c.loss(ctx, claim, found); lost {
				losses = append(losses, loss)
			}
			if found.State == oci.Terminated {
				dead = append(dead, claim)
			}
		case found.State == oci.Running && p.running.IsZero():
			p.running = c.Clock.Now()
		}
	}
	// Pods go first: core lets a dead node go as soon as its claim is deleted, and would leave them and their volumes.
	return errors.Join(append(errs, c.freePods(ctx, dead), errors.Join(c.Reclaimer.HandleLosses(ctx, losses)...),
		c.Collector.Collect(ctx, listing, claims, refused))...)
}

// is only observes, since the claim may be the cache's own.
func is(claim *karpv1.NodeClaim, conditionType string) bool {
	return claim.StatusConditions(status.WithObservedOnly()).IsTrue(conditionType)
}
