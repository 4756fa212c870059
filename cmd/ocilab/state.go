package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func (f *folder) stateCommand() *cobra.Command {
	var output outputFormat
	cmd := &cobra.Command{
		Use:   "state",
		Short: "Show the cloud's instances, launches, faults and call counts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var state ocisim.State
			if err := f.call(cmd.Context(), "state", nothing{}, &state); err != nil {
				return err
			}
			if output == jsonOutput {
				return printJSON(cmd, state)
			}
			printState(cmd, state)
			return nil
		},
	}
	outputFlag(cmd, &output)
	return cmd
}

// table prints rows whose cells are separated by tabs.
func table(cmd *cobra.Command, title, header string, rows []string) {
	if len(rows) == 0 {
		say(cmd, "%s: none\n", title)
		return
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range append([]string{header}, rows...) {
		_, _ = fmt.Fprintln(w, "  "+row) // Writing to memory cannot fail.
	}
	_ = w.Flush()
	say(cmd, "%s:\n%s", title, text.String())
}

func printState(cmd *cobra.Command, state ocisim.State) {
	var instances, faults, maintenance, calls []string
	for _, in := range state.Instances {
		instances = append(instances, fmt.Sprintf("%s\t%s\t%g\t%g\t%d\t%s\t%s\t%s", in.ID, in.Shape, in.OCPUs, in.MemoryGB, in.AD, in.CapacityType, in.State,
			strings.TrimSpace(in.Node+" "+strings.ReplaceAll(in.JoinError, "\n", "; "))))
	}
	for _, f := range state.Faults {
		faults = append(faults, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s", f.Kind, orAny(f.Shape), orAny(f.AD), orAny(f.CapacityType), orAny(f.Operation), orAny(f.Count)))
	}
	for _, m := range state.Maintenance {
		maintenance = append(maintenance, fmt.Sprintf("%s\t%s\t%s\t%s", m.InstanceID, m.Action, m.Start.Format(time.RFC3339), m.State))
	}
	for _, op := range slices.Sorted(maps.Keys(state.Calls)) {
		calls = append(calls, fmt.Sprintf("%s\t%d", op, state.Calls[op]))
	}
	table(cmd, "Instances", "ID\tSHAPE\tOCPUS\tGB\tAD\tTYPE\tSTATE\tNODE", instances)
	printLaunches(cmd, state.Launches)
	table(cmd, "Faults", "KIND\tSHAPE\tAD\tTYPE\tOPERATION\tCALLS LEFT", faults)
	table(cmd, "Maintenance", "INSTANCE\tACTION\tSTART\tSTATE", maintenance)
	table(cmd, "Calls", "OPERATION\tCOUNT", calls)
}

func orAny[T comparable](value T) string {
	var zero T
	if value == zero {
		return "any"
	}
	return fmt.Sprint(value)
}

// printLaunches counts equal launches, in the order in which each was first tried.
func printLaunches(cmd *cobra.Command, launches []ocisim.Launch) {
	var rows []string
	counts := map[string]int{}
	for _, l := range launches {
		row := fmt.Sprintf("%s\t%g\t%g\t%d\t%s\t%s", cmp.Or(l.Shape, "-"), l.OCPUs, l.MemoryGB, l.AD, l.CapacityType, l.Outcome)
		if counts[row]++; counts[row] == 1 {
			rows = append(rows, row)
		}
	}
	for i, row := range rows {
		rows[i] = fmt.Sprintf("%s\t%d", row, counts[row])
	}
	table(cmd, "Launches tried", "SHAPE\tOCPUS\tGB\tAD\tTYPE\tOUTCOME\tCALLS", rows)
}
