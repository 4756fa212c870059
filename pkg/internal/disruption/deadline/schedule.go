package deadline

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

// longestReserve bounds the grace period that a plan leaves for a node's pods. Some ask for hours and stop in seconds,
// and planning for those hours would start every member at once.
const longestReserve = 5 * time.Minute

// Schedule is the plan, at one moment, for the nodes that maintenance or expiry will end.
type Schedule struct {
	groups draingroup.Groups
	nodes  []draingroup.Node
	now    time.Time
	// all has the nodes with a deadline that are not yet being evacuated for it, the most urgent first.
	all    []*NodeWithDeadline
	queues map[draingroup.Bucket]*queue
	// startBy has, by name, the latest start of each member that waits in a queue.
	startBy map[string]time.Time
}

// NodeWithDeadline is a node with a deadline.
type NodeWithDeadline struct {
	draingroup.Node
	// Record is the evacuation that would begin now.
	Record drain.Record
	// drainAt is when it stops waiting for anything but a slot, and finishBy when its pods must have moved.
	drainAt, finishBy time.Time
}

// queue is the nodes with a deadline that share one group's slots.
type queue struct {
	Queue
	Plan
	waiting []*NodeWithDeadline
}

func (q *queue) nextStart(now time.Time) time.Time {
	if q.Concurrency > q.Limit {
		return now
	}
	return lo.Earliest(append(lo.Map(q.waiting, func(n *NodeWithDeadline, _ int) time.Time { return n.drainAt }), q.StartBy[0])...)
}

// queueOf names a member's queue. The buckets of a sequential group take turns, so they have one between them.
func queueOf(group draingroup.Group, node draingroup.Node) draingroup.Bucket {
	bucket, _ := group.Bucket(node.Labels)
	return lo.Ternary(group.Sequential(), draingroup.Bucket{Group: bucket.Group}, bucket)
}

// NewSchedule reads the pods of the nodes that have a deadline, and nothing else.
func NewSchedule(ctx context.Context, kube client.Client, groups draingroup.Groups, policies advisory.Policies, nodes []draingroup.Node, now time.Time) (*Schedule, error) {
	s := &Schedule{groups: groups, nodes: nodes, now: now, queues: map[draingroup.Bucket]*queue{}, startBy: map[string]time.Time{}}
	for _, node := range nodes {
		due, ok := withDeadline(node, policies, now)
		if !ok {
			continue
		}
		pods, err := nodeutils.ReschedulablePods(ctx, kube, node.Name)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
		}
		// A member that is evacuated for maintenance may expire before the window.
		due.finishBy = finishBy(lo.Earliest(due.Record.Deadline, cmp.Or(expiryOf(node.Claim), due.Record.Deadline)), pods)
		s.all = append(s.all, due)
	}
	slices.SortFunc(s.all, func(a, b *NodeWithDeadline) int {
		return cmp.Or(a.finishBy.Compare(b.finishBy), cmp.Compare(a.Name, b.Name))
	})
	for _, group := range groups {
		s.plan(group)
	}
	return s, nil
}

// withDeadline reports false unless the node has a deadline that it is not yet being evacuated for.
func withDeadline(node draingroup.Node, policies advisory.Policies, now time.Time) (*NodeWithDeadline, bool) {
	if node.Claim == nil || node.Outage == draingroup.Deleting {
		return nil, false
	}
	policy := policies.Of(node.Claim)
	// A window that can be postponed is moved just before the drain would begin, so until then it is no deadline.
	if policy.PostponeMaintenance && now.Before(notice.MaintenanceOf(node.Claim).DrainAt(policy)) {
		policy.Maintenance = v1alpha1.PolicyIgnore
	}
	next := Of(node.Claim, policy)
	old, evacuating := drain.Of(node.Claim)
	due := &NodeWithDeadline{Node: node, drainAt: next.DrainAt, Record: drain.Record{Reason: string(next.Reason), Since: now, Deadline: next.End}}
	return due, !next.DrainAt.IsZero() && (!evacuating || old.Voluntary() || old.Deadline.After(next.End))
}

func finishBy(end time.Time, pods []*corev1.Pod) time.Time {
	by := end
	for _, pod := range pods {
		by = lo.Earliest(by, drain.EvictBy(pod, end))
	}
	return lo.Latest(by, end.Add(-longestReserve))
}

func (s *Schedule) plan(group draingroup.Group) {
	own := map[draingroup.Bucket]*queue{}
	for _, due := range s.all {
		if _, member := group.Bucket(due.Labels); member && due.Outage == draingroup.Up {
			key := queueOf(group, due.Node)
			own[key] = lo.CoalesceOrEmpty(own[key], &queue{})
			own[key].waiting, own[key].Deadlines = append(own[key].waiting, due), append(own[key].Deadlines, due.finishBy)
		}
	}
	if len(own) == 0 {
		return
	}
	for _, node := range s.nodes {
		if q := own[queueOf(group, node)]; q != nil && node.Outage != draingroup.Up {
			q.DownSince = append(q.DownSince, cmp.Or(node.DownSince, s.now))
		}
	}
	takes := Estimate(group.Boots(s.nodes), group.ReplacementTimes())
	for key, q := range own {
		q.Limit, q.Takes = group.Limit(), takes
		q.Plan, s.queues[key] = q.Queue.Plan(s.now), q
		for i, due := range q.waiting {
			s.startBy[due.Name] = lo.Earliest(cmp.Or(s.startBy[due.Name], q.StartBy[i]), q.StartBy[i])
		}
	}
}

