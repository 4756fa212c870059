package draingroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

// longestReserve bounds the grace period that a plan leaves for a node's pods. Some ask for hours and stop in seconds,
// and planning for those hours would start every member at once.
const longestReserve = 5 * time.Minute

// Deadlines is the plan, at one moment, for the nodes that maintenance or expiry will end.
type Deadlines struct {
	groups Groups
	nodes  []Node
	now    time.Time
	// all has the nodes with a deadline that are not yet being evacuated for it, the most urgent first.
	all    []*Dated
	queues map[Bucket]*queue
	// startBy has, by name, the latest start of each member that waits in a queue.
	startBy map[string]time.Time
}

// Dated is a node with a deadline.
type Dated struct {
	Node
	// Record is the evacuation that would begin now.
	Record drain.Record
	// drainAt is when it stops waiting for anything but a slot, and finishBy when its pods must have moved.
	drainAt, finishBy time.Time
}

// queue is the nodes with a deadline that share one group's slots.
type queue struct {
	deadline.Queue
	deadline.Plan
	waiting []*Dated
}

func (q *queue) nextStart(now time.Time) time.Time {
	if q.Concurrency > q.Limit {
		return now
	}
	return lo.Earliest(append(lo.Map(q.waiting, func(n *Dated, _ int) time.Time { return n.drainAt }), q.StartBy[0])...)
}

// queueOf names a member's queue. The buckets of a sequential group take turns, so they have one between them.
func queueOf(group Group, node Node) Bucket {
	bucket, _ := group.Bucket(node.Labels)
	return lo.Ternary(group.sequential(), Bucket{Group: bucket.Group}, bucket)
}

// PlanDeadlines reads the pods of the nodes that have a deadline, and nothing else.
func PlanDeadlines(ctx context.Context, kube client.Client, groups Groups, policies Policies, nodes []Node, now time.Time) (*Deadlines, error) {
	d := &Deadlines{groups: groups, nodes: nodes, now: now, queues: map[Bucket]*queue{}, startBy: map[string]time.Time{}}
	for _, node := range nodes {
		dated, ok := datedFrom(node, policies, now)
		if !ok {
			continue
		}
		pods, err := nodeutils.ReschedulablePods(ctx, kube, node.Name)
		if err != nil {
			return nil, fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
		}
		// A member that is evacuated for maintenance may expire before the window.
		dated.finishBy = finishBy(lo.Earliest(dated.Record.Deadline, cmp.Or(expiryOf(node.Claim), dated.Record.Deadline)), pods)
		d.all = append(d.all, dated)
	}
	slices.SortFunc(d.all, func(a, b *Dated) int { return cmp.Or(a.finishBy.Compare(b.finishBy), cmp.Compare(a.Name, b.Name)) })
	for _, group := range groups {
		d.plan(group)
	}
	return d, nil
}

func datedFrom(node Node, policies Policies, now time.Time) (*Dated, bool) {
	if node.Claim == nil || node.Outage == Deleting {
		return nil, false
	}
	policy, maintenance := policies.Of(node.Claim), notice.MaintenanceOf(node.Claim)
	dated := &Dated{Node: node, drainAt: maintenance.DrainAt(policy), Record: drain.Record{Reason: string(MaintenanceDue), Since: now, Deadline: maintenance.Window}}
	// A window that can be postponed is moved just before drainAt, so until then it is no deadline.
	if policy.PostponeMaintenance && now.Before(dated.drainAt) {
		dated.drainAt = time.Time{}
	}
	if expiry := expiryOf(node.Claim); notice.CompareDeadlines(expiry, dated.drainAt) < 0 {
		dated.drainAt, dated.Record.Reason, dated.Record.Deadline = expiry, string(ExpiryDue), expiry
	}
	old, evacuating := drain.Of(node.Claim)
	return dated, !dated.drainAt.IsZero() && (!evacuating || old.Voluntary() || old.Deadline.After(dated.Record.Deadline))
}

func finishBy(end time.Time, pods []*corev1.Pod) time.Time {
	by := end
	for _, pod := range pods {
		by = lo.Earliest(by, drain.EvictBy(pod, end))
	}
	return lo.Latest(by, end.Add(-longestReserve))
}

func (d *Deadlines) plan(group Group) {
	own := map[Bucket]*queue{}
	for _, dated := range d.all {
		if _, member := group.Bucket(dated.Labels); member && dated.Outage == Up {
			key := queueOf(group, dated.Node)
			own[key] = lo.CoalesceOrEmpty(own[key], &queue{})
			own[key].waiting, own[key].Deadlines = append(own[key].waiting, dated), append(own[key].Deadlines, dated.finishBy)
		}
	}
	if len(own) == 0 {
		return
	}
	for _, node := range d.nodes {
		if q := own[queueOf(group, node)]; q != nil && node.Outage != Up {
			q.DownSince = append(q.DownSince, cmp.Or(node.DownSince, d.now))
		}
	}
	takes := group.replacementTime(d.nodes)
	for key, q := range own {
		q.Limit, q.Takes = group.limit, takes
		q.Plan, d.queues[key] = q.Queue.Plan(d.now), q
		for i, dated := range q.waiting {
			d.startBy[dated.Name] = lo.Earliest(cmp.Or(d.startBy[dated.Name], q.StartBy[i]), q.StartBy[i])
		}
	}
}

