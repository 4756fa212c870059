package main

import (
	"context"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cloudprovider"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
)

var companyHooks = hooks.Hooks{
	// The contract takes 30% off E5, which makes it cheaper than E4.
	Price: func(o hooks.Offering) (float64, error) {
		if o.Shape == "VM.Standard.E5.Flex" {
			return o.Price * 0.7, nil
		}
		return o.Price, nil
	},
	// The first zone is kept for the databases, so nodes go there only when the others have nothing.
	Rank: func(_ context.Context, _ *karpv1.NodeClaim, o hooks.Offering) (int, error) {
		if strings.HasSuffix(o.Zone, "AD-1") {
			return 1, nil
		}
		return 0, nil
	},
	EditLaunch: func(_ context.Context, claim *karpv1.NodeClaim, _ hooks.Offering, launch *hooks.Launch) error {
		launch.FreeformTags["cost-center"] = "cc-" + claim.Labels[karpv1.NodePoolLabelKey]
		return nil
	},
}

// certifiedOnly decorates the provider. It hides a shape that the company's software is not certified for.
type certifiedOnly struct{ *cloudprovider.CloudProvider }

func (c certifiedOnly) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*core.InstanceType, error) {
	types, err := c.CloudProvider.GetInstanceTypes(ctx, pool)
	return slices.DeleteFunc(types, func(t *core.InstanceType) bool { return strings.HasPrefix(t.Name, "VM.Standard.E6.") }), err
}
