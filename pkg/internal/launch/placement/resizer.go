package placement

import (
	"context"
	"maps"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	pscheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// Resizer tells consolidation what Create would launch for a claim that core's scheduler has planned on the grid.
// The zero value knows of no NodeClass with exact fit.
type Resizer struct {
	Chooser *Chooser
	Classes *resolve.Store
}

// FitsExactly reports whether the NodeClass has exact fit.
func (r Resizer) FitsExactly(className string) bool {
	return r.exactClass(className) != nil
}

func (r Resizer) exactClass(name string) *resolve.Class {
	if r.Classes == nil {
		return nil
	}
	class := r.Classes.Get(name)
	return lo.Ternary(class != nil && class.FitsExactly(), class, nil)
}

// ExactTypes returns the instance types that Create would launch in place of the planned ones, if there are any.
func (r Resizer) ExactTypes(ctx context.Context, planned *pscheduling.NodeClaim) ([]*cloudprovider.InstanceType, error) {
	class := r.exactClass(planned.Spec.NodeClassRef.Name)
	if class == nil {
		return nil, nil
	}
	options := lo.KeyBy(planned.InstanceTypeOptions, func(t *cloudprovider.InstanceType) string { return t.Name })
	requirements := maps.Clone(planned.Requirements)
	requirements[corev1.LabelInstanceTypeStable] = scheduling.NewRequirement(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, lo.Keys(options)...)
	claim := planned.DeepCopy()
	claim.Spec.Requirements = requirements.NodeSelectorRequirements()

	p, err := r.Chooser.newPlan(ctx, claim, class)
	if err != nil {
		return nil, err
	}
	if err := p.fitExactly(ctx, claim, planned.Pods...); err != nil {
		return nil, err
	}
	snapshot := p.findListed(r.Chooser.builder.Snapshot(class, p.pool))
	return lo.FlatMap(p.exactSizes(snapshot), func(size exactfit.Size, _ int) []*cloudprovider.InstanceType {
		exact := r.Chooser.overlayEntry(p.nodePool, snapshot, size.Entry, snapshot.Served(size.Entry))
		// Whatever was hidden from the simulation, such as a later shape in the NodeClass's order, must stay hidden.
		shown := options[size.Replaces.Name].Offerings.Available()
		return instancetype.Without([]*cloudprovider.InstanceType{exact}, func(_ *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
			return !shown.HasCompatible(o.Requirements)
		})
	}), nil
}
