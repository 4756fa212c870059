// Package replay plays a scenario of load, rollouts, shortages and preemptions against the real controller in a lab,
// faster than real time, and reports what the nodes cost, how well the workloads served and how often pods were moved.
package replay

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

const (
	// tick is the real time between two looks at the cloud and at the steps that are due.
	tick = 100 * time.Millisecond
	// startTimeout is the real time that the workloads get to start, beside a few boots.
	startTimeout = 5 * time.Minute
	// progressLines is how many lines of progress one scenario gives.
	progressLines = 36
)

// player is one replay in progress.
type player struct {
	lab      *lab.Lab
	plan     *Plan
	progress func(line string)
	cloud    *cloud
	recorder *recorder

	// pending are the steps that are still to come.
	pending     []Step
	autoscalers map[*workload]*autoscaler
	notes       []string
	// These are scenario times.
	nextAutoscale, nextProgress time.Duration
}

// Run plays the plan in an empty lab that has the configuration of [Plan.Configure]. The scenario's clock starts once
// every replica serves and any standby nodes are stopped.
func Run(ctx context.Context, l *lab.Lab, plan *Plan, progress func(line string)) (Report, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	scenario := plan.Scenario
	notes, err := rehearsal.Start(ctx, l, plan.atStart(), startTimeout+3*l.Boot(), func(line string) {
		// The indented lines give the count of each workload at every change, which is too much for many workloads.
		if !strings.HasPrefix(line, " ") {
			progress(line)
		}
	})
	if err != nil {
		return Report{}, err
	}
	p := &player{
		lab: l, plan: plan, progress: progress, pending: scenario.Steps, autoscalers: map[*workload]*autoscaler{}, notes: notes,
		cloud: &cloud{sim: l.Sim, speed: scenario.Speed, random: rand.New(rand.NewPCG(uint64(scenario.Seed), 0))},
	}
	progress(fmt.Sprintf("Playing %s in %s", scenario.Length, scenario.Speed.real(scenario.Length).Round(time.Second)))
	if p.recorder, err = record(ctx, l, plan); err != nil {
		return Report{}, err
	}
	if err := wait.PollUntilContextCancel(ctx, tick, true, p.advance); err != nil {
		return Report{}, err
	}
	report, err := p.recorder.report(ctx)
	report.Notes = append(report.Notes, p.notes...)
	return report, err
}

// advance does all that is due, and reports whether the scenario has ended.
func (p *player) advance(ctx context.Context) (ended bool, err error) {
	if p.lab.Controller() == nil {
		return false, errors.New("the controller has exited, so the replay has no result")
	}
	now, length := p.recorder.measure(), p.plan.Scenario.Length
	if now >= p.nextProgress {
		p.nextProgress = now + length/progressLines
		p.progress(p.recorder.status())
	}
	for ; len(p.pending) > 0 && p.pending[0].At <= now; p.pending = p.pending[1:] {
		if err := p.perform(ctx, p.pending[0]); err != nil {
			return false, fmt.Errorf("the step on line %d: %w", p.pending[0].Line, err)
		}
	}
	return now >= length, errors.Join(p.cloud.endShortages(now), p.autoscale(ctx, now))
}
