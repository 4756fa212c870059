package cli

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/doctor"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the set-up, and say how to fix it",
		Long: `Doctor checks credentials, permissions, the cluster, subnets, images, service limits, the event stream and NodePools,
and names the workloads that losing one spot node or one spot capacity pool would take down.
It changes nothing, and exits with 1 if a check fails.

It calls OCI with your credentials, so a permission that you have may still be one that the controller lacks. The
lines named controller-view show what the controller itself reports.`,
		Example: "  karpenter-oci doctor\n  karpenter-oci doctor --cluster-id ocid1.cluster... -f nodepools.yaml   # before installing",
		Args:    cobra.NoArgs,
	}
	connection, output := connectionFlags(cmd), outputFlag(cmd)
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "also check the OCINodeClasses, NodePools and DrainGroups of this `file`, or - for standard input")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		planned, err := readPlanned(*paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		planned.Namespace = connection.options.Namespace
		installation, err := connection.find(cmd.Context())
		if err != nil {
			return err
		}
		findings := doctor.Run(cmd.Context(), installation, planned)
		if err := write(cmd, *output, "findings", findings, findingsTable); err != nil {
			return err
		}
		if n := lo.CountBy(findings, func(f *doctor.Finding) bool { return f.Status == doctor.Failed }); n > 0 {
			return fmt.Errorf("%d of %d checks failed", n, len(findings))
		}
		return nil
	}
	return cmd
}

// findingsTable puts each policy statement on a line of its own, ready to be copied.
func findingsTable(findings []*doctor.Finding) string {
	var text strings.Builder
	const row = "%-10s %-16s %s\n"
	fmt.Fprintf(&text, row, "STATUS", "CHECK", "FINDING")
	for _, f := range findings {
		status := lo.Ternary(f.Status == doctor.Failed, "FAILED", string(f.Status))
		fmt.Fprintf(&text, row, status, f.Check, strings.TrimPrefix(f.Subject+": ", ": ")+f.Message)
		for _, statement := range f.Policy {
			fmt.Fprintf(&text, row, "", "", "  "+statement)
		}
	}
	n := lo.CountValuesBy(findings, func(f *doctor.Finding) doctor.Status { return f.Status })
	fmt.Fprintf(&text, "\n%d ok, %d with a warning, %d failed, %d unchecked\n", n[doctor.OK], n[doctor.Warning], n[doctor.Failed], n[doctor.Unchecked])
	return text.String()
}
