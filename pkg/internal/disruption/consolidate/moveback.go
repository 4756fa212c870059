package consolidate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// moveBack is the method of core's loop that carries out shapePreference.moveBack. It replaces a node, by evacuation,
// with nodes of a shape that is earlier in the order, whatever they cost.
//
// Only a launch shows whether OCI has capacity. So a better shape is tried whenever it is not marked as unavailable, and
// if the launch fails, the evacuation is cancelled before any pod has moved.
type moveBack struct {
	planner *Planner
	// examined has, by provider ID, the circumstances in which each node was last found to have nowhere better to go.
	examined map[string]examination
}

type examination struct {
	consolidationState time.Time
	order              catalog.ShapeOrder
}

// ShouldDisrupt picks the working nodes that are not of their NodeClass's first shape. A reserved node stays, since its
// reservation is paid for. Core's scheduler cannot plan a replacement in a static NodePool.
func (m *moveBack) ShouldDisrupt(ctx context.Context, c *disruption.Candidate) bool {
	if c.IsEmpty() || c.OwnedByStaticNodePool() || c.Labels()[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeReserved {
		return false
	}
	class := &v1alpha1.OCINodeClass{}
	if err := m.planner.Kube.Get(ctx, client.ObjectKey{Name: classNameOf(c.NodePool)}, class, client.UnsafeDisableDeepCopy); err != nil {
		return false
	}
	preference := class.Spec.ShapePreference
	return preference.MoveBack && catalog.ShapeOrder(preference.Order).Rank(c.Labels()[v1alpha1.LabelInstanceShape]) > 0
}

// ComputeCommands begins at most one evacuation.
func (m *moveBack) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	if !m.planner.Cluster.Synced(ctx) {
		return nil, nil
	}
	v, candidates, err := m.planner.begin(ctx, budgets, candidates)
	if err != nil {
		return nil, err
	}
	now, began := m.planner.Cluster.ConsolidationState(), m.planner.Clock.Now()
	for _, c := range m.due(v, budgets, candidates, now) {
		if m.planner.Clock.Since(began) > passTimeout {
			break
		}
		outcome, err := m.try(ctx, c, v.orders.shapeRank(c))
		if outcome == begun {
			return nil, err
		}
		if err != nil && !methods.NoNodePoolReady(err) {
			log.FromContext(ctx).Error(err, "failed moving a node to a better shape", "Node", c.Name())
		}
		if outcome == notWorthwhile {
			m.examined[c.ProviderID()] = examination{now, v.orders[classNameOf(c.NodePool)]}
		}
	}
	return nil, nil
}

// due returns the candidates that may go now. Those that a pass had no time for come first, and then the worst shapes.
func (m *moveBack) due(v *view, budgets map[string]int, candidates []*disruption.Candidate, now time.Time) []*disruption.Candidate {
	maps.DeleteFunc(m.examined, func(id string, _ examination) bool { return v.Claims[id] == nil })
	ranks := map[*disruption.Candidate]int{}
	candidates = methods.Keep(v.WithRoom(candidates, false), func(c *disruption.Candidate) bool {
		ranks[c] = v.orders.shapeRank(c).Rank()
		last := m.examined[c.ProviderID()]
		unchanged := last.consolidationState.Equal(now) && slices.Equal(last.order, v.orders[classNameOf(c.NodePool)])
		waiting := m.planner.Clock.Now().Before(attemptsOf(v.Claim(c)).next(m.planner.Timing))
		return budgets[c.NodePool.Name] > 0 && !v.Cordoned(c) && !m.planner.Rests(c) && !unchanged && !waiting
	})
	slices.SortFunc(candidates, func(a, b *disruption.Candidate) int {
		lastA, lastB := m.examined[a.ProviderID()], m.examined[b.ProviderID()]
		return cmp.Or(lastA.consolidationState.Compare(lastB.consolidationState), cmp.Compare(ranks[b], ranks[a]), cmp.Compare(a.Name(), b.Name()))
	})
	return candidates
}

