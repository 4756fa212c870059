// Package guard stands between core and the CloudProvider, with whatever decorates it, so that an error or a panic
// there costs one NodeClaim or one NodePool.
//
// Core provisions nothing while any NodeClaim is unlaunched, and keeps a claim whose Create fails for five minutes, or
// for ever if Create panics. So the guard gives such a claim up, by reporting it as insufficient capacity.
package guard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	gocache "github.com/patrickmn/go-cache"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/hookcall"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Provider is a guarded CloudProvider. It is safe for concurrent use.
type Provider struct {
	cloudprovider.CloudProvider
	cache  *unavailable.Cache
	clock  clock.PassiveClock
	timing settings.Timing
	// failingSince has when each claim, by UID, first failed.
	failingSince *gocache.Cache
	// lostLastClaim has the NodePools whose latest claim was given up here.
	lostLastClaim sync.Map
}

// Decorate returns the provider with a guard around it.
func Decorate(provider cloudprovider.CloudProvider, cache *unavailable.Cache, clk clock.PassiveClock, timing settings.Timing) *Provider {
	return &Provider{CloudProvider: provider, cache: cache, clock: clk, timing: timing, failingSince: gocache.New(15*time.Minute, 5*time.Minute)}
}

type decoratedKey struct{}

// Decorated returns the provider as core sees it, with a distribution's decorators, if ctx is that of a guarded Create.
func Decorated(ctx context.Context) cloudprovider.CloudProvider {
	decorated, _ := ctx.Value(decoratedKey{}).(cloudprovider.CloudProvider)
	return decorated
}

// Create gives a claim up after a panic or a hook's failure, or once it has kept failing for a third of the launch timeout. That is safe
// even if an instance was launched, which is then one without a claim.
func (p *Provider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	began, nodePool := p.clock.Now(), claim.Labels[karpv1.NodePoolLabelKey]
	// The provider's own Create ends well within this time. It is here for a decorator that waits for something.
	ctx, cancel := context.WithTimeout(ctx, p.timing.LaunchTimeout+3*p.timing.RequestTimeout)
	defer cancel()
	ctx = context.WithValue(ctx, decoratedKey{}, p.CloudProvider)
	created, err := recovering(ctx, "Create", func() (*karpv1.NodeClaim, error) { return p.CloudProvider.Create(ctx, claim) })
	if err == nil && (created == nil || created.Status.ProviderID == "") {
		err = errors.New("the CloudProvider's Create returned neither an instance nor an error")
	}
	switch {
	case err == nil:
		p.lostLastClaim.Delete(nodePool)
		p.cache.Unblock(unavailable.NodePool(nodePool), began)
		return created, nil
	case settled(err), errors.Is(ctx.Err(), context.Canceled):
		return nil, err
	case !errors.Is(err, errPanic) && !errors.Is(err, hookcall.ErrFailed) && p.failingFor(claim, began) < p.timing.LaunchTimeout/3:
		return nil, err
	}
	// Core will make the same claim again. If that fails too, the NodePool pauses: each round holds up the others, and
	// may launch an instance for nothing.
	if _, again := p.lostLastClaim.Swap(nodePool, true); again && nodePool != "" {
		p.cache.Report(unavailable.Failure{Cause: unavailable.CreateFailed, Err: err, NodePool: nodePool})
	}
	return nil, cloudprovider.NewInsufficientCapacityError(fmt.Errorf("giving up the NodeClaim, so that it holds up no others: %w", err))
}

// settled reports whether core deletes the claim for the error, or the launcher is waiting for OCI within its own limits.
func settled(err error) bool {
	create, ok := errors.AsType[*cloudprovider.CreateError](err)
	return ok && create.ConditionReason == launch.ReasonWaiting ||
		cloudprovider.IsInsufficientCapacityError(err) || cloudprovider.IsNodeClassNotReadyError(err)
}

func (p *Provider) failingFor(claim *karpv1.NodeClaim, began time.Time) time.Duration {
	found, _ := p.failingSince.Get(string(claim.UID))
	since, ok := found.(time.Time)
	if !ok {
		since = began
		p.failingSince.SetDefault(string(claim.UID), since)
	}
	return p.clock.Since(since)
}

// GetInstanceTypes shows every offering as unavailable while the NodePool is paused.
func (p *Provider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	types, err := recovering(ctx, "GetInstanceTypes", func() ([]*cloudprovider.InstanceType, error) { return p.CloudProvider.GetInstanceTypes(ctx, pool) })
	if err != nil || pool == nil {
		return types, err
	}
	if _, paused := p.cache.View().ResourceObstacle(unavailable.NodePool(pool.Name)); paused {
		return instancetype.Without(types, func(*cloudprovider.InstanceType, *cloudprovider.Offering) bool { return true }), nil
	}
	return types, nil
}
