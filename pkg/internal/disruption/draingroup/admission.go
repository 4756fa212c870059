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
	reserved func(Group, Node) bool
	slots    *Slots
	// closed has what each group waits for before it starts anything, and begun the buckets of each sequential group
	// that no other may overtake. Both are by the group's name.
	closed map[string]string
	begun  map[string][]string
}

// NewAdmission starts from the nodes as they are. reserved reports whether a node would still hold its slot in a group
// when a member with a deadline needs it.
func NewAdmission(groups Groups, nodes []Node, now time.Time, reserved func(Group, Node) bool) *Admission {
	a := &Admission{reserved: reserved, slots: CountSlots(groups, nodes, false), closed: map[string]string{}, begun: map[string][]string{}}
	for _, group := range groups {
		a.closed[group.Name], a.begun[group.Name] = group.Closed(now), group.begunBuckets(nodes)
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
		if a.reserved(group, node) {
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
		if bucket, member := group.Bucket(node.Labels); member && group.Sequential() {
			a.begun[group.Name] = append(a.begun[group.Name], bucket.Values)
		}
	}
	return a.slots.Take(node)
}

// begunBuckets returns the bucket that a sequential group has yet to finish. A preemption, a repair or a deadline can take
// a member of another bucket too. That bucket is then also returned, so that neither starts more until the member is replaced.
func (g Group) begunBuckets(nodes []Node) []string {
	if !g.Sequential() {
		return nil
	}
	if current := g.object.Status.CurrentBucket; current != nil && !g.Finished(*current, nodes) {
		return append(g.BusyBuckets(nodes), *current)
	}
	return g.BusyBuckets(nodes)
}

// Finished reports whether no member of the bucket is due, going or waiting for its pods to settle.
func (g Group) Finished(values string, nodes []Node) bool {
	return !slices.Contains(g.BusyBuckets(nodes), values) && !slices.ContainsFunc(nodes, func(node Node) bool {
		bucket, member := g.Bucket(node.Labels)
		return member && bucket.Values == values && node.Due()
	})
}

// BusyBuckets returns the buckets that have a member going, or waiting for its pods to settle.
func (g Group) BusyBuckets(nodes []Node) []string {
	busy := lo.Map(g.replacements(), func(r v1alpha1.DrainGroupReplacement, _ int) string { return r.Bucket })
	for _, node := range nodes {
		if bucket, member := g.Bucket(node.Labels); member && node.Outage.Going() {
			busy = append(busy, bucket.Values)
		}
	}
	return busy
}
