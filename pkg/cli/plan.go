package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/plan"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
)

// errDiffers is no failure. It gives plan the exit status 1, and so its failures have 2, as those of kubectl diff do.
var errDiffers = errors.New("the files differ from the cluster")

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f FILE",
		Short: "Show what edited NodePools and OCINodeClasses would do, without applying them",
		Long: `Plan shows which nodes an edit would replace and for which field, which pods would have nowhere to go, and how the
hourly bill would change. It writes nothing.

Like kubectl diff, it exits with 0 if no spec would change, with 1 if one would, and with 2 after an error.`,
		Example: "  karpenter-oci plan -f nodepools.yaml\n  helm template ./nodepools | karpenter-oci plan -f - -o json",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	connection, output := connectionFlags(cmd), outputFlag(cmd)
	paths := cmd.Flags().StringArrayP("filename", "f", nil, "a `file` with the edited objects, or - for standard input")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		manifests, notes, err := readEdited(*paths, cmd.InOrStdin())
		if err != nil {
			return err
		}
		installation, err := connection.find(cmd.Context())
		if err != nil {
			return err
		}
		var report plan.Report
		err = installation.Cached(cmd.Context(), func(ctx context.Context, kube client.Reader) (err error) {
			report, err = plan.Make(ctx, plan.Cluster{
				Kube: kube, Env: installation.Env, MemoryLimitMiB: installation.MemoryLimitMiB(),
				Connect: func() (*remote.Lookups, error) { return connectWithPrices(cmd, installation) },
			}, manifests)
			return err
		})
		if err != nil {
			return err
		}
		if report.Notes = append(report.Notes, notes...); *output == asJSON {
			err = writeJSON(cmd, report)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), planTables(report))
		}
		return lo.Ternary(err == nil && len(report.Changes) > 0, errDiffers, err)
	}
	return cmd
}

// readEdited returns the NodePools and OCINodeClasses of the files, and a note if they have other kinds too.
func readEdited(paths []string, stdin io.Reader) (manifests []manifest.Object, notes []string, _ error) {
	if len(paths) == 0 {
		return nil, nil, errors.New("give the edited NodePools and OCINodeClasses with -f FILE")
	}
	var errs []error
	for _, path := range paths {
		errs = append(errs, manifest.File(path).Open(stdin, func(in io.Reader) error {
			objects, err := crd.Read(in)
			manifests = append(manifests, objects...)
			return err
		}))
	}
	manifests, others := lo.FilterReject(manifests, func(o manifest.Object, _ int) bool { return plan.Reads(o) })
	if err := errors.Join(errs...); err != nil {
		return nil, nil, err
	}
	if len(manifests) == 0 {
		return nil, nil, errors.New("the files have no NodePool and no OCINodeClass: plan reads only those")
	}
	if kinds := lo.Uniq(lo.Map(others, func(o manifest.Object, _ int) string { return o.Kind })); len(kinds) > 0 {
		notes = []string{fmt.Sprintf("These kinds in the files are not taken into account: %.200s.", strings.Join(kinds, ", "))}
	}
	return manifests, notes, nil
}

func planTables(r plan.Report) string {
	changes := lo.Map(r.Changes, func(c plan.Change, _ int) string {
		return fmt.Sprintf("%s %s\t%s", c.Kind, c.Name, lo.Ternary(c.New, "(new)", strings.Join(c.Fields, ", ")))
	})
	nodes := lo.Map(r.Nodes, func(n plan.Node, _ int) string {
		why := strings.Join(lo.Map(n.Causes, func(c plan.Cause, _ int) string { return c.Kind + " " + c.Field }), ", ")
		if why == "" {
			why = lo.Ternary(n.Action == plan.Keep, "no longer out of date", "out of date already: "+n.Reason)
		}
		return fmt.Sprintf("%s\t%s\t%s\t%s", lo.CoalesceOrEmpty(n.Name, n.NodeClaim), n.NodePool, n.Action, why)
	})
	pods := lo.Map(r.StrandedPods, func(p plan.StrandedPod, _ int) string {
		return fmt.Sprintf("%s/%s\t%s\t%s", p.Namespace, p.Name, p.Node, p.Reason)
	})
	alike := lo.PartitionBy(r.NewNodes, func(n plan.NewNode) [3]string { return [3]string{n.NodePool, n.InstanceType, n.CapacityType} })
	launches := lo.Map(alike, func(all []plan.NewNode, _ int) string {
		n, price := all[0], "unknown"
		if n.HourlyPrice != nil {
			price = fmt.Sprintf("%.4f", *n.HourlyPrice)
		}
		return fmt.Sprintf("%d\t%s\t%s\t%s\t%s", len(all), n.NodePool, n.InstanceType, n.CapacityType, price)
	})
	return strings.Join(lo.Compact([]string{
		planSummary(r), table("EDITED\tFIELDS", changes), table("NODE\tNODEPOOL\tACTION\tBECAUSE OF", nodes),
		table("POD WITH NOWHERE TO GO\tNODE\tWHY", pods), table("NEW NODES\tNODEPOOL\tINSTANCE TYPE\tCAPACITY\tUSD/HOUR EACH", launches),
		strings.Join(lo.Map(r.Notes, func(note string, _ int) string { return note + "\n" }), ""),
	}), "\n")
}

func planSummary(r plan.Report) string {
	if len(r.Changes) == 0 {
		return "No NodePool or OCINodeClass would change.\n"
	}
	n := lo.CountValuesBy(r.Nodes, func(n plan.Node) plan.Action { return n.Action })
	summary := fmt.Sprintf("Nodes: %d to replace, %d to cordon, %d blocked. Pods with nowhere to go: %d.\n", n[plan.Replace], n[plan.Cordon], n[plan.Blocked], len(r.StrandedPods))
	if b := r.HourlyBill; b != nil {
		summary += fmt.Sprintf("Hourly bill: %.4f USD now, about %.4f afterwards (%+.4f).\n", b.Before, b.After, b.Change)
	}
	return summary
}
