package serving

import (
	"iter"
	"time"
)

// Change says that from a moment on, so many replicas served.
type Change struct {
	// At counts from the start of the recording.
	At      time.Duration
	Serving int
}

// Timeline is the number of a workload's serving replicas over the length of a recording.
type Timeline struct {
	Workload Workload
	// Replicas is how many the workload wants.
	Replicas int
	// Changes are in order, and the first is at zero.
	Changes []Change
	Length  time.Duration
}

// spans yields each change together with the time at which the next one replaces it.
func (t Timeline) spans() iter.Seq2[Change, time.Duration] {
	return func(yield func(Change, time.Duration) bool) {
		for i, change := range t.Changes {
			end := t.Length
			if i+1 < len(t.Changes) {
				end = t.Changes[i+1].At
			}
			if !yield(change, end) {
				return
			}
		}
	}
}

// Fewest returns the lowest number of replicas that served at any moment.
func (t Timeline) Fewest() int { return t.fewestBetween(0, t.Length+1) }

// fewestBetween includes the moment from, and excludes the moment to.
func (t Timeline) fewestBetween(from, to time.Duration) int {
	fewest := t.Replicas
	for change, end := range t.spans() {
		if change.At < to && (end > from || change.At >= from) {
			fewest = min(fewest, change.Serving)
		}
	}
	return fewest
}

// PodSecondsLost adds up the time for which each wanted replica did not serve. A surplus at one moment does not make
// up for a lack at another.
func (t Timeline) PodSecondsLost() float64 {
	lost := 0.0
	for change, end := range t.spans() {
		lost += float64(max(t.Replicas-change.Serving, 0)) * (end - change.At).Seconds()
	}
	return lost
}

// Downtime returns for how long no replica served at all.
func (t Timeline) Downtime() time.Duration {
	var down time.Duration
	for change, end := range t.spans() {
		if change.Serving == 0 && t.Replicas > 0 {
			down += end - change.At
		}
	}
	return down
}
