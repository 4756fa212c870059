package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/fleet"
)

// asOpenCost is a format that only the fleet command has.
const asOpenCost format = "opencost"

// podsPerPage keeps a large cluster's pods from being in memory all at once.
const podsPerPage = 500

func fleetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fleet [NODEPOOL...]",
		Short: "Show what the nodes cost, what spot saves, and what is paid for and not requested",
		Long: `Fleet shows for each NodePool its nodes, their hourly cost at list prices, the share of their vCPUs on spot, what spot
saves, and what is paid for and requested by no pod. It also lists the standby nodes and what their volumes cost.
With -o opencost it writes each node's price for OpenCost's CSV provider. It needs no OCI credentials.`,
	}
	connection, formats := clusterFlags(cmd), []string{string(asTable), string(asJSON), string(asOpenCost)}
	output := cmd.Flags().StringP("output", "o", string(asTable), "table, json or opencost")
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		chosen := strings.ToLower(*output)
		if !slices.Contains(formats, chosen) {
			return fmt.Errorf("--output is %q: use table, json or opencost", *output)
		}
		installation, err := connection.find(cmd.Context())
		if err != nil {
			return err
		}
		return writeFleet(cmd, installation.Kube, names, format(chosen))
	}
	return cmd
}

func writeFleet(cmd *cobra.Command, kube client.Client, names []string, f format) error {
	nodes, err := readFleet(cmd.Context(), kube, names, f != asOpenCost)
	if err != nil {
		return err
	}
	report := fleet.Summarize(nodes)
	if n := report.Total.UnpricedNodes; n > 0 {
		cmd.PrintErrf("%d of the nodes have a shape whose price is not known, and are left out of the costs.\n", n)
	}
	if f == asOpenCost {
		return fleet.WriteOpenCost(cmd.OutOrStdout(), nodes)
	}
	var classes v1alpha1.OCINodeClassList
	if err := kube.List(cmd.Context(), &classes); err != nil {
		cmd.PrintErrf("Standby nodes are left out, because the OCINodeClasses cannot be listed: %v\n", err)
	}
	if report.Standby = fleet.StandbyOf(classes.Items, names); f == asJSON {
		return writeJSON(cmd, report)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), fleetTable(report)+standbyTable(report.Standby))
	return err
}

// readFleet returns the nodes of the named NodePools, or all.
func readFleet(ctx context.Context, kube client.Client, names []string, withRequests bool) ([]fleet.Node, error) {
	if len(names) > 0 {
		if _, err := nodePools(ctx, kube, names); err != nil {
			return nil, err
		}
	}
	var claims karpv1.NodeClaimList
	if err := kube.List(ctx, &claims); err != nil {
		return nil, fmt.Errorf("listing NodeClaims, which needs the chart to be installed: %w", err)
	}
	requests := fleet.Requests{}
	for page, more := "", withRequests; more; more = page != "" {
		var pods corev1.PodList
		if err := kube.List(ctx, &pods, client.Limit(podsPerPage), client.Continue(page)); err != nil {
			return nil, fmt.Errorf("listing the pods of all namespaces, to see what they request: %w", err)
		}
		for i := range pods.Items {
			requests.Add(&pods.Items[i])
		}
		page = pods.Continue
	}
	return lo.Filter(fleet.NodesOf(claims.Items, requests), func(n fleet.Node, _ int) bool { return len(names) == 0 || slices.Contains(names, n.NodePool) }), nil
}

func fleetTable(report fleet.Report) string {
	if report.Total.Nodes == 0 {
		return "There are no nodes.\n"
	}
	pools := report.NodePools
	if len(pools) > 1 {
		pools = append(slices.Clone(pools), fleet.NodePool{Name: "(total)", Summary: report.Total})
	}
	return table("NODEPOOL\tNODES\tUSD/HOUR\tON SPOT\tSPOT SAVES\tUNREQUESTED\tUNREQUESTED VCPUS\tUNREQUESTED GB", lo.Map(pools, func(p fleet.NodePool, _ int) string {
		return fmt.Sprintf("%s\t%d\t%.4f\t%.0f%%\t%.4f\t%.4f\t%.1f of %g\t%.1f of %g", cmp.Or(p.Name, "(none)"), p.Nodes, p.HourlyCost, 100*p.SpotShare,
			p.SpotSaving, p.UnrequestedCost, p.Unrequested.VCPUs, p.Paid.VCPUs, p.Unrequested.MemoryGB, p.Paid.MemoryGB)
	}))
}

func standbyTable(standby fleet.Standby) string {
	if len(standby.Nodes) == 0 {
		return ""
	}
	return "\n" + table("STANDBY NODE\tNODEPOOL\tINSTANCE TYPE\tZONE\tSTATE\tUSD/HOUR", lo.Map(standby.Nodes, func(n fleet.StandbyNode, _ int) string {
		return fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%.4f", n.InstanceID, n.NodePool, n.InstanceType, n.Zone, n.State, n.HourlyCost)
	})) + fmt.Sprintf("The standby nodes' volumes cost %.4f USD an hour.\n", standby.HourlyCost)
}
