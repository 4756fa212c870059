package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/karpenter-oci/karpenter-provider-oci/test/day"
	"github.com/karpenter-oci/karpenter-provider-oci/test/replay"
)

// benchDayOptions holds the flags of bench-day.
type benchDayOptions struct {
	seeds                   []int
	setups                  []string
	copies, speed, parallel int
	until                   time.Duration
	out                     string
	lab                     labOptions
}

// dayRun is one set-up and seed, and an entry of day.json once it has ended.
type dayRun struct {
	Setup  day.Setup `json:"setup"`
	Seed   int       `json:"seed"`
	Copies int       `json:"copies"`
	*replay.Summary
}

func benchDayCommand() *cobra.Command {
	var o benchDayOptions
	cmd := &cobra.Command{
		Use:     "bench-day",
		Short:   "Replay a synthetic day with several set-ups, and compare them",
		Example: "  ocilab bench-day --seed 7 --setup defaults,resilient --parallel 2",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			runs, err := o.runs()
			if err != nil {
				return err
			}
			err = o.playAll(cmd, runs)
			if ended := lo.Filter(runs, func(run *dayRun, _ int) bool { return run.Summary != nil }); len(ended) > 0 {
				err = errors.Join(err, writeJSON(filepath.Join(o.out, "day.json"), ended))
				say(cmd, "\n%s\nThe day is synthetic, and the cloud simulated. The details are in %s.", dayTable(ended), o.out)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.IntSliceVar(&o.seeds, "seed", []int{1}, "seeds of the day; may be repeated")
	flags.StringSliceVar(&o.setups, "setup", lo.Map(day.Setups, func(s day.Setup, _ int) string { return string(s) }), "set-ups to compare; may be repeated")
	flags.IntVar(&o.copies, "copies", 1, "multiplies the workloads")
	flags.IntVar(&o.speed, "speed", 10, "how many times faster than real time the day passes")
	flags.DurationVar(&o.until, "until", day.Length, "time of the day at which to stop")
	flags.IntVar(&o.parallel, "parallel", 1, "how many labs run side by side")
	flags.StringVar(&o.out, "out", "profiles", "folder for day.json, and for each run's files")
	addReplayLabFlags(cmd, &o.lab)
	return cmd
}

func (o *benchDayOptions) runs() (runs []*dayRun, err error) {
	switch {
	case o.copies < 1 || o.copies > day.MaxCopies:
		return nil, fmt.Errorf("--copies is %d: give 1 to %d", o.copies, day.MaxCopies)
	case o.speed < 1 || o.speed > replay.MaxSpeed:
		return nil, fmt.Errorf("--speed is %d: give 1 to %d", o.speed, replay.MaxSpeed)
	case o.until < time.Minute || o.until > day.Length:
		return nil, fmt.Errorf("--until is %s: give 1m to %s", o.until, day.Length)
	case o.parallel < 1:
		return nil, fmt.Errorf("--parallel is %d: give 1 or more", o.parallel)
	}
	for _, seed := range o.seeds {
		for _, name := range o.setups {
			setup := day.Setup(strings.ToLower(strings.TrimSpace(name)))
			if !slices.Contains(day.Setups, setup) {
				return nil, fmt.Errorf("unknown set-up %q: use one of %v", name, day.Setups)
			}
			runs = append(runs, &dayRun{Setup: setup, Seed: seed, Copies: o.copies})
		}
	}
	return lo.UniqBy(runs, (*dayRun).name), nil
}

func (r *dayRun) name() string {
	return fmt.Sprintf("%s-%d%s", r.Setup, r.Seed, lo.Ternary(r.Copies > 1, fmt.Sprintf("-x%d", r.Copies), ""))
}

// playAll goes on after a run has failed, since the others take long to repeat.
func (o *benchDayOptions) playAll(cmd *cobra.Command, runs []*dayRun) error {
	var group errgroup.Group
	var printing sync.Mutex
	group.SetLimit(o.parallel)
	errs := make([]error, len(runs))
	for i, run := range runs {
		group.Go(func() error {
			if cmd.Context().Err() != nil {
				return cmd.Context().Err()
			}
			if err := o.play(cmd, run, prefixed{run.name() + ": ", cmd.ErrOrStderr(), &printing}); err != nil {
				errs[i] = fmt.Errorf("%s: %w", run.name(), err)
			}
			return nil
		})
	}
	interrupted := group.Wait()
	return errors.Join(append(errs, interrupted)...)
}

// play writes the day's files and replays those, so that a user can edit them and repeat the run with `ocilab replay`.
func (o *benchDayOptions) play(cmd *cobra.Command, run *dayRun, progress io.Writer) error {
	path := func(name string) string { return filepath.Join(o.out, "day", run.name(), name) }
	d := day.New(run.Seed, run.Copies).Until(o.until)
	manifests, err := d.Manifests(run.Setup)
	if err != nil {
		return err
	}
	options := replayOptions{files: []string{path("manifests.yaml")}, scenario: path("scenario.yaml"), plot: path("plot.svg"), log: path("controller.log"), lab: o.lab}
	options.lab.config.Set = slices.Concat(run.Setup.ChartValues(), o.lab.config.Set)
	if err := errors.Join(os.MkdirAll(path(""), 0o755), writeIfNamed(options.files[0], []byte(manifests)), writeIfNamed(options.scenario, []byte(d.Scenario(o.speed)))); err != nil {
		return err
	}
	report, err := options.run(cmd, progress)
	if report == nil {
		return err
	}
	run.Summary = &report.Summary
	return errors.Join(err, writeJSON(path("report.json"), report), writeIfNamed(path("report.txt"), []byte(report.Text())))
}

// prefixed tells apart the lines of labs that run side by side. Each write must be one line.
type prefixed struct {
	prefix string
	out    io.Writer
	mu     *sync.Mutex
}

func (p prefixed) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := io.WriteString(p.out, p.prefix+string(line))
	return len(line), err
}

func writeJSON(path string, value any) error {
	data, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return writeIfNamed(path, append(data, '\n'))
}

func dayTable(runs []*dayRun) string {
	var out bytes.Buffer
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	// A buffer takes every write.
	_, _ = fmt.Fprintln(table, "SET-UP\tSEED\tBILL\tFLOOR\tRATIO\tSERVED\tAT ZERO\tMOVED\tVOLUNTARY\tTWICE\tWHILE QUIET\tLAUNCHED\tOCI CALLS")
	for _, r := range runs {
		_, _ = fmt.Fprintf(table, "%s\t%d\t$%.3f\t$%.3f\t%.2f\t%.3f%%\t%d\t%d\t%d\t%d\t%d\t%d\t%d\n", r.Setup, r.Seed, r.Bill, r.Floor, r.Bill/r.Floor,
			r.ServedPercent, r.WorkloadsAtZero, r.PodsMoved, r.MovedVoluntarily, r.MovedTwice, r.MovedWhileQuiet, r.NodesLaunched, r.OCICalls)
	}
	_ = table.Flush()
	return out.String()
}
