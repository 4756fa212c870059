package instancetype

import (
	"slices"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// Without returns the types with some offerings unavailable. They stay listed, since one that vanished would drift
// its nodes. The given types are shared, so one that changes is replaced by a copy.
func Without(types []*cloudprovider.InstanceType, ruledOut func(*cloudprovider.InstanceType, *cloudprovider.Offering) bool) []*cloudprovider.InstanceType {
	return lo.Map(types, func(t *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		offerings := lo.Map(t.Offerings, func(o *cloudprovider.Offering, _ int) *cloudprovider.Offering {
			if !o.Available || !ruledOut(t, o) {
				return o
			}
			refused := *o
			refused.Available = false
			return &refused
		})
		if slices.Equal(offerings, t.Offerings) {
			return t
		}
		return WithOfferings(t, offerings)
	})
}

// WithOfferings returns a copy of the type that has other offerings.
func WithOfferings(t *cloudprovider.InstanceType, offerings cloudprovider.Offerings) *cloudprovider.InstanceType {
	return &cloudprovider.InstanceType{
		Name: t.Name, Requirements: t.Requirements, Offerings: offerings, Capacity: t.Capacity, Overhead: t.Overhead,
		VolumeAttachmentLimits: t.VolumeAttachmentLimits, DynamicResources: t.DynamicResources,
	}
}
