package replay

import "time"

// availability adds up how well one workload serves.
type availability struct {
	wanted, serving int
	// owed is wanted, less the replicas that a scale-up has added and that have yet to serve.
	owed int
	// since is when the counts were last set.
	since time.Duration

	owedSeconds, lostSeconds float64
	// down is for how long none served. A drop to zero may be too short to add to it.
	down          time.Duration
	droppedToZero bool
}

// set records the counts from now on.
func (a *availability) set(now time.Duration, wanted, serving int) {
	span := now - a.since
	a.owedSeconds += float64(a.owed) * span.Seconds()
	a.lostSeconds += float64(a.missing()) * span.Seconds()
	if a.isDown() {
		a.down += span
	}
	a.since, a.wanted, a.serving = now, wanted, serving
	a.owed = min(max(a.owed, serving), wanted)
	a.droppedToZero = a.droppedToZero || a.isDown()
}

func (a *availability) missing() int { return max(a.owed-a.serving, 0) }
func (a *availability) isDown() bool { return a.owed > 0 && a.serving == 0 }
