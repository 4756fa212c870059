package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
)

// LookUp fills in what OCI knows: the cluster's compartment and network, and the compartments of the stream and of
// what the NodeClasses name by OCID. What is in Located already stays. After an error, the rest is still filled in.
func (in *Installation) LookUp(ctx context.Context, cloud *remote.Lookups) error {
	info, err := cloud.Source.Get(ctx)
	if err != nil {
		return err
	}
	in.Cluster, in.VCNNative, in.DualStack = cloud.Cluster, info.VCNNative, info.DualStack
	in.Cluster.CompartmentID, in.Located = info.CompartmentID, lo.Assign(in.Located)
	ids := []string{lo.Ternary(info.OKE, info.ID, ""), cloud.StreamID}
	for _, class := range in.Classes {
		terms := slices.Concat(NetworkTerms(class.Spec), class.Spec.Image.SelectorTerms, class.Spec.CapacityReservationSelectorTerms,
			class.Spec.PlacementGroupSelectorTerms, class.Spec.ComputeClusterSelectorTerms)
		ids = append(ids, lo.Map(terms, func(term v1alpha1.SelectorTerm, _ int) string { return term.ID })...)
	}
	var errs []error
	for _, id := range lo.Without(lo.Uniq(lo.Compact(ids)), lo.Keys(in.Located)...) {
		if compartment, err := cloud.Cloud.CompartmentOf(ctx, id); err != nil {
			errs = append(errs, fmt.Errorf("looking up the compartment of %s: %w", id, err))
		} else {
			in.Located[id] = compartment
		}
	}
	if cloud.StreamID != "" {
		in.StreamCompartmentID = cmp.Or(in.StreamCompartmentID, in.Located[cloud.StreamID], info.CompartmentID)
	}
	return errors.Join(errs...)
}

// IdentityOf returns how the installed controller signs in, or how it would with the chart's defaults in the namespace.
func IdentityOf(in *remote.Installation, namespace string) Identity {
	identity := Identity{Auth: in.Settings.OCI.Auth, Namespace: cmp.Or(namespace, "kube-system"), ServiceAccount: "karpenter"}
	if in.Deployment != nil {
		identity.Namespace, identity.ServiceAccount = in.Deployment.Namespace, in.Deployment.Spec.Template.Spec.ServiceAccountName
	}
	return identity
}
