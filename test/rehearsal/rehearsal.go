// Package rehearsal runs a user's own manifests through a spot storm, a spot shortage, a wave of maintenance or drift
// in a lab, and reports how many replicas of each workload served meanwhile.
package rehearsal

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// Plan describes a rehearsal.
type Plan struct {
	Event     Event
	Manifests Manifests
	// Notice is the time from the announcement to the preemption or to the maintenance window.
	Notice time.Duration
	// Timeout bounds the wait for the workloads to start, and again the wait for them to recover.
	Timeout time.Duration
	// BeforeStorm, if set, is called once the workloads serve and the standby nodes are stopped.
	BeforeStorm func() `json:"-"`
}

// run is one rehearsal in progress.
type run struct {
	lab      *lab.Lab
	plan     Plan
	progress func(line string)
	replicas map[serving.Workload]int

	notes         []string
	spotExhausted bool
	// affected holds the OCIDs of the instances that the event strikes.
	affected []string
}

// Run applies the plan's manifests, lets its event happen and waits for the workloads to recover. Workloads that do
// not recover are no error: the report says so. The manifests stay applied, and a storm or a shortage ends with
// unlimited spot capacity.
func Run(ctx context.Context, l *lab.Lab, plan Plan, progress func(line string)) (_ Report, err error) {
	r := &run{lab: l, plan: plan, progress: progress}
	if r.replicas, err = plan.Manifests.Workloads(); err != nil {
		return Report{}, err
	}
	if l.Controller() == nil {
		return Report{}, errors.New("the lab's controller is not running, so no node would be launched: run `ocilab restart-controller`")
	}
	defer func() { err = errors.Join(err, r.restoreSpot()) }()
	workloads, others := plan.Manifests.splitWorkloads()
	if err := r.prepare(ctx, others); err != nil {
		return Report{}, err
	}
	if plan.Event == Shortage {
		return r.rehearseShortage(ctx, workloads)
	}
	hosts, err := r.startWorkloads(ctx, workloads)
	if err != nil {
		return Report{}, err
	}
	switch plan.Event {
	case Storm:
		if err := r.awaitStandby(ctx); err != nil {
			return Report{}, err
		}
		if plan.BeforeStorm != nil {
			plan.BeforeStorm()
		}
		return r.record(ctx, func() error { return r.startStorm(hosts) })
	case Drift:
		return r.record(ctx, func() error { return r.startDrift(ctx) })
	default:
		return r.record(ctx, r.startMaintenance)
	}
}

// note tells the user something now, and keeps it for the report.
func (r *run) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
	r.progress(r.notes[len(r.notes)-1])
}

// prepare puts in place all that the workloads need.
func (r *run) prepare(ctx context.Context, objects Manifests) error {
	if err := r.apply(ctx, objects); err != nil {
		return err
	}
	if err := r.ensureNodePool(ctx); err != nil {
		return err
	}
	return r.awaitNodePools(ctx)
}

// startWorkloads waits until every replica serves, and returns the names of their nodes.
func (r *run) startWorkloads(ctx context.Context, workloads Manifests) (sets.Set[string], error) {
	r.progress("Starting the workloads")
	if err := r.apply(ctx, workloads); err != nil {
		return nil, err
	}
	return r.awaitServing(ctx)
}

// awaitServing returns the nodes that the workloads run on.
func (r *run) awaitServing(ctx context.Context) (sets.Set[string], error) {
	end, err := r.awaitWorkloads(ctx)
	switch problems := strings.Join(end.problems, "\n  "); {
	case err != nil:
		return nil, err
	case end.outcome == Stuck:
		return nil, fmt.Errorf("some pods can never run, so nothing was rehearsed:\n  %s\n"+
			"Change what the pods ask for, or give a NodePool that offers it with -f", problems)
	case end.outcome == TimedOut:
		return nil, fmt.Errorf("the workloads did not start within %s, so nothing was rehearsed:\n  %s\n"+
			"If they only need longer, raise --timeout", r.plan.Timeout, problems)
	}
	r.progress(fmt.Sprintf("Every replica serves. Nodes in use: %d", len(end.last.hosts)))
	return end.last.hosts, nil
}

func (r *run) rehearseShortage(ctx context.Context, workloads Manifests) (Report, error) {
	report, err := r.record(ctx, func() error {
		r.progress("Shortage: spot has no capacity, and the workloads start")
		if err := r.exhaustSpot(); err != nil {
			return err
		}
		return r.apply(ctx, workloads)
	})
	if err == nil && report.Outcome == Recovered && report.Launches == 0 {
		r.note("The workloads needed no new node, so the shortage did not touch them. Raise their replicas, or use a fresh lab.")
		report.Notes = r.notes
	}
	return report, err
}

// record starts the event, and measures the workloads until they have recovered or will not.
func (r *run) record(ctx context.Context, startEvent func() error) (Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	earlierLaunches := len(r.lab.Sim.State().Launches)
	recorder, err := serving.Record(ctx, r.lab.Kube, func() sets.Set[string] { return serving.LiveNodes(r.lab.Sim) }, r.replicas)
	if err != nil {
		return Report{}, err
	}
	if err := startEvent(); err != nil {
		return Report{}, err
	}
	end, err := r.awaitWorkloads(ctx)
	if err != nil {
		return Report{}, err
	}
	return r.report(end, recorder.Timelines(), r.lab.Sim.State().Launches[earlierLaunches:]), nil
}
