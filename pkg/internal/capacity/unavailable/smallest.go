package unavailable

import "github.com/samber/lo"

// modestSize is a small node. A pool that has refused it has room only for nodes that hold a few pods each.
var modestSize = Size{OCPUs: 2, MemoryGB: 16}

// NearlyExhausted reports whether a shortage leaves a pool only its smallest sizes, if any.
func (v *View) NearlyExhausted(key Key) bool {
	return lo.SomeBy(v.entries[key], func(m Entry) bool {
		return (m.Cause == OutOfCapacity || m.Cause == LowCapacity) && m.Scope.Covers(Request{Key: key, Size: modestSize})
	})
}

// KeepToSmallest follows the report of a shortage. A refusal says nothing about smaller sizes, so a burst of mixed sizes
// could cost an empty pool one call for each. From the second refusal in a spot pool, this rules out every size but the
// smallest, so that one more call shows whether the pool has any room at all.
//
// On-demand pools are left alone. They are the last resort, and there a refused call costs less than a pod that waits.
func (c *Cache) KeepToSmallest(refused Request, smallest Size) {
	refusals := lo.CountBy(c.View().Entries(refused.Key), func(m Entry) bool {
		return m.Cause == OutOfCapacity && m.Scope.FaultDomain == refused.FaultDomain && m.Scope.GroupID == refused.GroupID
	})
	if !refused.Key.IsSpot() || refusals < 2 {
		return
	}
	reason := Reason{LowCapacity, "OCI has refused two sizes in this capacity pool, so only the smallest is tried"}
	sizes := []Size{{OCPUs: smallest.OCPUs + 1}, {MemoryGB: smallest.MemoryGB + 1}}
	if refused.Size.within(smallest) {
		// An exact fit can have less memory still, which is not worth a further call for each GB.
		reason.Message, sizes = "OCI has refused even the smallest size in this capacity pool", append(sizes, Size{OCPUs: refused.Size.OCPUs})
	}
	for _, size := range sizes {
		c.Mark(Scope{Key: refused.Key, Size: size, FaultDomain: refused.FaultDomain, GroupID: refused.GroupID}, reason)
	}
}
