package drain

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func left(pods int, seconds time.Duration) []time.Duration {
	return slices.Repeat([]time.Duration{seconds * time.Second}, pods)
}

func TestSpare(t *testing.T) {
	for name, c := range map[string]struct {
		pace
		want int
	}{
		"a quarter, rounded up":             {pace{replicas: 14, serving: 14}, 4},
		"a single replica can move":         {pace{replicas: 1, serving: 1}, 1},
		"pods that are down count":          {pace{replicas: 14, serving: 11}, 1},
		"none while too many are down":      {pace{replicas: 14, serving: 6}, 0},
		"a surge buys no extra":             {pace{replicas: 4, serving: 6}, 1},
		"four waves just fit":               {pace{14, 14, 5 * time.Second, left(14, 15), 0}, 4},
		"only two waves fit":                {pace{14, 14, 20 * time.Second, left(14, 23), 0}, 7},
		"the second waits for the first":    {pace{14, 7, 20 * time.Second, left(7, 10), 0}, 0},
		"only one wave fits":                {pace{14, 14, 60 * time.Second, left(14, 23), 0}, 14},
		"a later deadline does not hurry":   {pace{8, 8, 20 * time.Second, slices.Concat(left(2, 10), left(6, 100)), 0}, 2},
		"an earlier deadline alone hurries": {pace{8, 8, 20 * time.Second, slices.Concat(left(3, 10), left(5, 100)), 0}, 3},
	} {
		if got := c.spare(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestPodsWaitForEveryReplacementOnlyWhileTheirWavesWouldStillFit(t *testing.T) {
	for _, c := range []struct {
		seconds time.Duration
		atOnce  int
		want    bool
	}{{29, 4, false}, {28, 4, true}, {29, 1, true}, {8, 14, false}} {
		if got := (pace{14, 14, 5 * time.Second, left(14, c.seconds), 0}).pressed(c.atOnce); got != c.want {
			t.Errorf("%d s left, %d at once: got %v", c.seconds, c.atOnce, got)
		}
	}
}

func TestStartTimeIgnoresAPodWhoseProbeFlapped(t *testing.T) {
	took := func(d time.Duration) *corev1.Pod {
		at := time.Unix(1000, 0)
		return &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at)},
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(at.Add(d))},
		}}}
	}
	if got := startTime([]*corev1.Pod{took(time.Hour), took(5 * time.Second), {}, took(4 * time.Second)}); got != 5*time.Second {
		t.Errorf("got %s", got)
	}
}
