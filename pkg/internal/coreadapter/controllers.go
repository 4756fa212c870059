package coreadapter

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	nodepoolmetrics "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"
)

// Controllers is core's list of controllers. Core hands out its provisioner and its queue only as members of it.
type Controllers []controller.Controller

// Find returns the one controller of a type.
func Find[T controller.Controller](all Controllers) (T, error) {
	found := lo.FilterMap(all, func(c controller.Controller, _ int) (T, bool) {
		typed, ok := c.(T)
		return typed, ok
	})
	if len(found) != 1 {
		return *new(T), fmt.Errorf("%w: expected one %T among its controllers, found %d", ErrChanged, *new(T), len(found))
	}
	return found[0], nil
}

// Replace puts a controller in the place of the one of type T.
func Replace[T controller.Controller](all Controllers, replacement controller.Controller) error {
	if _, err := Find[T](all); err != nil {
		return err
	}
	for i, c := range all {
		if _, ok := c.(T); ok {
			all[i] = replacement
		}
	}
	return nil
}

// ReplaceDisruption puts the loop that build returns in the place of core's.
//
// The loop scores Balanced consolidation against a cost tracker that core does not hand out. So it gets a new one, and
// the controllers that feed and report that tracker are rebuilt around it.
func (all Controllers) ReplaceDisruption(ctx context.Context, kube client.Client, provider cloudprovider.CloudProvider, cluster *state.Cluster, build func(*cost.ClusterCost) *disruption.Controller) error {
	costs := cost.NewClusterCost(ctx, provider, kube)
	err := errors.Join(
		Replace[*disruption.Controller](all, build(costs)),
		Replace[*informer.NodePoolController](all, informer.NewNodePoolController(kube, provider, cluster, costs)),
		Replace[*informer.NodeClaimController](all, informer.NewNodeClaimController(kube, provider, cluster, costs)),
		Replace[*informer.PricingController](all, informer.NewPricingController(kube, provider, costs)),
	)
	if err != nil || options.FromContext(ctx).DisableClusterStateObservability {
		return err
	}
	return Replace[*nodepoolmetrics.Controller](all, nodepoolmetrics.NewController(kube, provider, costs))
}

// MethodKind tells core's disruption methods apart.
type MethodKind int

// The methods of core's disruption loop.
const (
	Repair MethodKind = iota
	Emptiness
	StaticDrift
	Drift
	Consolidation
)

// KindOf refuses a method that it does not know, since DrainGroups must hold back each in its own way.
func KindOf(method disruption.Method) (MethodKind, error) {
	switch method.(type) {
	case *disruption.Repair:
		return Repair, nil
	case *disruption.Emptiness:
		return Emptiness, nil
	case *disruption.StaticDrift:
		return StaticDrift, nil
	case *disruption.Drift:
		return Drift, nil
	case *disruption.MultiNodeConsolidation, *disruption.SingleNodeConsolidation:
		return Consolidation, nil
	default:
		return 0, fmt.Errorf("%w: DrainGroups cannot hold back its disruption method %T", ErrChanged, method)
	}
}

// KeepAllInstanceTypes stops core from cutting a NodeClaim's instance types down to the cheapest. It sets a global, so
// it must be called before core's controllers start, by whoever then makes that cut instead.
func KeepAllInstanceTypes() { scheduling.MaxInstanceTypes = math.MaxInt }
