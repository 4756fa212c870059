package consolidate

import (
	"context"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// shapeOrders holds the order of shapes of each NodeClass, by its name.
type shapeOrders map[string]catalog.ShapeOrder

func classNameOf(nodePool *karpv1.NodePool) string {
	return nodePool.Spec.Template.Spec.NodeClassRef.Name
}

func (o shapeOrders) shapeRank(c *disruption.Candidate) placement.ShapeRank {
	return placement.ShapeRankOf(c.Labels(), c.NodePool, o[classNameOf(c.NodePool)])
}

// shapeRanks leaves out the candidates whose NodeClass has no order.
func (o shapeOrders) shapeRanks(candidates []*disruption.Candidate) placement.ShapeRanks {
	return lo.FilterMap(candidates, func(c *disruption.Candidate, _ int) (placement.ShapeRank, bool) {
		return o.shapeRank(c), len(o[classNameOf(c.NodePool)]) > 0
	})
}

// forReplacing marks the context of a simulation that replaces exactly these candidates, so that it plans no step down.
func (o shapeOrders) forReplacing(ctx context.Context, candidates ...*disruption.Candidate) context.Context {
	ctx, shapeRanks := placement.ForVoluntaryMove(ctx), o.shapeRanks(candidates)
	if len(shapeRanks) == 0 {
		return ctx
	}
	return placement.WithoutStepsDown(ctx, func(*karpv1.NodePool) placement.ShapeRanks { return shapeRanks })
}

// forCore marks the context of one of core's methods. Core runs all of its simulations with that one context, so a
// NodeClass's NodePools hide whatever would be a step down for any of its candidates. A node of a later shape is thus
// shown less than it could use, and the splitter and the merger take it up.
func (o shapeOrders) forCore(ctx context.Context, candidates []*disruption.Candidate) context.Context {
	byClass := map[string]placement.ShapeRanks{}
	for _, c := range candidates {
		class := classNameOf(c.NodePool)
		if shapeRank := o.shapeRank(c); len(o[class]) > 0 && !slices.ContainsFunc(byClass[class], shapeRank.Alike) {
			byClass[class] = append(byClass[class], shapeRank)
		}
	}
	if len(byClass) == 0 {
		return ctx
	}
	return placement.WithoutStepsDown(ctx, func(nodePool *karpv1.NodePool) placement.ShapeRanks { return byClass[classNameOf(nodePool)] })
}

// removeStepsDown takes the types that would be a step down from a command's replacements, and reports whether enough are
// left. Core can plan such a type in a NodePool of another NodeClass, from which forCore hides nothing.
func (o shapeOrders) removeStepsDown(command disruption.Command) bool {
	shapeRanks := o.shapeRanks(command.Candidates)
	if len(shapeRanks) == 0 {
		return true
	}
	for _, r := range command.Replacements {
		r.InstanceTypeOptions = lo.Reject(r.InstanceTypeOptions, func(t *cloudprovider.InstanceType, _ int) bool {
			return slices.ContainsFunc(t.Offerings.Launchable().Compatible(r.Requirements), func(offered *cloudprovider.Offering) bool {
				return shapeRanks.StepDownTo(t, offered.CapacityType())
			})
		})
		if _, _, err := r.InstanceTypeOptions.SatisfiesMinValues(r.Requirements); err != nil || len(r.InstanceTypeOptions) == 0 {
			return false
		}
	}
	return true
}