// Boots returns how long each member took to boot.
func (g Group) Boots(nodes []Node) []time.Duration {
	return lo.FilterMap(nodes, func(node Node, _ int) (time.Duration, bool) {
		boot, known := node.Boot()
		return boot, known && g.selector.Matches(node.Labels)
	})
}

func (g Group) replacementTime(nodes []Node) time.Duration {
	return deadline.Estimate(g.Boots(nodes), lo.Map(g.object.Status.ReplacementTimes, func(d metav1.Duration, _ int) time.Duration { return d.Duration }))
}

// StartBy returns the latest time at which a waiting member can start, or zero if it has no deadline.
func (d *Deadlines) StartBy(node Node) time.Time { return d.startBy[node.Name] }

// Pressure describes a queue that cannot finish in time within its group's limit.
type Pressure struct {
	// Concurrency is how many of the queue's members will be down at once.
	Concurrency int
	// Takes is the time that is allowed for one replacement, and First when the first member must have been replaced.
	Takes time.Duration
	First time.Time
}

// Pressure returns the worst of the group's queues, if any will exceed the limit.
func (d *Deadlines) Pressure(group Group) (Pressure, bool) {
	var worst Pressure
	for key, q := range d.queues {
		worse := cmp.Or(cmp.Compare(q.Concurrency, worst.Concurrency), worst.First.Compare(q.Deadlines[0])) > 0
		if key.Group == group.Name && worse {
			worst = Pressure{Concurrency: q.Concurrency, Takes: q.Takes, First: q.Deadlines[0]}
		}
	}
	return worst, worst.Concurrency > group.limit
}

// Starting returns the nodes whose evacuation should begin now.
func (d *Deadlines) Starting() []Dated {
	// A queue that is short of time leaves no slot idle, since that may yet spare it from exceeding its limit.
	pressed, short := sets.New[string](), sets.New[string]()
	for _, q := range d.queues {
		for i, dated := range q.waiting {
			if i < q.StartNow {
				pressed.Insert(dated.Name)
			}
			if q.Concurrency > q.Limit {
				short.Insert(dated.Name)
			}
		}
	}
	// These take their slots first, whether or not any is free.
	nodes := lo.Map(d.nodes, func(node Node, _ int) Node {
		node.Outage = lo.Ternary(pressed.Has(node.Name), Disrupting, node.Outage)
		return node
	})
	var starting []Dated
	slots := CountSlots(d.groups, nodes, false)
	busy := lo.SliceToMap(d.groups, func(g Group) (string, []string) { return g.Name, lo.Ternary(g.sequential(), g.busyBuckets(nodes), nil) })
	for _, dated := range d.all {
		takes := d.takes(dated)
		overdue := !d.now.Before(dated.drainAt)
		switch {
		case pressed.Has(dated.Name):
		// A node that is down already needs no slot. If core is replacing it, that still has to be over in time.
		case dated.Outage != Up && (overdue || !d.now.Before(dated.finishBy.Add(-takes))):
		case (overdue || short.Has(dated.Name) && dated.Outage == Up) && d.inTurn(dated.Node, busy) && slots.Take(dated.Node):
		default:
			continue
		}
		for _, group := range d.groups {
			if bucket, member := group.Bucket(dated.Labels); member && group.sequential() {
				busy[group.Name] = append(busy[group.Name], bucket.Values)
			}
		}
		starting = append(starting, dated.withProtection(takes))
	}
	return starting
}

// inTurn reports whether no sequential group of the node's has members of another bucket going.
func (d *Deadlines) inTurn(node Node, busy map[string][]string) bool {
	return lo.EveryBy(d.groups, func(g Group) bool {
		bucket, member := g.Bucket(node.Labels)
		return !member || len(lo.Without(busy[g.Name], bucket.Values)) == 0
	})
}

// takes is the time to allow for the node's replacement.
func (d *Deadlines) takes(dated *Dated) time.Duration {
	boot, _ := dated.Boot()
	longest := deadline.Estimate([]time.Duration{boot}, nil)
	for _, group := range d.groups {
		if q := d.queues[queueOf(group, dated.Node)]; q != nil {
			longest = max(longest, q.Takes)
		}
	}
	return longest
}

// withProtection says for how long the evacuation forces no pod off, whatever its grace period.
func (n Dated) withProtection(takes time.Duration) Dated {
	// Core deletes the claim when it expires, and its drain then respects PodDisruptionBudgets and do-not-disrupt.
	if n.Record.Reason == string(ExpiryDue) {
		n.Record.ForceFrom = n.Record.Deadline.Add(time.Hour)
		return n
	}
	n.Record.ForceFrom = lo.Earliest(lo.Latest(n.Record.Since.Add(takes), n.drainAt), n.finishBy)
	return n
}

// NoLongerDue reports whether the claim is being evacuated for maintenance that has been cancelled or put off, or that
// its policy now ignores.
func (p Policies) NoLongerDue(claim *karpv1.NodeClaim) bool {
	record, _ := drain.Of(claim)
	m := notice.MaintenanceOf(claim)
	return record.Reason == string(MaintenanceDue) && (m.DrainAt(p.Of(claim)).IsZero() || m.Window.After(record.Deadline))
}
