package placement

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/servicelimits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// Chooser makes Plans. It is safe for concurrent use.
type Chooser struct {
	kube     client.Reader
	builder  *instancetype.Builder
	overlays Overlays
	limits   *servicelimits.Tracker
	sizer    *exactfit.Sizer
	// usage is nil until core's cluster state exists.
	usage Usage
	// siblingHosts is nil until then too.
	siblingHosts SiblingHosts

	// listings counts the lists of NodeClaims that have been begun.
	listings atomic.Uint64
	// mu makes reading the fleet and adding to it one step, so that concurrent launches see each other.
	mu sync.Mutex
	// tallied is the number of the listing that tally was made from.
	tally   *tally
	tallied uint64
	// overShare has, for each NodePool, the size of its fleet when its shares last left a claim with no placement.
	overShare map[string]fleetSize
}

// NewChooser returns a Chooser. It expects kube to read from a cache.
func NewChooser(kube client.Reader, builder *instancetype.Builder, overlays Overlays, limits *servicelimits.Tracker) *Chooser {
	c := &Chooser{kube: kube, builder: builder, overlays: overlays, limits: limits, tally: newTally(), overShare: map[string]fleetSize{}}
	c.sizer = &exactfit.Sizer{Kube: kube, Overlay: c.overlayEntry}
	return c
}

// UseDaemonPods has the Chooser reckon with the same pods as core does. It must be called before the Chooser is in use.
func (c *Chooser) UseDaemonPods(pods exactfit.DaemonPods) { c.sizer.DaemonPods = pods }

// SiblingHosts names the Nodes and NodeClaims of the workloads that a claim is for, or returns nil if those are not known.
type SiblingHosts func(ctx context.Context, claimName string) (sets.Set[string], error)

// UseSiblings lets the Chooser spread a claim by its own workloads. It must be called before the Chooser is in use.
func (c *Chooser) UseSiblings(hosts SiblingHosts) { c.siblingHosts = hosts }

// Plan starts choosing for one claim.
func (c *Chooser) Plan(ctx context.Context, claim *karpv1.NodeClaim, class *resolve.Class) (*Plan, error) {
	p, err := c.newPlan(ctx, claim, class)
	// A claim without requests, as one of a static NodePool is, has nothing to be fitted to.
	if err != nil || !class.FitsExactly() || len(p.requests) == 0 {
		return p, err
	}
	return p, p.fitExactly(ctx, claim)
}

func (c *Chooser) newPlan(ctx context.Context, claim *karpv1.NodeClaim, class *resolve.Class) (*Plan, error) {
	own := instancetype.Constraints{Requirements: claim.Spec.Requirements, Labels: claim.Labels}
	p := &Plan{
		chooser: c, class: class, uid: claim.UID, name: claim.Name, nodePool: claim.Labels[karpv1.NodePoolLabelKey],
		own: own, pool: own, shares: Unlimited, requests: claim.Spec.Resources.Requests, tried: map[target]bool{},
		requirements: own.All(), listingsBefore: c.listings.Load(), plannedPool: claim.Annotations[v1alpha1.AnnotationPlannedPool],
	}
	if p.nodePool != "" {
		var pool karpv1.NodePool
		switch err := c.kube.Get(ctx, client.ObjectKey{Name: p.nodePool}, &pool); {
		case err == nil:
			p.pool = instancetype.ConstraintsOf(&pool)
			p.shares = SharesOf(class.Spec.Spot, p.pool)
		case client.IgnoreNotFound(err) != nil:
			return nil, fmt.Errorf("reading NodePool %s: %w", p.nodePool, err)
		}
	}
	return p, nil
}

// Offered returns a NodePool's instance types, with those offerings unavailable that Create would refuse it.
func (c *Chooser) Offered(ctx context.Context, pool *karpv1.NodePool, class *resolve.Class) ([]*cloudprovider.InstanceType, error) {
	constraints := instancetype.ConstraintsOf(pool)
	snapshot := c.builder.Snapshot(class, constraints)
	left, err := c.leftIfTight(ctx, pool, snapshot)
	if err != nil {
		return nil, err
	}
	offered, err := c.sizer.Listed(ctx, pool, snapshot, c.builder.InUse(snapshot), left)
	if err != nil {
		return nil, err
	}
	if offered, err = c.withoutUnneededHardware(ctx, pool, snapshot, offered); err != nil {
		return nil, err
	}
	if offered, err = c.withinShares(ctx, pool.Name, SharesOf(class.Spec.Spot, constraints), offered); err != nil {
		return nil, err
	}
	return c.forVoluntaryMove(ctx, pool, snapshot, offered), nil
}

// withinShares returns the types with spot unavailable wherever one more node would exceed the NodePool's shares.
//
// Core normally does not get that view: it would make a whole batch of claims on-demand only, although the share grows
// with each of them. It gets the view once Create has refused a claim that insists on spot, and until the fleet changes,
// so that it does not make that claim again and again.
func (c *Chooser) withinShares(ctx context.Context, nodePool string, shares Shares, offered []*cloudprovider.InstanceType) ([]*cloudprovider.InstanceType, error) {
	if !shares.Bind() {
		return offered, nil
	}
	listingsBefore := c.listings.Load()
	c.mu.Lock()
	err := c.recount(ctx, listingsBefore)
	f := c.tally.fleet(nodePool).clone()
	refusedAt, refused := c.overShare[nodePool]
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if shares.noSpot() || refused && refusedAt == f.size() {
		return shares.Restrict(offered, f), nil
	}
	return offered, nil
}
