package limits

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/servicelimits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// cheapestShapes bounds the calls for a NodePool that allows everything: each shape takes about six.
const cheapestShapes = 8

// watched returns the limits that are worth reading, each with the availability domain to ask for, if any.
func (c *Controller) watched(ctx context.Context) (map[servicelimits.Limit]string, error) {
	var pools karpv1.NodePoolList
	if err := c.Kube.List(ctx, &pools); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	claims, err := instance.Claims(ctx, c.Kube)
	if err != nil {
		return nil, err
	}
	running := sets.New(lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) string { return claim.Labels[v1alpha1.LabelInstanceShape] })...)
	watched := map[servicelimits.Limit]string{}
	for i := range pools.Items {
		ref := lo.FromPtr(pools.Items[i].Spec.Template.Spec.NodeClassRef)
		if class := c.Classes.Get(ref.Name); class != nil && ref.Group == v1alpha1.Group {
			c.addLimits(watched, class, instancetype.ConstraintsOf(&pools.Items[i]), running)
		}
	}
	return watched, nil
}

// addLimits adds those of the shapes that a NodePool is likely to launch: its cheapest, those that its NodeClass prefers,
// and those that have nodes.
func (c *Controller) addLimits(watched map[servicelimits.Limit]string, class *resolve.Class, pool instancetype.Constraints, running sets.Set[string]) {
	requirements := pool.All()
	allowed := lo.Uniq(lo.FilterMap(c.Offerings.Snapshot(class, pool).For(pool), func(t *cloudprovider.InstanceType, _ int) (string, bool) {
		return t.Requirements.Get(v1alpha1.LabelInstanceShape).Any(), t.Requirements.Intersects(requirements) == nil
	}))
	zones := requirements.Get(corev1.LabelTopologyZone)
	for _, shape := range class.Shapes {
		place := lo.IndexOf(allowed, shape.Name)
		if place < 0 || place >= cheapestShapes && !running.Has(shape.Name) && !class.ShapeOrder().Lists(shape.Name) {
			continue
		}
		for _, name := range shape.LaunchLimits() {
			for _, zone := range shape.Zones {
				if c.isRegional(name) {
					watched[servicelimits.Limit{CompartmentID: class.CompartmentID, Name: name}] = ""
				} else if zones.Has(zone.Name) {
					watched[servicelimits.Limit{CompartmentID: class.CompartmentID, Name: name, Zone: zone.Name}] = zone.Domain
				}
			}
		}
	}
}
