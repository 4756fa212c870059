package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
	"github.com/karpenter-oci/karpenter-provider-oci/test/replay"
)

const replayHelp = `Play a scenario against your manifests, faster than real time, and report the bill, the serving replicas and the moves.

A scenario gives load over time, rollouts, Jobs, shortages, preemptions, new images and maintenance: see docs/replay.md.
It runs in a temporary lab of its own, which takes the flags of "up". Manifests without a NodePool use that of
` + rehearsal.Example + `.`

// replayOptions holds the flags of replay.
type replayOptions struct {
	files               []string
	scenario, plot, log string
	output              outputFormat
	lab                 labOptions
}

func replayCommand() *cobra.Command {
	var o replayOptions
	cmd := &cobra.Command{
		Use:     "replay -f FILE --scenario FILE",
		Short:   "Play a timeline of load and trouble, and report cost, availability and churn",
		Long:    replayHelp,
		Example: "  ocilab replay -f app.yaml --scenario morning.yaml --plot morning.svg",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := o.run(cmd, cmd.ErrOrStderr())
			switch {
			case report == nil:
				return err
			case o.output == jsonOutput:
				return errors.Join(err, printJSON(cmd, report))
			}
			say(cmd, "\n%s", report.Text())
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "file of manifests, or - for standard input; may be repeated")
	flags.StringVar(&o.scenario, "scenario", "", "file with the scenario")
	flags.StringVar(&o.plot, "plot", "", "file to write a plot to, as SVG")
	flags.StringVar(&o.log, "log", "", "file to write the controller's log to")
	outputFlag(cmd, &o.output)
	addReplayLabFlags(cmd, &o.lab)
	return cmd
}

// addReplayLabFlags hides the flags of a lab that a replay refuses.
func addReplayLabFlags(cmd *cobra.Command, options *labOptions) {
	options.addFlags(cmd)
	for _, name := range []string{"boot", "start", "no-controller"} {
		cmd.Flags().Lookup(name).Hidden = true
	}
}

// plan checks all of the input, so that a mistake shows before any lab starts.
func (o *replayOptions) plan(stdin io.Reader) (plan *replay.Plan, config lab.Config, err error) {
	switch {
	case len(o.files) == 0 || o.scenario == "":
		return nil, config, errors.New("give your manifests with -f FILE, and a scenario with --scenario FILE")
	case o.lab.given("boot") || o.lab.given("start"):
		return nil, config, errors.New("a replay takes boot and start from its scenario: leave --boot and --start out")
	case o.lab.config.NoController:
		return nil, config, errors.New("a replay needs the controller: leave --no-controller out")
	}
	config, configErr := o.lab.complete()
	manifests, manifestsErr := readManifests(stdin, o.files)
	if err := errors.Join(configErr, manifestsErr, checkFolderOf("--plot", o.plot), checkFolderOf("--log", o.log)); err != nil {
		return nil, config, err
	}
	if plan, err = replay.NewPlan(manifests); err != nil {
		return nil, config, err
	}
	err = manifest.File(o.scenario).Open(stdin, func(in io.Reader) (err error) {
		if plan.Scenario, err = replay.ReadScenario(in); err != nil {
			return err
		}
		return plan.Check(config)
	})
	if err == nil {
		config, err = plan.Configure(config)
	}
	return plan, config, err
}

func checkFolderOf(flag, path string) error {
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s: %w: name a file in a folder that exists", flag, err)
	}
	return nil
}

// run returns the report, if there is one, even when a file could not be written.
func (o *replayOptions) run(cmd *cobra.Command, progress io.Writer) (report *replay.Report, err error) {
	plan, config, err := o.plan(cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	err = withTemporaryLab(cmd.Context(), config, progress, func(l *lab.Lab) error {
		result, err := replay.Run(cmd.Context(), l, plan, func(line string) { _, _ = fmt.Fprintln(progress, line) })
		if err == nil {
			report, err = &result, writeIfNamed(o.plot, result.SVG())
		}
		return errors.Join(err, writeIfNamed(o.log, []byte(l.ControllerLog())))
	})
	return report, err
}

func writeIfNamed(path string, data []byte) error {
	if path == "" {
		return nil
	}
	return os.WriteFile(path, data, 0o644)
}
