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
	// closed has what each group waits for before it starts anything, and begun the buckets of each sequential group
	// that no other may overtake. Both are by the group's name.
	closed map[string]string
	begun  map[string][]string
}

// Admission starts from the groups and nodes that the deadlines were planned for.
func (d *Deadlines) Admission() *Admission {
	a := &Admission{deadlines: d, slots: CountSlots(d.groups, d.nodes, false), closed: map[string]string{}, begun: map[string][]string{}}
	for _, group := range d.groups {
		a.closed[group.Name], a.begun[group.Name] = group.Closed(d.now), group.begunBuckets(d.nodes)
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
		if others := lo.Without(a.begun[group.Name], bucket.Values); len(others) > 0 {
			order = "Bucket " + cmp.Or(slices.Min(others), "without labels")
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
			a.begun[group.Name] = append(a.begun[group.Name], bucket.Values)
		}
	}
	return a.slots.Take(node)
}

// begunBuckets returns the bucket that a sequential group has yet to finish. A preemption, a repair or a deadline can take
// a member of another bucket too. That bucket is then also returned, so that neither starts more until the member is replaced.
func (g Group) begunBuckets(nodes []Node) []string {
	if !g.sequential() {
		return nil
	}
	if current := g.object.Status.CurrentBucket; current != nil && !g.Finished(*current, nodes) {
		return append(g.busyBuckets(nodes), *current)
	}
	return g.busyBuckets(nodes)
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
