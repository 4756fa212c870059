package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/rehearsal"
)

const rehearseHelp = `Run your manifests through an event, and plot the serving replicas of each Deployment and StatefulSet.

  storm        Every spot node gets its preemption notice at once, and spot has no capacity left.
  shortage     Spot has no capacity when the workloads start and need nodes.
  maintenance  Every node is due for maintenance in the same window.
  drift        Every node is out of date and is replaced, as after a new image.

It uses the lab that runs in --dir. If there is none, it starts a temporary lab, which takes the flags of "up".
Manifests without a NodePool use the lab's, or else that of ` + rehearsal.Example + `.`

// rehearseOptions holds the flags of rehearse.
type rehearseOptions struct {
	files           []string
	notice, timeout time.Duration
	output          outputFormat
	lab             labOptions
}

func (f *folder) rehearseCommand() *cobra.Command {
	var o rehearseOptions
	cmd := &cobra.Command{
		Use:       "rehearse storm|shortage|maintenance|drift -f FILE",
		Short:     "Run your manifests through an event, and plot their serving replicas",
		Long:      rehearseHelp,
		Example:   "  ocilab rehearse storm -f app.yaml --boot 60s\n  helm template ./shop | ocilab rehearse maintenance -f - -f nodepool.yaml -o json",
		ValidArgs: []string{string(rehearsal.Storm), string(rehearsal.Shortage), string(rehearsal.Maintenance), string(rehearsal.Drift)},
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := o.plan(cmd, args)
			if err != nil {
				return err
			}
			report, err := f.rehearse(cmd, plan, &o.lab)
			if err != nil {
				return err
			}
			if o.output == jsonOutput {
				return errors.Join(printJSON(cmd, report), report.Err())
			}
			say(cmd, "\n%s", report.Text())
			return report.Err()
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "file of manifests, or - for standard input; may be repeated")
	flags.DurationVar(&o.notice, "notice", 0, "time from the announcement to the preemption or the window (default 2m for a storm, 72h for maintenance)")
	flags.DurationVar(&o.timeout, "timeout", 10*time.Minute, "how long to wait for the workloads to start, and again for them to recover")
	outputFlag(cmd, &o.output)
	o.lab.addFlags(cmd)
	return cmd
}

// plan checks all of the input, so that a mistake shows before any lab starts.
func (o *rehearseOptions) plan(cmd *cobra.Command, args []string) (plan rehearsal.Plan, err error) {
	if len(args) != 1 {
		return plan, errors.New("name one event (storm, shortage, maintenance or drift) and give each file with -f, as in `ocilab rehearse storm -f app.yaml`")
	}
	if plan.Event, err = rehearsal.ParseEvent(args[0]); err != nil {
		return plan, err
	}
	plan.Notice, plan.Timeout = plan.Event.DefaultNotice(), o.timeout
	if cmd.Flags().Changed("notice") {
		plan.Notice = o.notice
	}
	switch {
	case len(o.files) == 0:
		return plan, errors.New("there is nothing to rehearse: give your manifests with -f FILE")
	case plan.Event.DefaultNotice() == 0 && cmd.Flags().Changed("notice"):
		return plan, fmt.Errorf("a %s comes without notice: leave --notice out", plan.Event)
	case plan.Notice < 0:
		return plan, fmt.Errorf("--notice is %s: it cannot be negative", plan.Notice)
	case plan.Timeout <= 0:
		return plan, fmt.Errorf("--timeout is %s: give a time above zero, such as 10m", plan.Timeout)
	}
	if plan.Manifests, err = readManifests(cmd.InOrStdin(), o.files); err != nil {
		return plan, err
	}
	_, err = plan.Manifests.Workloads()
	return plan, err
}

func readManifests(stdin io.Reader, files []string) (all rehearsal.Manifests, err error) {
	for _, name := range files {
		err := manifest.File(name).Open(stdin, func(in io.Reader) error {
			manifests, err := rehearsal.ReadManifests(in)
			all = append(all, manifests...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// rehearse runs the plan in the folder's lab, or in a temporary one. Progress goes to standard error, which leaves
// standard output to the report.
func (f *folder) rehearse(cmd *cobra.Command, plan rehearsal.Plan, options *labOptions) (report rehearsal.Report, err error) {
	progress := func(line string) { cmd.PrintErrln(line) }
	if f.running() {
		if flag := options.firstGiven(); flag != "" {
			return report, fmt.Errorf("--%s configures a new lab, but one is running in %s: leave the flag out, run `ocilab down`, or choose another --dir", flag, f.dir)
		}
		progress("Using the lab in " + f.dir)
		return f.rehearseInDaemon(cmd.Context(), plan, progress)
	}
	config, err := options.complete()
	if err != nil {
		return report, err
	}
	if config.NoController {
		return report, errors.New("a rehearsal needs the controller: leave --no-controller out")
	}
	progress("No lab is running in " + f.dir + ", so a temporary one is used")
	err = withTemporaryLab(cmd.Context(), config, cmd.ErrOrStderr(), func(l *lab.Lab) (err error) {
		report, err = rehearsal.Run(cmd.Context(), l, plan, progress)
		return err
	})
	return report, err
}
