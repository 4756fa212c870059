// Package consolidate decides which nodes to replace or remove for a lower bill or a preferred shape. It wraps core's
// consolidation, and adds the moves that core cannot make: splitting a node, merging nodes and returning to spot.
package consolidate

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Planner is what the methods of consolidation share.
type Planner struct {
	*methods.Wrapper
	Mover *drain.Mover
	// Provider is the one that core's loop was given.
	Provider cloudprovider.CloudProvider
	// Resizer gives the sizes that a NodeClass with exact fit would launch.
	Resizer placement.Resizer
}

// standIn is the base of a method that takes its candidates, budget and name from one of core's.
type standIn struct {
	disruption.Method
	planner *Planner
	totals  map[string]disruption.NodePoolTotals
}

// SetNodePoolTotals keeps what the Balanced policy scores a move against.
func (m *standIn) SetNodePoolTotals(totals map[string]disruption.NodePoolTotals) { m.totals = totals }

// Methods returns what core's loop runs in place of one of its methods of consolidation.
func (p *Planner) Methods(kind coreadapter.MethodKind, method disruption.Method) []disruption.Method {
	base := standIn{Method: method, planner: p}
	wrapped := &consolidator{standIn: base, kind: kind, declined: map[string]time.Time{}}
	switch kind {
	case coreadapter.MultiNodeConsolidation:
		return []disruption.Method{&moveBack{planner: p, examined: map[string]examination{}}, wrapped, &merger{standIn: base}}
	case coreadapter.SingleNodeConsolidation:
		return []disruption.Method{wrapped, &splitter{standIn: base, examined: map[string]time.Time{}}}
	default:
		return []disruption.Method{wrapped}
	}
}

// view adds each NodeClass's settings for spot and its order of shapes, by its name.
type view struct {
	*methods.View
	spot   map[string]v1alpha1.Spot
	orders shapeOrders
}

func (p *Planner) look(ctx context.Context) (*view, error) {
	v, _, err := p.begin(ctx, map[string]int{}, nil)
	return v, err
}

func (p *Planner) begin(ctx context.Context, budgets map[string]int, candidates []*disruption.Candidate) (*view, []*disruption.Candidate, error) {
	var classes v1alpha1.OCINodeClassList
	if err := p.Kube.List(ctx, &classes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("listing OCINodeClasses: %w", err)
	}
	cluster, candidates, err := p.Begin(ctx, budgets, candidates)
	v := &view{View: cluster, spot: map[string]v1alpha1.Spot{}, orders: shapeOrders{}}
	for _, class := range classes.Items {
		v.spot[class.Name], v.orders[class.Name] = class.Spec.Spot, class.Spec.ShapePreference.Order
	}
	return v, candidates, err
}
