// Package cli is the karpenter-oci command: doctor, why, plan, policy, offerings, fleet, convert and import.
package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
)

// version is set by the linker in a release.
var version string

// Run runs the command with the arguments that follow its name, and returns its exit status.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use: "karpenter-oci", Short: "Check, inspect and migrate to Karpenter on Oracle Cloud",
		Version: cmp.Or(version, moduleVersion()), SilenceUsage: true, SilenceErrors: true,
	}
	plan := planCommand()
	root.AddCommand(doctorCommand(), whyCommand(), plan, policyCommand(), offeringsCommand(), fleetCommand(), convertCommand(), importCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	// Cobra takes nil to mean os.Args.
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	switch cmd, err := root.ExecuteContextC(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errDiffers):
		return 1
	default:
		root.PrintErrln("karpenter-oci:", err)
		return lo.Ternary(cmd == plan, 2, 1)
	}
}

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// format is the value of --output.
type format string

const (
	asTable format = "table"
	asJSON  format = "json"
)

func (f *format) String() string { return string(*f) }
func (*format) Type() string     { return "format" }

func (f *format) Set(text string) error {
	if *f = format(strings.ToLower(text)); *f != asTable && *f != asJSON {
		return fmt.Errorf("use %s or %s", asTable, asJSON)
	}
	return nil
}

func outputFlag(cmd *cobra.Command) *format {
	f := asTable
	cmd.Flags().VarP(&f, "output", "o", "table or json")
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{string(asTable), string(asJSON)}, cobra.ShellCompDirectiveNoFileComp))
	return &f
}

// write prints a list as JSON under a key, which leaves room for other keys, or else as the table's text.
func write[T any](cmd *cobra.Command, f format, key string, items []T, table func([]T) string) error {
	if f == asTable {
		_, err := io.WriteString(cmd.OutOrStdout(), table(items))
		return err
	}
	return writeJSON(cmd, map[string][]T{key: items})
}

func writeJSON[T any](cmd *cobra.Command, value T) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
