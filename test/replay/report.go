package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// Report is the result of a replay. Money is in USD, and times are in scenario time, apart from the controller's CPU.
type Report struct {
	Summary
	Workloads []WorkloadReport `json:"workloads"`
	Moves     []Move           `json:"moves"`
	Timeline  []Sample         `json:"timeline"`
	Notes     []string         `json:"notes"`
}

// Summary has the totals of a replay. docs/replay.md describes each.
type Summary struct {
	Seconds                   float64 `json:"seconds"`
	Speed                     Speed   `json:"speed"`
	Bill                      float64 `json:"bill"`
	Floor                     float64 `json:"floor"`
	ServedPercent             float64 `json:"servedPercent"`
	StatefulSetsServedPercent float64 `json:"statefulSetsServedPercent"`
	WorkloadsAtZero           int     `json:"workloadsAtZero"`

	TimeToSchedule Scheduling `json:"timeToSchedule"`

	PodsMoved        int     `json:"podsMoved"`
	MovedVoluntarily int     `json:"movedVoluntarily"`
	MovedTwice       int     `json:"movedTwice"`
	MovedWhileQuiet  int     `json:"movedWhileQuiet"`
	QuietSeconds     float64 `json:"quietSeconds"`

	NodesLaunched       int                      `json:"nodesLaunched"`
	NodesStarted        int                      `json:"nodesStarted"`
	RefusedLaunches     int                      `json:"refusedLaunches"`
	OCICalls            int                      `json:"ociCalls"`
	OCICallsByOperation map[ocisim.Operation]int `json:"ociCallsByOperation"`

	ControllerAtStart ControllerUse `json:"controllerAtStart"`
	ControllerAtEnd   ControllerUse `json:"controllerAtEnd"`
}

// Scheduling says how long pods waited from their creation until they had a node.
type Scheduling struct {
	Pods           int     `json:"pods"`
	MedianSeconds  float64 `json:"medianSeconds"`
	P95Seconds     float64 `json:"p95Seconds"`
	LongestSeconds float64 `json:"longestSeconds"`
	StillPending   int     `json:"stillPending"`
}

// ControllerUse is what the controller holds at a moment, and has used until then.
type ControllerUse struct {
	MemoryMB        float64 `json:"memoryMB"`
	HeapMB          float64 `json:"heapMB"`
	Goroutines      int     `json:"goroutines"`
	CPUSeconds      float64 `json:"cpuSeconds"`
	KubernetesCalls int     `json:"kubernetesCalls"`
}

// WorkloadReport says how well one workload served.
type WorkloadReport struct {
	serving.Workload
	WantedSeconds  float64 `json:"wantedSeconds"`
	PodSecondsLost float64 `json:"podSecondsLost"`
	DownSeconds    float64 `json:"downSeconds"`
	DroppedToZero  bool    `json:"droppedToZero"`
}

// Sample is where things stand at a moment.
type Sample struct {
	Seconds     float64 `json:"seconds"`
	HourlyCost  float64 `json:"hourlyCost"`
	HourlyFloor float64 `json:"hourlyFloor"`
	Wanted      int     `json:"wanted"`
	Serving     int     `json:"serving"`
	// Missing is the most replicas that were lost at once until the next sample, leaving out those of a scale-up.
	Missing int `json:"missing"`
	Pending int `json:"pending"`
	Nodes   int `json:"nodes"`
	// These count from the start.
	PodsMoved     int `json:"podsMoved"`
	NodesLaunched int `json:"nodesLaunched"`
	OCICalls      int `json:"ociCalls"`
}

func controllerUse(ctx context.Context, l *lab.Lab) (ControllerUse, error) {
	controller := l.Controller()
	if controller == nil {
		return ControllerUse{}, errors.New("the controller has exited")
	}
	m, err := controller.Metrics(ctx)
	if err != nil {
		return ControllerUse{}, fmt.Errorf("reading the controller's metrics: %w", err)
	}
	return ControllerUse{
		MemoryMB: m.Sum("process_resident_memory_bytes") / (1 << 20), HeapMB: m.Sum("go_gc_heap_live_bytes") / (1 << 20),
		Goroutines: int(m.Sum("go_goroutines")), CPUSeconds: m.Sum("process_cpu_seconds_total"), KubernetesCalls: int(m.Sum("client_go_request_total")),
	}, nil
}

