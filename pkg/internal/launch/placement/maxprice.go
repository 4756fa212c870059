package placement

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	pscheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// Prospect is what one NodePool could launch for a pod by itself.
type Prospect struct {
	// Available says that an offering which holds the pod can be launched.
	Available bool
	// TooDear is the cheapest offering that holds the pod and that only maxHourlyPrice rules out, or nil.
	TooDear *PricedOffering
}

// PricedOffering is an instance type as one capacity type, and what it is billed.
type PricedOffering struct {
	InstanceType, CapacityType string
	Price                      float64
	// Priced is false if the price is only a stand-in for one that is not known.
	Priced bool
}

// ProspectOf tells what the NodePool could launch for the pod. It disregards the pod's volumes and other pods.
func (c *Chooser) ProspectOf(ctx context.Context, pod *corev1.Pod, pool *karpv1.NodePool, class *resolve.Class) (Prospect, error) {
	var prospect Prospect
	template, constraints := pscheduling.NewNodeClaimTemplate(pool), instancetype.ConstraintsOf(pool)
	if !podrules.Tolerates(pod, template.Spec.Taints) {
		return prospect, nil
	}
	all, err := c.sizer.DaemonsOf(ctx, template.Requirements, template.Spec.Taints)
	if err != nil {
		return prospect, err
	}
	grid, requests := c.builder.Snapshot(class, constraints), resources.RequestsForPods(pod)
	for _, choice := range podrules.Alternatives(pod.Spec.NodeSelector, podrules.RequiredTerms(pod.Spec.Affinity)) {
		if !template.Requirements.IsCompatible(choice, scheduling.AllowUndefinedWellKnownLabels) {
			continue
		}
		choice.Add(template.Requirements.Values()...)
		snapshot := grid.With(exactfit.Named(grid.Catalog, choice)...)
		for i, e := range snapshot.Entries {
			t := snapshot.Types[i]
			if constraints.Admits(e) && t.Requirements.Intersects(choice) == nil &&
				resources.Fits(resources.Merge(requests, all.OverheadOn(t.Requirements)), c.overlay(pool.Name, t).Allocatable()) {
				prospect.add(snapshot, e, choice)
			}
		}
	}
	return prospect, nil
}

func (p *Prospect) add(snapshot *instancetype.Snapshot, e *instancetype.Entry, requirements scheduling.Requirements) {
	for _, location := range e.Locations {
		if location.Requirements.Intersects(requirements) != nil || location.Reservation != nil && snapshot.Free(location.Reservation) == 0 {
			continue
		}
		obstacle, blocked := snapshot.Obstacle(e, location)
		p.Available = p.Available || !blocked
		if _, blockedAnyway := snapshot.ObstacleAtAnyPrice(e, location); obstacle.Cause != instancetype.OverMaxPrice || blockedAnyway {
			continue
		}
		if price := snapshot.Prices.Billed(e.Machine, location.CapacityType); p.TooDear == nil || price < p.TooDear.Price {
			p.TooDear = &PricedOffering{InstanceType: e.Name, CapacityType: location.CapacityType, Price: price, Priced: e.Machine.Shape.Priced()}
		}
	}
}
