package rehearsal

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// Report is the result of a rehearsal. Its times are in seconds, and count from the start of the event.
type Report struct {
	Event   Event   `json:"event"`
	Outcome Outcome `json:"outcome"`
	// Boot, Notice and Timeout repeat the conditions of the rehearsal.
	Boot    Seconds `json:"bootSeconds"`
	Notice  Seconds `json:"noticeSeconds"`
	Timeout Seconds `json:"timeoutSeconds"`
	// Length is how long the workloads were watched, and RecoveredAfter is nil unless they recovered.
	Length         Seconds  `json:"seconds"`
	RecoveredAfter *Seconds `json:"recoveredAfterSeconds"`
	// AffectedInstances holds the OCIDs of the instances that were preempted, due for maintenance or drifted.
	AffectedInstances []string `json:"affectedInstances"`
	// Launches counts the launch calls since the event began, and RefusedLaunches those of them that failed.
	Launches        int              `json:"launches"`
	RefusedLaunches int              `json:"refusedLaunches"`
	Workloads       []WorkloadReport `json:"workloads"`
	// Problems explains each workload that did not recover. Notes says what was skipped or assumed.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// WorkloadReport is what one workload's users would have seen.
type WorkloadReport struct {
	serving.Workload
	Replicas       int     `json:"replicas"`
	FewestServing  int     `json:"fewestServing"`
	PodSecondsLost float64 `json:"podSecondsLost"`
	// Downtime is for how long no replica served.
	Downtime Seconds `json:"downSeconds"`
	// Timeline has an entry for the start and for each change.
	Timeline []Point `json:"timeline"`
}

// Point says that from a moment on, so many replicas served.
type Point struct {
	At      Seconds `json:"seconds"`
	Serving int     `json:"serving"`
}

// Seconds is a duration as JSON shows it, to the millisecond.
type Seconds float64

func secondsOf(d time.Duration) Seconds { return Seconds(float64(d.Milliseconds()) / 1000) }

// Duration converts the seconds back.
func (s Seconds) Duration() time.Duration {
	return time.Duration(math.Round(float64(s)*1000)) * time.Millisecond
}

func (r *run) report(end ending, timelines []serving.Timeline, launches []ocisim.Launch) Report {
	report := Report{
		Event: r.plan.Event, Outcome: end.outcome,
		Boot: secondsOf(r.lab.Boot()), Notice: secondsOf(r.plan.Notice), Timeout: secondsOf(r.plan.Timeout), Length: secondsOf(timelines[0].Length),
		Launches: len(launches), RefusedLaunches: len(ocisim.State{Launches: launches}.Failed()),
		// Scripts get an empty list rather than null.
		AffectedInstances: append([]string{}, r.affected...), Problems: append([]string{}, end.problems...), Notes: append([]string{}, r.notes...),
	}
	if end.outcome == Recovered {
		report.RecoveredAfter = new(secondsOf(end.after))
	}
	for _, t := range timelines {
		report.Workloads = append(report.Workloads, WorkloadReport{
			Workload: t.Workload, Replicas: t.Replicas, FewestServing: t.Fewest(),
			PodSecondsLost: math.Round(t.PodSecondsLost()*1000) / 1000, Downtime: secondsOf(t.Downtime()),
			Timeline: lo.Map(t.Changes, func(c serving.Change, _ int) Point { return Point{secondsOf(c.At), c.Serving} }),
		})
	}
	return report
}

// Text returns a plot for each workload, and a line on how the rehearsal went.
func (r Report) Text() string {
	var out strings.Builder
	for _, w := range r.Workloads {
		changes := lo.Map(w.Timeline, func(p Point, _ int) serving.Change { return serving.Change{At: p.At.Duration(), Serving: p.Serving} })
		out.WriteString(serving.Timeline{Workload: w.Workload, Replicas: w.Replicas, Changes: changes, Length: r.Length.Duration()}.Plot() + "\n")
	}
	if r.RecoveredAfter != nil {
		fmt.Fprintf(&out, "Recovered %.0fs into the %s. ", *r.RecoveredAfter, r.Event)
	}
	fmt.Fprintf(&out, "Launch calls: %d, of which %d were refused. Nodes took %s to boot.", r.Launches, r.RefusedLaunches, r.Boot.Duration())
	return out.String()
}

// Err returns nil if the workloads recovered, and otherwise says why they did not.
func (r Report) Err() error {
	problems := strings.Join(r.Problems, "\n  ")
	switch r.Outcome {
	case Stuck:
		return fmt.Errorf("some pods can never run while the %s lasts:\n  %s\nChange what the pods ask for, or let a NodePool offer it on-demand", r.Event, problems)
	case TimedOut:
		return fmt.Errorf("the workloads did not recover from the %s within %s:\n  %s\nIf they only need longer, raise --timeout", r.Event, r.Timeout.Duration(), problems)
	}
	return nil
}
