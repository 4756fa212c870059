// Package consolidate takes the place of core's consolidation. One Planner decides which pods to move, and which nodes
// to replace or remove, to lower the bill or to repair something. designs/consolidation.md gives the reasons.
//
// Each pass reads a fleet, takes the active plans a step further, and searches for one more.
package consolidate

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// searchTimeout bounds the search for each kind of plan, so that drift and repair get their turn in a large cluster.
const searchTimeout = 20 * time.Second

// Planner is a method of core's disruption loop.
type Planner struct {
	// Method is core's consolidation, which gives the Planner its budget and says which nodes may go for their price.
	disruption.Method
	*methods.Wrapper
	Mover *drain.Mover
	Moves *moves.Controller
	// Provider is the one that core's loop was given.
	Provider    cloudprovider.CloudProvider
	Resizer     placement.Resizer
	Unavailable *unavailable.Cache
	// Started is when the controller started.
	Started time.Time

	totals map[string]disruption.NodePoolTotals
	active []*activePlan
	// stayed has the pods that a plan failed to move. They are treated as if they had moved and come back.
	stayed map[types.UID]moves.Move
	// failed has, by name, until when the nodes of a plan that failed are left alone.
	failed map[string]time.Time
	// seen has what is remembered of each NodePool, by its name.
	seen map[string]*history
	// searched is the fleet in which the last search found nothing.
	searched digest
}

// ShouldDisrupt picks nodes whatever their consolidationPolicy, since that does not hold back a repair.
func (*Planner) ShouldDisrupt(_ context.Context, c *disruption.Candidate) bool {
	return !c.OwnedByStaticNodePool()
}

// Class has core show nodes with protected pods too, since their other pods can be moved.
func (*Planner) Class() string { return disruption.RepairDisruptionClass }

// SetNodePoolTotals keeps what the Balanced policy scores a move against.
func (p *Planner) SetNodePoolTotals(totals map[string]disruption.NodePoolTotals) { p.totals = totals }

// ComputeCommands makes one pass. It returns no command, since core would then launch for the pods at any price.
// Nor does it return an error, which would keep core from the methods that follow.
func (p *Planner) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	if err := p.pass(ctx, budgets, candidates); err != nil && !methods.NoNodePoolReady(err) && !apierrors.IsConflict(err) {
		log.FromContext(ctx).Error(err, "failed consolidating")
	}
	return nil, nil
}

func (p *Planner) pass(ctx context.Context, budgets map[string]int, candidates []*disruption.Candidate) error {
	_, candidates, err := p.Begin(ctx, budgets, candidates)
	if len(candidates) == 0 {
		return err
	}
	defer p.setRoutes()
	f, err := p.look(ctx, budgets, candidates)
	if err != nil {
		return err
	}
	if began, err := p.advance(ctx, f); began || err != nil {
		return err
	}
	found, err := p.search(ctx, f)
	if found == nil {
		return err
	}
	// The search may have taken a while.
	if f, err = p.look(ctx, budgets, candidates); err != nil {
		return err
	}
	return p.start(ctx, f, found)
}

// search returns the most urgent plan, or nil. It searches only if something has changed, so that an idle cluster costs
// no simulations, and no chance tie in one can move its pods.
func (p *Planner) search(ctx context.Context, f *fleet) (*plan, error) {
	s := &search{Planner: p, fleet: f}
	now, err := s.prepare(ctx)
	if err != nil || now == p.searched {
		return nil, err
	}
	s.spread = s.spreadingOf(ctx)
	finders := []func(context.Context) *plan{s.roomForDaemonSets, s.upToFloors, s.withinShares, s.betterShapes, s.batchWithinMargin, s.largeSaving, s.evenSpread}
	s.changed = now.state != p.searched.state
	for _, find := range finders {
		s.deadline = p.Clock.Now().Add(searchTimeout)
		if found := find(ctx); found != nil {
			return found, nil
		}
	}
	if s.err != nil {
		return nil, s.err
	}
	p.searched = now
	for name, pool := range f.nodePools {
		if pool.settled {
			p.seen[name].busySince = time.Time{}
		}
	}
	return nil, nil
}
