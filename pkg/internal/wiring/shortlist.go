package wiring

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// shortlistingClient is the client of core's controllers. It shortens the list of instance types of each NodeClaim that
// they create.
type shortlistingClient struct {
	client.Client
	provider cloudprovider.CloudProvider
}

// Core would keep only the cheapest types, which can drop every size of an expensive shape that the NodeClass prefers.
func newShortlistingClient(kube client.Client, provider cloudprovider.CloudProvider) shortlistingClient {
	coreadapter.KeepAllInstanceTypes()
	return shortlistingClient{kube, provider}
}

func (c shortlistingClient) Create(ctx context.Context, object client.Object, opts ...client.CreateOption) error {
	if claim, ok := object.(*karpv1.NodeClaim); ok {
		if err := c.shorten(ctx, claim); err != nil {
			return fmt.Errorf("choosing the NodeClaim's instance types: %w", err)
		}
	}
	return c.Client.Create(ctx, object, opts...)
}

func (c shortlistingClient) shorten(ctx context.Context, claim *karpv1.NodeClaim) error {
	for i, r := range claim.Spec.Requirements {
		if r.Key != corev1.LabelInstanceTypeStable || r.Operator != corev1.NodeSelectorOpIn || len(r.Values) <= placement.ShortlistLength {
			continue
		}
		pool, class := &karpv1.NodePool{}, &v1alpha1.OCINodeClass{}
		if err := c.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, pool); err != nil {
			return fmt.Errorf("reading its NodePool: %w", err)
		}
		if err := c.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, class); err != nil {
			return fmt.Errorf("reading its OCINodeClass: %w", err)
		}
		types, err := c.provider.GetInstanceTypes(ctx, pool)
		if err != nil {
			return err
		}
		requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
		names := placement.Shortlist(types, requirements, class.Spec.ShapePreference.Order)
		if len(names) == 0 {
			return fmt.Errorf("OCINodeClass %s no longer offers any of those that were planned for it", class.Name)
		}
		claim.Spec.Requirements[i].Values = names
	}
	return nil
}
