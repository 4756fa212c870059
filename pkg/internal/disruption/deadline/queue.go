package deadline

import (
	"slices"
	"sort"
	"time"
)

// Queue is the nodes that share one DrainGroup's slots.
type Queue struct {
	// Limit is how many may be down at once while there is time.
	Limit int
	// Takes is how long one replacement is expected to take.
	Takes time.Duration
	// DownSince has, for each node that holds a slot, when it took it.
	DownSince []time.Time
	// Deadlines has, from the earliest, when each waiting node must have been replaced.
	Deadlines []time.Time
}

// Plan is what a Queue needs at one moment.
type Plan struct {
	// Concurrency is the fewest at once with which every deadline is met, and never less than the limit.
	Concurrency int
	// StartNow is how many of the first waiting nodes cannot wait any longer.
	StartNow int
	// StartBy has the latest time at which each waiting node can start.
	StartBy []time.Time
}

// Plan starts a node as late as it can. That leaves the most time for a slot to come free, for a pause to end, or for
// replacements to prove quicker than expected, so that the limit need not be exceeded after all.
func (q Queue) Plan(now time.Time) Plan {
	ends := make([]time.Time, len(q.DownSince))
	for i, since := range q.DownSince {
		// A node that is overdue may be stuck. It is expected to need as long again as it has had.
		if ends[i] = since.Add(q.Takes); ends[i].Before(now) {
			ends[i] = now.Add(now.Sub(since))
		}
	}
	slices.SortFunc(ends, time.Time.Compare)

	most := max(q.Limit, len(ends)+len(q.Deadlines))
	p := Plan{StartBy: make([]time.Time, len(q.Deadlines))}
	p.Concurrency = q.Limit + sort.Search(most-q.Limit, func(extra int) bool { return q.finishes(q.Limit+extra, ends, now, 0, now) })
	// Plans are made only every second or so, and a start takes a moment. So a node starts a little before it must.
	lead := max(q.Takes/4, 5*time.Second)
	free := min(max(0, p.Concurrency-len(ends)), len(q.Deadlines))
	p.StartNow = sort.Search(free, func(started int) bool { return q.finishes(p.Concurrency, ends, now, started, now.Add(lead)) })

	for i, by := range slices.Backward(q.Deadlines) {
		p.StartBy[i] = by.Add(-q.Takes - lead)
		if next := i + p.Concurrency; next < len(p.StartBy) {
			p.StartBy[i] = earlier(p.StartBy[i], p.StartBy[next].Add(-q.Takes))
		}
		if next := i + 1; next < len(p.StartBy) {
			p.StartBy[i] = earlier(p.StartBy[i], p.StartBy[next])
		}
	}
	return p
}

// finishes reports whether every deadline is met with that many slots, if the first few nodes start now and the
// others no sooner than from. The ends, in order, are when the nodes that are down give their slots back.
func (q Queue) finishes(slots int, ends []time.Time, now time.Time, started int, from time.Time) bool {
	// If more are down than there are slots, the first to finish only bring their number down.
	freeAt := slices.Concat(slices.Repeat([]time.Time{now}, max(0, slots-len(ends))), ends[max(0, len(ends)-slots):])
	for i, by := range q.Deadlines {
		start := freeAt[0]
		if i >= started && start.Before(from) {
			start = from
		}
		// For a node that is too late already, the best that can be done is to start now.
		end := start.Add(q.Takes)
		if end.After(by) && start.After(now) {
			return false
		}
		at, _ := slices.BinarySearchFunc(freeAt[1:], end, time.Time.Compare)
		freeAt = slices.Insert(freeAt[1:], at, end)
	}
	return true
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// drainAllowance is what a replacement is assumed to take beyond the boot: a pod's default grace period.
const drainAllowance = 30 * time.Second

// Estimate returns how long to allow for a replacement, from how long the members took to boot and how long the latest
// replacements took. It uses the median, so that one node whose pods were protected for hours does not rush the rest.
func Estimate(boots, replacements []time.Duration) time.Duration {
	return median(append(slices.Clone(replacements), median(boots)+drainAllowance)) * 5 / 4
}

func median(all []time.Duration) time.Duration {
	if len(all) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(all))[(len(all)-1)/2]
}
