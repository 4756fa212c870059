package drain

import (
	"time"

	"github.com/samber/lo"
)

// longestPause is the longest that a simulation is put off because its last answer is expected to hold.
const longestPause = 10 * time.Second

// situation is a cheap summary of what a simulation depends on. Much else can change its answer too, but seldom does
// while pods wait for a boot or for a Job.
type situation struct{ movingPods, stayingNodes, readyNodes int }

func (e *Mover) situation(movingPods int) situation {
	s := situation{movingPods: movingPods}
	for n := range e.Cluster.Nodes() {
		if isStaying(n) {
			s.stayingNodes++
			s.readyNodes += lo.Ternary(n.Initialized(), 1, 0)
		}
	}
	return s
}

// repetition makes a simulation rarer the longer that it has been repeated in the same situation.
type repetition struct {
	situation   situation
	first, last time.Time
}

func (r *repetition) due(now time.Time, s situation) bool {
	return s != r.situation || now.Sub(r.last) >= min(r.last.Sub(r.first)/2, longestPause)
}

func (r *repetition) ran(now time.Time, s situation) {
	if s != r.situation {
		r.situation, r.first = s, now
	}
	r.last = now
}
