package methods

import (
	"context"
	"errors"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
)

// WithUnreadyNodeClasses returns the provider as the disruption loop should see it.
//
// Core disrupts no node of a NodePool that has no instance types, and a NodeClass that has not been ready since the
// controller started has none. Removing an empty node needs neither a price nor a replacement, so such a NodePool gets one
// type that no node has and nothing can launch. Core then still passes over its nodes for consolidation.
func WithUnreadyNodeClasses(provider cloudprovider.CloudProvider) cloudprovider.CloudProvider {
	return unreadyNodeClasses{provider}
}

type unreadyNodeClasses struct{ cloudprovider.CloudProvider }

// GetInstanceTypes makes no exception for a static NodePool, which would have to replace any node that it lost.
func (p unreadyNodeClasses) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	types, err := p.CloudProvider.GetInstanceTypes(ctx, pool)
	if cloudprovider.IsNodeClassNotReadyError(err) && pool.Spec.Replicas == nil {
		return []*cloudprovider.InstanceType{{Name: "unknown", Overhead: &cloudprovider.InstanceTypeOverhead{}}}, nil
	}
	return types, err
}

// NoNodePoolReady reports whether a method failed because core simulates nothing while no NodePool is ready. Such an
// error must not reach the loop, which would stop short of the method that removes empty nodes.
func NoNodePoolReady(err error) bool { return errors.Is(err, provisioning.ErrNodePoolsNotFound) }

// removeEmpty is what drift can do without a simulation.
func removeEmpty(budgets map[string]int, candidates []*disruption.Candidate) []disruption.Command {
	empty, found := lo.Find(candidates, func(c *disruption.Candidate) bool { return c.IsEmpty() && budgets[c.NodePool.Name] > 0 })
	if !found {
		return nil
	}
	return []disruption.Command{{Candidates: []*disruption.Candidate{empty}}}
}