// try begins the node's evacuation, if all of its pods can go to better shapes.
func (m *moveBack) try(ctx context.Context, c *disruption.Candidate, shapeRank placement.ShapeRank) (verdict, error) {
	planning := placement.OnlyStepsUp(placement.ForVoluntaryMove(ctx), c.NodePool.Name, shapeRank)
	if offered, err := m.offersAny(planning, c.NodePool); !offered {
		return notWorthwhile, err
	}
	pods, err := nodeutils.ReschedulablePods(ctx, m.planner.Kube, c.Name())
	if err != nil {
		return notNow, fmt.Errorf("listing its pods: %w", err)
	}
	// A better shape is not worth a job's lost work, so the node waits for the job to end.
	if slices.ContainsFunc(pods, drain.RunsOnce) {
		return notNow, nil
	}
	results, err := m.simulate(planning, c, pods, shapeRank)
	if err != nil || len(results.PodErrors) > 0 {
		return notWorthwhile, err
	}
	command := replaceCommand([]*disruption.Candidate{c}, results)
	v, free, err := m.planner.stillFree(ctx, command.Candidates)
	if !free {
		return notNow, err
	}
	move, err := m.planner.moveOf(ctx, v, command)
	if err != nil {
		return notNow, err
	}
	if !move.PinAtAnyPrice() {
		return notWorthwhile, nil
	}
	outcome, err := m.planner.replace(ctx, v, command.Candidates, move, "for a preferred shape")
	if outcome != begun {
		return outcome, err
	}
	return begun, m.planner.countAttempt(ctx, move.Old[0])
}

// offersAny reports whether the NodePool could launch anything at all. It saves a simulation for each node in a shortage.
func (m *moveBack) offersAny(ctx context.Context, nodePool *karpv1.NodePool) (bool, error) {
	offered, err := m.planner.Provider.GetInstanceTypes(ctx, nodePool)
	if err != nil {
		return false, fmt.Errorf("listing the instance types of NodePool %s: %w", nodePool.Name, err)
	}
	requirements := instancetype.ConstraintsOf(nodePool).All()
	return slices.ContainsFunc(offered, func(t *cloudprovider.InstanceType) bool {
		return t.Name != placement.PlaceholderType && t.Offerings.Launchable().HasCompatible(requirements) && t.Requirements.Intersects(requirements) == nil
	}), nil
}

// simulate places the candidate's pods on new nodes, or on spare room that nodes of a better shape have.
//
// Core's own simulation would use the room of any node. Two half-empty nodes of a later shape would then each be planned
// onto the other, which evicts pods and brings none of them back. The other nodes stay in the simulation, with no room,
// because they count towards the NodePool's limits and the pods' topology.
func (m *moveBack) simulate(ctx context.Context, c *disruption.Candidate, pods []*corev1.Pod, shapeRank placement.ShapeRank) (scheduling.Results, error) {
	others := lo.Reject(m.planner.Cluster.DeepCopyNodes().Active(), func(n *state.StateNode, _ int) bool { return n.ProviderID() == c.ProviderID() })
	for _, n := range others {
		// The room of a node that is booting or nominated is meant for other pods.
		better := n.Labels()[karpv1.NodePoolLabelKey] == c.NodePool.Name && shapeRank.Prefers(n.Labels()[v1alpha1.LabelInstanceShape])
		if !better || !n.Initialized() || n.Nominated(m.planner.Clock) {
			removeRoom(n)
		}
	}
	return m.planner.Mover.Plan(ctx, pods, others)
}

// removeRoom changes a copy of one of core's nodes, so that a simulation puts no pod on it.
func removeRoom(n *state.StateNode) {
	if n.Node != nil {
		n.Node.Status.Allocatable = nil
	}
	if n.NodeClaim != nil {
		n.NodeClaim.Status.Allocatable = nil
	}
}

// Reason puts the move under the budget of consolidation, which is also a choice and not a repair.
func (*moveBack) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonUnderutilized }

// Class makes core honour do-not-disrupt and PodDisruptionBudgets.
func (*moveBack) Class() string { return disruption.GracefulDisruptionClass }

// ConsolidationType is empty, as for every method that is not consolidation.
func (*moveBack) ConsolidationType() string { return "" }
