package draingroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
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
	due               string
	cordoned          bool
	deadline, startBy time.Time
	// waitsFor has the nodes that hold its slots, and heldBy says what in any of its groups keeps it from starting.
	waitsFor []string
	heldBy   string
}

// survey is what one round knows of the cluster.
type survey struct {
	nodes []draingroup.Node
	// members has those of all groups, by name.
	members []member
	plan    *deadline.Schedule
}

func (c *Controller) survey(ctx context.Context, groups draingroup.Groups) (survey, error) {
	var s survey
	if len(groups) == 0 {
		return s, nil
	}
	policies, err := advisory.ReadPolicies(ctx, c.Kube)
	if err != nil {
		return s, err
	}
	for _, n := range c.nodes() {
		if node, ok := draingroup.NodeFrom(n); ok {
			if s.nodes = append(s.nodes, node); groups.Contain(node.Labels) {
				s.members = append(s.members, member{Node: node, state: n})
			}
		}
	}
	slices.SortFunc(s.members, func(a, b member) int { return cmp.Compare(a.Name, b.Name) })
	if s.plan, err = deadline.NewSchedule(ctx, c.Kube, groups, policies, s.nodes, c.Clock.Now()); err != nil {
		return s, err
	}
	slots, repairSlots, admission := draingroup.CountSlots(groups, s.nodes, false), draingroup.CountSlots(groups, s.nodes, true), s.plan.Admission()
	for i := range s.members {
		m := &s.members[i]
		if m.Claim == nil || m.Outage != draingroup.Up && m.Outage != draingroup.NotReady {
			continue
		}
		if m.due, err = c.due(ctx, m.state, policies); err != nil {
			return s, err
		}
		if m.due != "" {
			m.deadline, m.startBy, m.cordoned = deadline.Of(m.Claim, policies.Of(m.Claim)).DrainAt, s.plan.StartBy(m.Node), policies.CordonReason(m.Claim) != ""
			holders := lo.Ternary(m.due == string(karpv1.DisruptionReasonUnhealthy), repairSlots, slots).Holders(m.Node)
			m.waitsFor, m.heldBy = lo.Slice(holders, 0, listedHolders), admission.WaitsFor(m.Node)
		}
	}
	return s, nil
}

// due says why a node should go. An underutilized node is not due: only core's simulation could tell.
func (c *Controller) due(ctx context.Context, n *state.StateNode, policies advisory.Policies) (string, error) {
	if n.GetRepairResult(c.Clock.Now()).Action != "" {
		return string(karpv1.DisruptionReasonUnhealthy), nil
	}
	if reason := cmp.Or(policies.CordonReason(n.NodeClaim), advisory.DriftReason(n.NodeClaim)); reason != "" {
		return string(reason), nil
	}
	consolidatable := n.NodeClaim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeConsolidatable)
	if !consolidatable || c.Cluster.HasBufferPods(n.ProviderID()) {
		return "", nil
	}
	pods, err := nodeutils.ReschedulablePods(ctx, c.Kube, n.Node.Name)
	if err != nil {
		return "", fmt.Errorf("listing the pods of node %s: %w", n.Node.Name, err)
	}
	return lo.Ternary(len(pods) == 0, string(karpv1.DisruptionReasonEmpty), ""), nil
}

// summarize fills in the status's counts and lists of members, and returns the waiting members by deadline.
func summarize(summary, before *v1alpha1.DrainGroupStatus, group draingroup.Group, all []member, now time.Time) []member {
	members := lo.Filter(all, func(m member, _ int) bool { return group.Contains(m.Labels) })
	down := lo.Filter(members, func(m member, _ int) bool { return m.Outage != draingroup.Up })
	waiting := lo.Filter(members, func(m member, _ int) bool { return m.due != "" })
	slices.SortStableFunc(waiting, func(a, b member) int { return notice.CompareDeadlines(a.deadline, b.deadline) })

	entry := func(m member, reason string) v1alpha1.DrainGroupNode {
		bucket, _ := group.Bucket(m.Labels)
		return v1alpha1.DrainGroupNode{Name: m.Name, Bucket: bucket.Values, Reason: reason}
	}
	summary.Members, summary.Down, summary.Waiting = int32(len(members)), int32(len(down)), int32(len(waiting))
	summary.DownNodes, summary.WaitingNodes = nil, nil
	for _, m := range lo.Slice(down, 0, listedNodes) {
		node := entry(m, string(m.Outage))
		// A claim that is being deleted may no longer show when its replacement was launched.
		earlier, _ := lo.Find(before.DownNodes, func(n v1alpha1.DrainGroupNode) bool { return n.Name == m.Name && going(n) == going(node) })
		node.Since = lo.CoalesceOrEmpty(earlier.Since, stamp(cmp.Or(m.DownSince, now)))
		summary.DownNodes = append(summary.DownNodes, node)
	}
	for _, m := range lo.Slice(waiting, 0, listedNodes) {
		node := entry(m, m.due)
		node.WaitsFor, node.Deadline, node.StartBy = m.waitsFor, stamp(m.deadline), stamp(m.startBy)
		summary.WaitingNodes = append(summary.WaitingNodes, node)
	}
	return waiting
}
