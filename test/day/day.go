// Package day makes the standard day: a synthetic cluster and a scenario for package replay, both drawn from a seed.
// Its sizes and rates are invented, and come from no real cluster.
//
// The daily curve is pressed into the first 100 minutes, and nothing changes in the 80 after them. Boots, notices and
// cooldowns keep their true length, so trouble takes a far larger share of this day than of a real one.
package day

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	// MaxCopies keeps the day's files within the limits of a scenario.
	MaxCopies = 20
	// Length is that of a whole day.
	Length = 3 * time.Hour

	// busy is the time in which the load rises and falls. It changes every loadEvery.
	busy, loadEvery = 90 * time.Minute, 10 * time.Minute
	stormLasts      = 10 * time.Minute
)

// Day is one seed's workloads and steps.
type Day struct {
	seed      int
	length    time.Duration
	workloads []workload
	steps     []step
}

// step is a step of a scenario, with all but its time written out.
type step struct {
	at     time.Duration
	fields string
}

// New draws a day. Each copy has the same 40 workloads in a namespace of its own, and the same load, rollouts and Jobs.
func New(seed, copies int) Day {
	d := Day{seed: seed, length: Length}
	stream := func(n uint64) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), n)) }
	for i := range copies {
		random := stream(1)
		workloads := drawWorkloads(random, fmt.Sprintf("team-%d", i+1))
		d.workloads = append(d.workloads, workloads...)
		d.addWork(random, workloads)
	}
	d.addTrouble(stream(2), copies)
	slices.SortStableFunc(d.steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return d
}

// Until returns the start of the day, up to a time.
func (d Day) Until(end time.Duration) Day {
	d.length, d.steps = end, slices.DeleteFunc(slices.Clone(d.steps), func(s step) bool { return s.at >= end })
	return d
}

func (d *Day) add(at time.Duration, format string, args ...any) {
	d.steps = append(d.steps, step{at.Round(time.Second), fmt.Sprintf(format, args...)})
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func (d *Day) addWork(random *rand.Rand, workloads []workload) {
	for _, w := range workloads {
		name := w.Namespace + "/" + w.Name
		switch {
		case w.Kind == job:
			// Each batch has ended before the next begins.
			for at := 5 * time.Minute; at < busy-jobEvery/2; at += jobEvery {
				d.add(at+upTo(random, 3*time.Minute), "do: job, name: %s, count: %d", name, 1+random.IntN(w.Peak))
			}
		case w.Peak > w.Replicas:
			offset := upTo(random, loadEvery/2)
			for at := time.Duration(0); at <= busy; at += loadEvery {
				replicas := float64(w.Replicas) + float64(w.Peak-w.Replicas)*math.Sin(math.Pi*float64(at)/float64(busy))
				d.add(at+offset, "do: load, name: %s, cpu: %.0fm", name, math.Floor(replicas*float64(w.MilliCPU)*targetPercent/100))
			}
		}
		if w.Kind == deployment && random.IntN(3) == 0 {
			d.add(upTo(random, busy), "do: rollout, name: %s", name)
		}
	}
}

// addTrouble brings one storm while the load rises, and one after its peak.
func (d *Day) addTrouble(random *rand.Rand, copies int) {
	for _, at := range []time.Duration{3 * time.Minute, 12 * time.Minute, 52 * time.Minute, 92 * time.Minute} {
		d.add(at+upTo(random, 4*time.Minute), "do: preempt, count: %d", copies)
	}
	for _, at := range []time.Duration{22 * time.Minute, 60 * time.Minute} {
		d.add(at+upTo(random, 4*time.Minute), "do: storm, for: %s", stormLasts)
	}
}

// Scenario returns the day as a scenario file.
func (d Day) Scenario(speed int) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# The standard day. It is synthetic.\napiVersion: ocilab/v1\nkind: Scenario\n"+
		"length: %s\nspeed: %d\nboot: 165s\nstart: 45s\nseed: %d\nsteps:\n", d.length, speed, d.seed)
	for _, s := range d.steps {
		fmt.Fprintf(&out, "  - {at: %s, %s}\n", s.at, s.fields)
	}
	return out.String()
}
