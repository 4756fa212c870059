package deadline

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var zero = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func within(nodes int, d time.Duration) []time.Time {
	return slices.Repeat([]time.Time{zero.Add(d)}, nodes)
}

// outcome is what came of following the plans of a queue whose nodes start only when they must.
type outcome struct {
	// forecast is the first plan's concurrency, most how many were really down at once, and late how many missed their deadlines.
	forecast, most, late int
	firstStart           time.Duration
}

// follow plans every second. Each replacement really takes the given time, and the nodes that are down at first never recover.
func follow(q Queue, takes time.Duration) outcome {
	o, stuck := outcome{forecast: q.Plan(zero).Concurrency, firstStart: -1}, q.DownSince
	var going []time.Time
	for now := zero; len(q.Deadlines) > 0; now = now.Add(time.Second) {
		going = slices.DeleteFunc(going, func(since time.Time) bool { return !now.Before(since.Add(takes)) })
		q.DownSince = slices.Concat(stuck, going)
		for range q.Plan(now).StartNow {
			if o.firstStart < 0 {
				o.firstStart = now.Sub(zero)
			}
			if now.Add(takes).After(q.Deadlines[0]) {
				o.late++
			}
			going, q.Deadlines = append(going, now), q.Deadlines[1:]
		}
		o.most = max(o.most, len(stuck)+len(going))
	}
	return o
}

func TestLimitIsExceededOnlyAsFarAsTheDeadlineNeeds(t *testing.T) {
	const takes = 4 * time.Minute
	for name, c := range map[string]struct {
		left                 time.Duration
		stuck                []time.Time
		forecast, most, late int
	}{
		"time for one at a time":       {left: 29 * time.Minute, forecast: 1, most: 1},
		"time for three waves":         {left: 15 * time.Minute, forecast: 2, most: 2},
		"time for two waves":           {left: 10 * time.Minute, forecast: 3, most: 3},
		"time for none":                {left: time.Minute, forecast: 6, most: 6, late: 6},
		"a slot that is held for good": {left: 29 * time.Minute, stuck: within(1, -time.Hour), forecast: 2, most: 2},
		"a stuck node and hours to go": {left: 12 * time.Hour, stuck: within(1, -time.Hour), forecast: 1, most: 2},
	} {
		o := follow(Queue{Limit: 1, Takes: takes, DownSince: c.stuck, Deadlines: within(6, c.left)}, takes)
		if o.forecast != c.forecast || o.most != c.most || o.late != c.late {
			t.Errorf("%s: got %+v, want %+v", name, o, c)
		}
	}
}

func TestFirstNodeStartsWhenThePlanSaid(t *testing.T) {
	q := Queue{Limit: 2, Takes: 4 * time.Minute, Deadlines: within(6, time.Hour)}
	// Three waves and the lead take 13 minutes.
	if said, did := q.Plan(zero).StartBy[0].Sub(zero), follow(q, q.Takes).firstStart; said != 47*time.Minute || did != said+time.Second {
		t.Errorf("the plan said %s, and the node started after %s", said, did)
	}
}

func TestEveryDeadlineThatCanBeMetIsMetWithinTheForecast(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	seconds := func(from, to int) time.Duration { return time.Duration(from+random.IntN(to-from+1)) * time.Second }
	for range 200 {
		q := Queue{Limit: 1 + random.IntN(3), Takes: seconds(20, 200)}
		for range 1 + random.IntN(12) {
			q.Deadlines = append(q.Deadlines, zero.Add(q.Takes+seconds(0, 900)))
		}
		slices.SortFunc(q.Deadlines, time.Time.Compare)
		if o := follow(q, q.Takes-seconds(0, 10)); o.late > 0 || o.most > o.forecast {
			t.Fatalf("%+v gave %+v", q, o)
		}
	}
}

func TestEstimateFollowsReplacementsAndDisregardsAnOutlier(t *testing.T) {
	boots := []time.Duration{80 * time.Second, 90 * time.Second, time.Hour}
	for want, took := range map[time.Duration][]time.Duration{
		150 * time.Second: {5 * time.Hour},
		125 * time.Second: {100 * time.Second},
		10 * time.Minute:  {8 * time.Minute, 9 * time.Minute},
	} {
		if got := Estimate(boots, took); got != want {
			t.Errorf("after %v: got %s, want %s", took, got, want)
		}
	}
}
