// Command ocilab runs the provider against a simulated Oracle Cloud on this machine, and makes that cloud misbehave.
package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// A reader that has gone, as in `ocilab demo | head`, must not end the program before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	err := newRootCommand().ExecuteContext(ctx)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err != nil && interrupted:
		fmt.Fprintln(os.Stderr, "ocilab: interrupted")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "ocilab:", err)
		os.Exit(1)
	}
}

// folder is a lab's folder.
type folder struct{ dir string }

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func newRootCommand() *cobra.Command {
	f := &folder{}
	root := &cobra.Command{
		Use:           "ocilab",
		Short:         "Run Karpenter against a simulated Oracle Cloud on this machine",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			f.dir, err = filepath.Abs(cmp.Or(f.dir, os.Getenv("OCILAB_DIR"), ".lab"))
			return err
		},
	}
	root.PersistentFlags().StringVar(&f.dir, "dir", "", "the lab's folder (default $OCILAB_DIR, then .lab)")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(f.upCommand(), f.downCommand(), f.restartCommand(), f.upgradeCommand(), f.daemonCommand(), f.rehearseCommand(),
		replayCommand(), benchDayCommand(), f.imageCommand(),
		f.capacityCommand(), f.faultCommand(), f.preemptCommand(), f.maintenanceCommand(), f.stateCommand(), demoCommand())
	return root
}

// say prints a line for the user. If that fails, nobody is listening.
func say(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), format+"\n", args...)
}
