package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// passTimeout bounds one pass of a method that simulates, so that drift and repair get their turn in a large cluster.
const passTimeout = 30 * time.Second

// splitter is the last method of core's loop. It consolidates, by evacuation, the nodes that core has to leave:
//
//   - one whose pods, being spread, need several new nodes, where core allows one;
//   - a spot node that has fewer than the 15 cheaper types which core demands;
//   - one that core was not shown, or shown no spot for, because of its NodePool's shares;
//   - one whose own shape core was not shown, because other nodes have a shape that their NodeClass prefers;
//   - one for which an exact size is cheaper, and the next size of the grid is not;
//   - one whose pods fit on nodes that Karpenter does not manage, although those are not in every spread group.
//
// It has the candidates, budget and name of core's single-node consolidation. It returns no command, since core would
// launch for the pods at any price if a replacement failed.
type splitter struct {
	standIn
	// examined has, by provider ID, core's consolidation state at the time that each node was last looked at.
	examined map[string]time.Time
}

// ComputeCommands begins at most one evacuation.
func (m *splitter) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	if !m.planner.Cluster.Synced(ctx) {
		return nil, nil
	}
	v, candidates, err := m.planner.begin(ctx, budgets, candidates)
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(m.examined, func(id string, _ time.Time) bool { return v.Claims[id] == nil })
	now, began := m.planner.Cluster.ConsolidationState(), m.planner.Clock.Now()
	candidates = methods.Keep(v.WithRoom(candidates, false), func(c *disruption.Candidate) bool {
		return budgets[c.NodePool.Name] > 0 && !v.Cordoned(c) && !m.planner.Rests(c) && !m.examined[c.ProviderID()].Equal(now)
	})
	// Those that a pass had no time for come first in the next.
	slices.SortFunc(candidates, func(a, b *disruption.Candidate) int {
		return cmp.Or(m.examined[a.ProviderID()].Compare(m.examined[b.ProviderID()]), bySavings(a, b))
	})
	unmanaged := m.unmanagedNodes(ctx)
	for _, c := range candidates {
		if m.planner.Clock.Since(began) > passTimeout {
			break
		}
		m.examined[c.ProviderID()] = now
		command, found, err := m.plan(ctx, v, c, unmanaged)
		if err != nil && !methods.NoNodePoolReady(err) {
			log.FromContext(ctx).Error(err, "failed planning a node's replacement", "Node", c.Name())
		}
		if !found {
			continue
		}
		outcome, err := m.planner.evacuateIfStillFree(ctx, command, m.totals)
		if outcome != notWorthwhile {
			delete(m.examined, c.ProviderID())
		}
		if outcome == begun || err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// unmanagedNodes returns none if spreading is off, since core then consolidates onto them by itself.
func (m *splitter) unmanagedNodes(ctx context.Context) []*state.StateNode {
	var nodes []*state.StateNode
	if spread.Enabled(ctx) {
		for n := range m.planner.Cluster.Nodes() {
			if !n.Managed() && !n.MarkedForDeletion() && n.Labels()[v1alpha1.LabelNodeClass] == "" {
				nodes = append(nodes, n.DeepCopy())
			}
		}
	}
	return nodes
}

// plan finds where the candidate's pods could go. Whether that saves money is decided later.
func (m *splitter) plan(ctx context.Context, v *view, c *disruption.Candidate, unmanaged []*state.StateNode) (disruption.Command, bool, error) {
	command := disruption.Command{Candidates: []*disruption.Candidate{c}}
	if len(unmanaged) > 0 {
		pods, err := nodeutils.ReschedulablePods(ctx, m.planner.Kube, c.Name())
		if err != nil {
			return command, false, fmt.Errorf("listing its pods: %w", err)
		}
		if fits, err := m.planner.Mover.FitOn(ctx, pods, unmanaged); fits || err != nil {
			return command, err == nil, err
		}
	}
	fromSpot := unavailable.PoolOf(v.Claim(c)).IsSpot()
	if fromSpot && !options.FromContext(ctx).FeatureGates.SpotToSpotConsolidation {
		return command, false, nil
	}
	results, err := disruption.SimulateScheduling(v.orders.forReplacing(ctx, c), m.planner.Kube, m.planner.Cluster, m.planner.Mover.Provisioner, m.planner.Clock, m.planner.Recorder, nil, disruption.SimulationOptions{}, c)
	if err != nil || !results.AllNonPendingPodsScheduled() || len(results.NewNodeClaims) == 0 {
		return command, false, err
	}
	coreDecides := len(results.NewNodeClaims) == 1 && !fromSpot && !v.shares(c.NodePool).Bind() && v.orders.shapeRank(c).Rank() == 0 && !m.planner.fitsExactly(c)
	toSpot := !fromSpot && lo.EveryBy(results.NewNodeClaims, offersSpot)
	// A return to spot is never left to core. Its own simulation breaks ties at random and may have needed two
	// nodes, and it would then not look again for five minutes.
	if !toSpot && (coreDecides || untouchedSinceUpgrade(v.Claim(c))) {
		return command, false, nil
	}
	// A node over maxHourlyPrice can only be planned as several smaller ones, which may happen to be a little cheaper.
	// Lowering the limit must not replace it.
	if !toSpot && len(results.NewNodeClaims) > 1 {
		if over, err := m.overMaxPrice(ctx, v.Claim(c)); over || err != nil {
			return command, false, err
		}
	}
	return replaceCommand(command.Candidates, results), true, nil
}

func (m *splitter) overMaxPrice(ctx context.Context, claim *karpv1.NodeClaim) (bool, error) {
	class := &v1alpha1.OCINodeClass{}
	if err := m.planner.Kube.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class, client.UnsafeDisableDeepCopy); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	// Either is zero if it is missing, and then there is nothing to exceed.
	limit, _ := catalog.ParseMaxPrice(class.Spec.MaxHourlyPrice)
	price, _ := strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
	return !limit.Allows(price), nil
}

func offersSpot(claim *scheduling.NodeClaim) bool {
	isSpot := func(o *cloudprovider.Offering) bool { return o.CapacityType() == karpv1.CapacityTypeSpot }
	return slices.ContainsFunc(claim.InstanceTypeOptions, func(t *cloudprovider.InstanceType) bool {
		return slices.ContainsFunc(t.Offerings.Launchable().Compatible(claim.Requirements), isSpot)
	})
}

// untouchedSinceUpgrade reports whether the node was launched by a release without spreading, and no pod has come or
// gone since. That release was content with the node, and an upgrade alone must not replace it.
func untouchedSinceUpgrade(claim *karpv1.NodeClaim) bool {
	if claim.Labels[v1alpha1.LabelSpreadGroup] == "" {
		return true
	}
	since, err := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationSpreadSince])
	return err == nil && !claim.Status.LastPodEventTime.After(since)
}
