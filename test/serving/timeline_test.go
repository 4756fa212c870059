package serving_test

import (
	"strings"
	"testing"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

func at(seconds float64, count int) serving.Change {
	return serving.Change{At: time.Duration(seconds * float64(time.Second)), Serving: count}
}

func minuteOf(replicas int, changes ...serving.Change) serving.Timeline {
	return serving.Timeline{Workload: web, Replicas: replicas, Changes: changes, Length: time.Minute}
}

func TestTimelineSumsUpWhatWasLost(t *testing.T) {
	for name, c := range map[string]struct {
		timeline serving.Timeline
		fewest   int
		lost     float64
		down     time.Duration
	}{
		"untouched":                   {minuteOf(4, at(0, 4)), 4, 0, 0},
		"a dip and an outage":         {minuteOf(4, at(0, 4), at(10, 3), at(20, 0), at(25, 4)), 0, 30, 5 * time.Second},
		"a surplus makes up for none": {minuteOf(4, at(0, 6), at(30, 2), at(31, 4)), 2, 2, 0},
		"never recovered":             {minuteOf(4, at(0, 4), at(50, 1)), 1, 30, 0},
		"a dip at the very end":       {minuteOf(4, at(0, 4), at(60, 3)), 3, 0, 0},
		"scaled to zero":              {minuteOf(0, at(0, 0)), 0, 0, 0},
	} {
		if fewest, lost, down := c.timeline.Fewest(), c.timeline.PodSecondsLost(), c.timeline.Downtime(); fewest != c.fewest || lost != c.lost || down != c.down {
			t.Errorf("%s: fewest %d, lost %g and down %s, want %d, %g and %s", name, fewest, lost, down, c.fewest, c.lost, c.down)
		}
	}
}

func TestPlotShowsEachDipAtItsTime(t *testing.T) {
	got := minuteOf(3, at(0, 3), at(10, 1), at(20, 0), at(25, 3), at(40.2, 2), at(40.3, 3)).Plot()
	want := `Deployment shop/web, serving replicas:
  3 ┤██████████               ███████████████ ███████████████████
  2 ┤██████████               ███████████████████████████████████
  1 ┤████████████████████     ███████████████████████████████████
  0 └────────────────────────────────────────────────────────────
     0s                                                       60s
  Fewest serving: 0 of 3. Pod-seconds lost: 35.1. None served for 5.0s.
`
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestPlotOfManyReplicasShowsOneMissingAndOneLeft(t *testing.T) {
	lines := strings.Split(minuteOf(1000, at(0, 999), at(30, 1)).Plot(), "\n")
	top, bottom := lines[1], lines[7]
	if top != "  1000 ┤"+strings.Repeat("▇", 30) || !strings.HasSuffix(bottom, "█"+strings.Repeat("▁", 30)) {
		t.Errorf("the top row is %q, and the bottom row %q", top, bottom)
	}
}
