package draingroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/notice"
)

// These keep the status small whatever the size of the group.
const (
	listedNodes   = 50
	listedHolders = 10
)

// member is a node of at least one group.
type member struct {
	draingroup.Node
	state *state.StateNode
	// due is why the node should go, or empty.
	due      string
	deadline time.Time
	waitsFor []string
}

// members returns the members of all groups, by name.
func (c *Controller) members(ctx context.Context, groups draingroup.Groups) ([]member, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	policies, err := draingroup.ReadPolicies(ctx, c.Kube)
	if err != nil {
		return nil, err
	}
	members := lo.FilterMap(c.nodes(), func(n *state.StateNode, _ int) (member, bool) {
		node, ok := draingroup.NodeFrom(n)
		return member{Node: node, state: n}, ok && groups.Contain(node.Labels)
	})
	slices.SortFunc(members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	nodes := lo.Map(members, func(m member, _ int) draingroup.Node { return m.Node })
	slots, repairSlots := draingroup.CountSlots(groups, nodes, false), draingroup.CountSlots(groups, nodes, true)
	for i := range members {
		m := &members[i]
		if m.state.NodeClaim == nil || m.Outage != draingroup.Up && m.Outage != draingroup.NotReady {
			continue
		}
		if m.due, err = c.due(ctx, m.state, policies); err != nil {
			return nil, err
		}
		if m.due != "" {
			m.deadline = policies.Deadline(m.state.NodeClaim)
			holders := lo.Ternary(m.due == string(karpv1.DisruptionReasonUnhealthy), repairSlots, slots).Holders(m.Node)
			m.waitsFor = lo.Slice(holders, 0, listedHolders)
		}
	}
	return members, nil
}

// due says why a node should go. An underutilized node is not due: only core's simulation could tell.
func (c *Controller) due(ctx context.Context, n *state.StateNode, policies draingroup.Policies) (string, error) {
	if n.GetRepairResult(c.Clock.Now()).Action != "" {
		return string(karpv1.DisruptionReasonUnhealthy), nil
	}
	if reason := cmp.Or(policies.CordonReason(n.NodeClaim), draingroup.DriftReason(n.NodeClaim)); reason != "" {
		return string(reason), nil
	}
	consolidatable := slices.ContainsFunc(n.NodeClaim.Status.Conditions, func(condition status.Condition) bool {
		return condition.Type == karpv1.ConditionTypeConsolidatable && condition.IsTrue()
	})
	if !consolidatable || c.Cluster.HasBufferPods(n.ProviderID()) {
		return "", nil
	}
	pods, err := nodeutils.ReschedulablePods(ctx, c.Kube, n.Node.Name)
	if err != nil {
		return "", fmt.Errorf("listing the pods of node %s: %w", n.Node.Name, err)
	}
	return lo.Ternary(len(pods) == 0, string(karpv1.DisruptionReasonEmpty), ""), nil
}

// summarize returns a group's status without conditions, and its waiting members by deadline.
func summarize(group draingroup.Group, all []member) (v1alpha1.DrainGroupStatus, []member) {
	members := lo.Filter(all, func(m member, _ int) bool {
		_, ok := group.Bucket(m.Labels)
		return ok
	})
	down := lo.Filter(members, func(m member, _ int) bool { return m.Outage != draingroup.Up })
	waiting := lo.Filter(members, func(m member, _ int) bool { return m.due != "" })
	slices.SortStableFunc(waiting, func(a, b member) int { return notice.CompareDeadlines(a.deadline, b.deadline) })

	entry := func(m member, reason string) v1alpha1.DrainGroupNode {
		bucket, _ := group.Bucket(m.Labels)
		return v1alpha1.DrainGroupNode{Name: m.Name, Bucket: bucket.Values, Reason: reason}
	}
	summary := v1alpha1.DrainGroupStatus{Members: int32(len(members)), Down: int32(len(down)), Waiting: int32(len(waiting))}
	for _, m := range lo.Slice(down, 0, listedNodes) {
		summary.DownNodes = append(summary.DownNodes, entry(m, string(m.Outage)))
	}
	for _, m := range lo.Slice(waiting, 0, listedNodes) {
		node := entry(m, m.due)
		node.WaitsFor = m.waitsFor
		if !m.deadline.IsZero() {
			node.Deadline = new(metav1.NewTime(m.deadline).Rfc3339Copy())
		}
		summary.WaitingNodes = append(summary.WaitingNodes, node)
	}
	return summary, waiting
}
