package standbynodes

import (
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/backoff"
)

const (
	// patientReviews is for how many poll intervals a standby node must be spare before it goes, and the longest that
	// a missing one waits for the pods to stop changing.
	patientReviews = 10
	// longestPause is where the pause between launches that do not fill the gap stops doubling.
	longestPause = 30 * time.Minute
)

// demand is what a NodePool's needs are planned from.
type demand struct {
	milliCPU, memory, pods                  int64
	nodePoolGeneration, nodeClassGeneration int64
}

// trend is what the reviews have seen of one NodePool. It keeps passing changes from launching or terminating anything.
type trend struct {
	interval time.Duration
	// pods is how many the last review planned for.
	pods int
	// shortSince is zero unless standby nodes are missing.
	shortSince time.Time
	// spareSince and neededFor are by instance.
	spareSince map[string]time.Time
	neededFor  map[string]demand
	// launched is when the last of so many batches was launched, since the NodePool last had all that it needs.
	launched time.Time
	batches  int
}

// mayLaunch notes how many standby nodes are missing, and reports whether to launch them now. During a storm they would
// compete with the replacements for hosts, and while pods are still arriving they would come out too small.
func (t *trend) mayLaunch(now time.Time, missing, pods int, storm bool) bool {
	steady := pods == t.pods && !storm
	if t.pods = pods; missing == 0 {
		t.shortSince = time.Time{}
		return false
	}
	t.shortSince = lo.CoalesceOrEmpty(t.shortSince, now)
	rested := t.batches == 0 || now.Sub(t.launched) >= backoff.After(t.batches, t.interval, longestPause)
	if !rested || !steady && now.Sub(t.shortSince) < patientReviews*t.interval {
		return false
	}
	t.launched, t.batches = now, t.batches+1
	return true
}

// surplus notes which instances this review has a need for and which it has not, and returns those that have been spare
// for long enough. Core's plans for the same pods differ by chance, and a storm may bring any of them. So an instance
// that one plan needed is not spare until the demand has changed.
func (t *trend) surplus(now time.Time, d demand, needed, others []string) []string {
	kept, spare := lo.FilterReject(others, func(id string, _ int) bool { return t.neededFor[id] == d })
	t.neededFor = lo.SliceToMap(append(kept, needed...), func(id string) (string, demand) { return id, d })
	t.spareSince = lo.SliceToMap(spare, func(id string) (string, time.Time) { return id, lo.CoalesceOrEmpty(t.spareSince[id], now) })
	return lo.Filter(spare, func(id string, _ int) bool { return now.Sub(t.spareSince[id]) >= patientReviews*t.interval })
}
