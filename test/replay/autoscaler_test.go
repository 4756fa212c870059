package replay

import (
	"testing"
	"time"

	"github.com/samber/lo"
)

func TestAnAutoscalerFollowsItsLoad(t *testing.T) {
	// Each replica of web should use a quarter of a core.
	a, replicas := &autoscaler{workload: lo.Must(planFor(t, header)).workloads[0]}, 2
	for _, c := range []struct {
		why    string
		minute time.Duration
		load   float64
		want   int
	}{
		{"within the tolerance", 0, 0.54, 2},
		{"four more at once", 1, 2.5, 6},
		{"the rest", 2, 2.5, 10},
		{"the maximum", 3, 50, 20},
		{"a fall must last", 7, 1, 20},
		{"it has lasted", 8, 1, 4},
		{"the minimum", 20, 0, 2},
	} {
		a.load = c.load
		if replicas = a.decide(c.minute*time.Minute, replicas); replicas != c.want {
			t.Fatalf("%s: got %d replicas, want %d", c.why, replicas, c.want)
		}
	}
}
