package draingroup

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Admission decides, at one moment, whether the voluntary disruption of a node may start.
type Admission struct {
	deadlines *Deadlines
	slots     *Slots
	// closed has what each group waits for before it starts anything, and current the bucket that each sequential group
	// has to finish first. Both are by the group's name.
	closed, current map[string]string
}

// Admission starts from the groups and nodes that the deadlines were planned for.
func (d *Deadlines) Admission() *Admission {
	a := &Admission{deadlines: d, slots: CountSlots(d.groups, d.nodes, false), closed: map[string]string{}, current: map[string]string{}}
	for _, group := range d.groups {
		a.closed[group.Name] = group.Closed(d.now)
		if bucket, ok := group.CurrentBucket(d.nodes); ok {
			a.current[group.Name] = bucket
		}
	}
	return a
}

// WaitsFor says, in a few words, what keeps the node from starting, or "" if nothing does.
func (a *Admission) WaitsFor(node Node) string {
	var closed, order, reserved string
	for _, group := range a.slots.groups {
		bucket, member := group.Bucket(node.Labels)
		if !member {
			continue
		}
		closed = cmp.Or(closed, a.closed[group.Name])
		if current, ok := a.current[group.Name]; ok && current != bucket.Values {
			order = "Bucket " + cmp.Or(current, "without labels")
		}
		if a.deadlines.reserved(group, node) {
			reserved = "Members with a deadline"
		}
	}
	var slots string
	if holders := a.slots.Holders(node); len(holders) > 0 {
		slots = "Slot of " + strings.Join(lo.Slice(holders, 0, 3), ", ")
	}
	return cmp.Or(closed, slots, order, reserved)
}

// Allows reports whether the node may start.
func (a *Admission) Allows(node Node) bool { return a.WaitsFor(node) == "" }

// Take counts the node as started, if it may start.
func (a *Admission) Take(node Node) bool {
	if !a.Allows(node) {
		return false
	}
	for _, group := range a.slots.groups {
		if bucket, member := group.Bucket(node.Labels); member && group.sequential() {
			a.current[group.Name] = bucket.Values
		}
	}
	return a.slots.Take(node)
}

// CurrentBucket returns the bucket that a sequential group has begun and not finished, if there is one.
func (g Group) CurrentBucket(nodes []Node) (string, bool) {
	if !g.sequential() {
		return "", false
	}
	busy := g.busyBuckets(nodes)
	stored := g.object.Status.CurrentBucket
	// A preemption or a deadline can take a node of another bucket. The group then waits for that one.
	if others := lo.Without(busy, lo.FromSlicePtr(lo.Compact([]*string{stored}))...); len(others) > 0 {
		return slices.Min(others), true
	}
	return lo.FromPtr(stored), stored != nil && !g.Finished(*stored, nodes)
}

// Finished reports whether no member of the bucket is due, going or waiting for its pods to settle.
func (g Group) Finished(values string, nodes []Node) bool {
	return !slices.Contains(g.busyBuckets(nodes), values) && !slices.ContainsFunc(nodes, func(node Node) bool {
		bucket, member := g.Bucket(node.Labels)
		return member && bucket.Values == values && node.Due()
	})
}

func (g Group) busyBuckets(nodes []Node) []string {
	busy := lo.Map(g.replacements(), func(r v1alpha1.DrainGroupReplacement, _ int) string { return r.Bucket })
	for _, node := range nodes {
		if bucket, member := g.Bucket(node.Labels); member && node.Outage.Going() {
			busy = append(busy, bucket.Values)
		}
	}
	return busy
}

// handOver is how long before a member with a deadline starts that core's loop must leave its slot alone. Deadlines are
// enforced from outside that loop, and both could otherwise take the last slot at once.
const handOver = 10 * time.Second

// reserved reports whether the node would still hold its slot when a member with a deadline needs it.
func (d *Deadlines) reserved(group Group, node Node) bool {
	q := d.queues[queueOf(group, node)]
	if q == nil {
		return false
	}
	_, inQueue := d.startBy[node.Name]
	return q.nextStart(d.now).Sub(d.now) < lo.Ternary(inQueue, handOver, q.Takes)
}