func (r *recorder) report(ctx context.Context) (Report, error) {
	controller, err := controllerUse(ctx, r.lab)
	defer r.lock()()
	report, state := r.ledger.report(r.scenario.Length), r.lab.Sim.State()
	report.Speed, report.Bill, report.Floor, report.Timeline = r.scenario.Speed, r.bill, r.floor, r.timeline
	report.NodesLaunched, report.RefusedLaunches = r.latest.NodesLaunched, len(state.Failed())-len(r.cloudAtStart.Failed())
	report.NodesStarted = starts(state) - starts(r.cloudAtStart)
	report.OCICallsByOperation = lo.MapValues(state.Calls, func(calls int, op ocisim.Operation) int { return calls - r.cloudAtStart.Calls[op] })
	report.OCICalls = lo.Sum(lo.Values(report.OCICallsByOperation))
	report.ControllerAtStart, report.ControllerAtEnd = r.controllerAtStart, controller
	return report, err
}

func starts(state ocisim.State) int {
	return lo.SumBy(state.Instances, func(in ocisim.Instance) int { return lo.Count(in.Actions, "START") })
}

// report gives the part of a report that follows from the pods.
func (l *ledger) report(length time.Duration) Report {
	r := Report{Moves: append([]Move{}, l.moves.moves...), Notes: []string{}}
	for w, a := range l.accounts {
		r.Workloads = append(r.Workloads, WorkloadReport{w.Workload, a.owedSeconds, a.lostSeconds, a.down.Seconds(), a.droppedToZero})
	}
	slices.SortFunc(r.Workloads, func(a, b WorkloadReport) int { return a.Compare(b.Workload) })
	quiet := quietSpans(l.changes, length)
	r.Summary = Summary{
		Seconds: length.Seconds(), TimeToSchedule: l.scheduling(), PodsMoved: len(r.Moves),
		ServedPercent: r.servedPercent(serving.Deployment), StatefulSetsServedPercent: r.servedPercent(serving.StatefulSet),
		WorkloadsAtZero:  lo.CountBy(r.Workloads, func(w WorkloadReport) bool { return w.DroppedToZero }),
		MovedVoluntarily: lo.CountBy(r.Moves, func(m Move) bool { return m.Voluntary }),
		MovedTwice:       lo.CountBy(r.Moves, func(m Move) bool { return m.Again }),
		QuietSeconds:     lo.SumBy(quiet, func(s span) float64 { return (s.to - s.from).Seconds() }),
		MovedWhileQuiet: lo.CountBy(r.Moves, func(m Move) bool {
			return lo.SomeBy(quiet, func(s span) bool { return s.from.Seconds() <= m.Seconds && m.Seconds < s.to.Seconds() })
		}),
	}
	return r
}

func (r Report) servedPercent(kind serving.Kind) float64 {
	var wanted, lost float64
	for _, w := range r.Workloads {
		if w.Kind == kind {
			wanted, lost = wanted+w.WantedSeconds, lost+w.PodSecondsLost
		}
	}
	if lost == 0 {
		return 100
	}
	return 100 * (1 - lost/wanted)
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(time.Second)
}

// Text gives the report for a terminal.
func (r Report) Text() string {
	var out strings.Builder
	row := func(name, format string, args ...any) {
		fmt.Fprintf(&out, "%-18s%s\n", name, fmt.Sprintf(format, args...))
	}
	wait, first, last := r.TimeToSchedule, r.ControllerAtStart, r.ControllerAtEnd
	row("Scenario", "%s at %d times real speed, in a simulated cloud", seconds(r.Seconds), r.Speed)
	row("Bill", "$%.3f, with a floor of $%.3f", r.Bill, r.Floor)
	row("Served", "%.3f%% for Deployments, %.3f%% for StatefulSets", r.ServedPercent, r.StatefulSetsServedPercent)
	row("Dropped to zero", "%d of %d workloads", r.WorkloadsAtZero, len(r.Workloads))
	row("Time to schedule", "median %s, 95%% within %s, longest %s, of %d pods; %d still pending",
		seconds(wait.MedianSeconds), seconds(wait.P95Seconds), seconds(wait.LongestSeconds), wait.Pods, wait.StillPending)
	row("Pods moved", "%d: %d voluntarily, %d twice within %.0f minutes, %d in %s of quiet",
		r.PodsMoved, r.MovedVoluntarily, r.MovedTwice, restTime.Minutes(), r.MovedWhileQuiet, seconds(r.QuietSeconds))
	row("Nodes launched", "%d, and %d stopped ones started; %d launch calls refused", r.NodesLaunched, r.NodesStarted, r.RefusedLaunches)
	row("API calls", "%d to OCI, %d to Kubernetes", r.OCICalls, last.KubernetesCalls-first.KubernetesCalls)
	row("Controller", "%.0f to %.0f MB, of which live heap %.0f to %.0f; %d to %d goroutines; %.1f s of CPU",
		first.MemoryMB, last.MemoryMB, first.HeapMB, last.HeapMB, first.Goroutines, last.Goroutines, last.CPUSeconds-first.CPUSeconds)
	for _, note := range r.Notes {
		row("Note", "%s", note)
	}
	return out.String()
}
