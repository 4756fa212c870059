package static

import (
	"context"
	"fmt"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
)

// HoldReplacements returns the disruption methods with a static NodePool's nodes left alone while their replacements
// cannot be launched. Core would otherwise taint a node, fail to replace it and start again without pause.
func (c *Controller) HoldReplacements(methods []disruption.Method) ([]disruption.Method, error) {
	failedJustNow := func(_ context.Context, pool *karpv1.NodePool) bool { return c.pause(pool.Name) > 0 }
	cannotLaunch := func(ctx context.Context, pool *karpv1.NodePool) bool {
		// A reservation that is full counts as available: core can end one of its nodes first, to make room.
		return failedJustNow(ctx, pool) || !c.offers(ctx, pool, func(o *cloudprovider.Offering) bool { return o.Available })
	}
	methods = slices.Clone(methods)
	for i, method := range methods {
		// Consolidation leaves static NodePools alone.
		if method.ConsolidationType() != "" {
			continue
		}
		switch method.Class() {
		case disruption.EventualDisruptionClass:
			methods[i] = held{method, cannotLaunch}
		case disruption.RepairDisruptionClass:
			// A repair may be a reboot, which needs no capacity. So it is only slowed.
			methods[i] = held{method, failedJustNow}
		case disruption.GracefulDisruptionClass:
			// These methods launch nothing in a static NodePool.
		default:
			return nil, fmt.Errorf("%w: its disruption method %T has the unknown class %q", coreadapter.ErrChanged, method, method.Class())
		}
	}
	return methods, nil
}

// held is a method that passes over the nodes of a static NodePool while it has to wait.
type held struct {
	disruption.Method
	waits func(context.Context, *karpv1.NodePool) bool
}

func (h held) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	waiting := map[string]bool{}
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(candidate *disruption.Candidate) bool {
		pool := candidate.NodePool
		if _, known := waiting[pool.Name]; !known {
			waiting[pool.Name] = pool.Spec.Replicas != nil && h.waits(ctx, pool)
		}
		return waiting[pool.Name]
	})
	if len(candidates) == 0 {
		return nil, nil
	}
	return h.Method.ComputeCommands(ctx, budgets, candidates...)
}