// StartBy returns the latest time at which a waiting member can start, or zero if it has no deadline.
func (s *Schedule) StartBy(node draingroup.Node) time.Time { return s.startBy[node.Name] }

// Pressure describes a queue that cannot finish in time within its group's limit.
type Pressure struct {
	// Concurrency is how many of the queue's members will be down at once.
	Concurrency int
	// Takes is the time that is allowed for one replacement, and First when the first member must have been replaced.
	Takes time.Duration
	First time.Time
}

// Pressure returns the worst of the group's queues, if any will exceed the limit.
func (s *Schedule) Pressure(group draingroup.Group) (Pressure, bool) {
	var worst Pressure
	for key, q := range s.queues {
		worse := cmp.Or(cmp.Compare(q.Concurrency, worst.Concurrency), worst.First.Compare(q.Deadlines[0])) > 0
		if key.Group == group.Name && worse {
			worst = Pressure{Concurrency: q.Concurrency, Takes: q.Takes, First: q.Deadlines[0]}
		}
	}
	return worst, worst.Concurrency > group.Limit()
}

// Starting returns the nodes whose evacuation should begin now.
func (s *Schedule) Starting() []NodeWithDeadline {
	// A queue that is short of time leaves no slot idle, since that may yet spare it from exceeding its limit.
	pressed, short := sets.New[string](), sets.New[string]()
	for _, q := range s.queues {
		for i, due := range q.waiting {
			if i < q.StartNow {
				pressed.Insert(due.Name)
			}
			if q.Concurrency > q.Limit {
				short.Insert(due.Name)
			}
		}
	}
	// These take their slots first, whether or not any is free.
	nodes := lo.Map(s.nodes, func(node draingroup.Node, _ int) draingroup.Node {
		node.Outage = lo.Ternary(pressed.Has(node.Name), draingroup.Disrupting, node.Outage)
		return node
	})
	var starting []NodeWithDeadline
	slots := draingroup.CountSlots(s.groups, nodes, false)
	busy := lo.SliceToMap(s.groups, func(g draingroup.Group) (string, []string) {
		return g.Name, lo.Ternary(g.Sequential(), g.BusyBuckets(nodes), nil)
	})
	for _, due := range s.all {
		takes := s.takes(due)
		overdue := !s.now.Before(due.drainAt)
		switch {
		case pressed.Has(due.Name):
		// A node that is down already needs no slot. If core is replacing it, that still has to be over in time.
		case due.Outage != draingroup.Up && (overdue || !s.now.Before(due.finishBy.Add(-takes))):
		case (overdue || short.Has(due.Name) && due.Outage == draingroup.Up) && s.inTurn(due.Node, busy) && slots.Take(due.Node):
		default:
			continue
		}
		for _, group := range s.groups {
			if bucket, member := group.Bucket(due.Labels); member && group.Sequential() {
				busy[group.Name] = append(busy[group.Name], bucket.Values)
			}
		}
		starting = append(starting, due.withProtection(takes))
	}
	return starting
}

// inTurn reports whether no sequential group of the node's has members of another bucket going.
func (s *Schedule) inTurn(node draingroup.Node, busy map[string][]string) bool {
	return lo.EveryBy(s.groups, func(g draingroup.Group) bool {
		bucket, member := g.Bucket(node.Labels)
		return !member || len(lo.Without(busy[g.Name], bucket.Values)) == 0
	})
}

// takes is the time to allow for the node's replacement.
func (s *Schedule) takes(due *NodeWithDeadline) time.Duration {
	boot, _ := due.Boot()
	longest := Estimate([]time.Duration{boot}, nil)
	for _, group := range s.groups {
		if q := s.queues[queueOf(group, due.Node)]; q != nil {
			longest = max(longest, q.Takes)
		}
	}
	return longest
}

// withProtection says for how long the evacuation forces no pod off, whatever its grace period.
func (n NodeWithDeadline) withProtection(takes time.Duration) NodeWithDeadline {
	// Core deletes the claim when it expires, and its drain then respects PodDisruptionBudgets and do-not-disrupt.
	if n.Record.Reason == string(advisory.ExpiryDue) {
		n.Record.ForceFrom = n.Record.Deadline.Add(time.Hour)
		return n
	}
	n.Record.ForceFrom = lo.Earliest(lo.Latest(n.Record.Since.Add(takes), n.drainAt), n.finishBy)
	return n
}

// Admission says which nodes may start voluntarily, and keeps the slots that members with a deadline are about to need.
func (s *Schedule) Admission() *draingroup.Admission {
	return draingroup.NewAdmission(s.groups, s.nodes, s.now, s.reserved)
}

// handOver is how long before a member with a deadline starts that core's loop must leave its slot alone. Schedule are
// enforced from outside that loop, and both could otherwise take the last slot at once.
const handOver = 10 * time.Second

// reserved reports whether the node would still hold its slot when a member with a deadline needs it.
func (s *Schedule) reserved(group draingroup.Group, node draingroup.Node) bool {
	q := s.queues[queueOf(group, node)]
	if q == nil {
		return false
	}
	_, inQueue := s.startBy[node.Name]
	return q.nextStart(s.now).Sub(s.now) < lo.Ternary(inQueue, handOver, q.Takes)
}
