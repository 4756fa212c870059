package consolidate

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// pinnedToExhaustedSpot reports whether the command's replacement must be spot and cannot be.
//
// Core pins a replacement to spot whenever spot and on-demand are both allowed, without asking whether there is any.
// Its scheduler keeps only types with an offering to launch, so a replacement that pods or the NodePool confine to spot
// never looks like this.
func pinnedToExhaustedSpot(command disruption.Command) bool {
	r := lo.FirstOrEmpty(command.Replacements)
	return len(command.Replacements) == 1 && pinnedToSpot(r) && !slices.ContainsFunc(r.InstanceTypeOptions, func(it *cloudprovider.InstanceType) bool {
		return it.Offerings.Launchable().HasCompatible(r.Requirements)
	})
}

func pinnedToSpot(r *disruption.Replacement) bool {
	capacityType := r.Requirements.Get(karpv1.CapacityTypeLabelKey)
	return capacityType.Len() == 1 && capacityType.Has(karpv1.CapacityTypeSpot)
}

// unpin moves the replacement to on-demand, keeping the types that cost less that way than the nodes that they
// replace. It reports whether enough of them are left.
func unpin(command disruption.Command) bool {
	replacement := command.Replacements[0]
	replacement.Requirements[karpv1.CapacityTypeLabelKey] = scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, karpv1.CapacityTypeOnDemand)
	_, err := replacement.RemoveInstanceTypeOptionsByPriceAndMinValues(replacement.Requirements, command.SourceCost())
	return err == nil && len(replacement.InstanceTypeOptions) > 0
}
