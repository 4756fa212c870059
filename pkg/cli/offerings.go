package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/prices"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

func offeringsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offerings [NODEPOOL...]",
		Short: "List what NodePools can launch, what is blocked, and how spot is spread",
		Long: `Offerings lists what each NodePool can launch and at what list price, what the controller has found unavailable, why and until
when, and how the NodePool's spot nodes are spread over shapes and zones. It exits with 1 if a NodePool can launch nothing.`,
	}
	connection, output := connectionFlags(cmd), outputFlag(cmd)
	cheapest := cmd.Flags().Uint("limit", 20, "how many rows of offerings the table shows, cheapest first; 0 shows all")
	cmd.ValidArgsFunction = func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		var pools []karpv1.NodePool
		if installation, err := connection.find(cmd.Context()); err == nil {
			pools, _ = nodePools(cmd.Context(), installation.Kube, nil) // A shell has no place for an error.
		}
		return lo.Map(pools, func(p karpv1.NodePool, _ int) string { return p.Name }), cobra.ShellCompDirectiveNoFileComp
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		reports, err := offeringReports(cmd, connection, names)
		if err != nil {
			return err
		}
		errs := []error{write(cmd, *output, "nodePools", reports, func(all []launchable.Report) string { return offeringsTables(all, int(*cheapest)) })}
		for _, r := range reports {
			if !slices.ContainsFunc(r.Offerings, func(o launchable.Offering) bool { return o.Blocked == nil }) {
				errs = append(errs, fmt.Errorf("NodePool %s can launch nothing at present: see `karpenter-oci doctor`", r.NodePool))
			}
		}
		return errors.Join(errs...)
	}
	return cmd
}

func offeringReports(cmd *cobra.Command, connection *connection, names []string) ([]launchable.Report, error) {
	ctx := cmd.Context()
	installation, err := connection.find(ctx)
	if err != nil {
		return nil, err
	}
	pools, err := nodePools(ctx, installation.Kube, names)
	if err != nil {
		return nil, err
	}
	var claims karpv1.NodeClaimList
	if err := installation.Kube.List(ctx, &claims); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	cloud, err := connectWithPrices(cmd, installation)
	if err != nil {
		return nil, err
	}
	return lo.Map(pools, func(pool karpv1.NodePool, _ int) launchable.Report {
		r := launchable.Report{
			NodePool: pool.Name, NodeClass: pool.Spec.Template.Spec.NodeClassRef.Name,
			Offerings: []launchable.Offering{}, SpotPools: launchable.Spread(pool.Name, claims.Items),
		}
		if offerings, err := offeringsOf(ctx, cloud, &pool); err != nil {
			r.Error = err.Error()
		} else {
			r.Offerings = offerings
		}
		return r
	}), nil
}

// connectWithPrices also fetches the price list, if the controller does.
func connectWithPrices(cmd *cobra.Command, installation *remote.Installation) (*remote.Lookups, error) {
	cloud, err := installation.Connect()
	if err != nil {
		return nil, errors.Join(err, installation.DeploymentErr)
	}
	if cloud.PriceListURL != "" {
		refresher := &prices.Controller{Clock: clock.RealClock{}, Timing: cloud.Timing, Offerings: cloud.Offerings, PriceListURL: cloud.PriceListURL}
		if err := refresher.Refresh(cmd.Context()); err != nil {
			cmd.PrintErrln("The prices are the built-in ones:", errors.Unwrap(err))
		}
	}
	return cloud, nil
}

func offeringsOf(ctx context.Context, cloud *remote.Lookups, pool *karpv1.NodePool) ([]launchable.Offering, error) {
	if err := bootstrap.CheckPool(pool); err != nil {
		return nil, err
	}
	nodeClass := &v1alpha1.OCINodeClass{}
	if err := cloud.Kube.Get(ctx, client.ObjectKey{Name: pool.Spec.Template.Spec.NodeClassRef.Name}, nodeClass); err != nil {
		return nil, fmt.Errorf("reading its OCINodeClass: %w", err)
	}
	if ready := nodeClass.StatusConditions().Root(); ready.IsFalse() {
		return nil, fmt.Errorf("its OCINodeClass is not ready: %s", ready.Message)
	}
	class, problems := cloud.Resolver.Resolve(ctx, nodeClass)
	if err := problems.Err(); err != nil {
		return nil, fmt.Errorf("looking up its OCINodeClass with your credentials: %w", err)
	}
	return launchable.Offerings(launchable.Snapshot(cloud.Offerings, class, pool), pool, nodeClass, time.Now()), nil
}

// nodePools returns the provider's NodePools with the names, or all of them.
func nodePools(ctx context.Context, kube client.Client, names []string) ([]karpv1.NodePool, error) {
	var list karpv1.NodePoolList
	if err := kube.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing NodePools, which needs the chart to be installed: %w", err)
	}
	ours := lo.Filter(list.Items, func(p karpv1.NodePool, _ int) bool { return p.Spec.Template.Spec.NodeClassRef.Group == v1alpha1.Group })
	known := lo.Map(ours, func(p karpv1.NodePool, _ int) string { return p.Name })
	switch unknown := lo.Without(names, known...); {
	case len(ours) == 0:
		return nil, errors.New("no NodePool refers to an OCINodeClass of this provider: apply one first")
	case len(unknown) > 0:
		return nil, fmt.Errorf("this provider has no NodePool %s: choose among %v", unknown[0], known)
	}
	return lo.Filter(ours, func(p karpv1.NodePool, _ int) bool { return len(names) == 0 || slices.Contains(names, p.Name) }), nil
}
