package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/iam"
)

// managedPoolAnnotation holds the OCID of a managed node's pool.
const managedPoolAnnotation = "oci.oraclecloud.com/node-pool-id"

// ManagedPools reads the cluster's managed node pools from OCI. If the wanted ones are all given by OCID, it reads only those.
func (in *Installation) ManagedPools(ctx context.Context, wanted []string, warnings io.Writer) ([]json.RawMessage, error) {
	cloud, err := in.Connect()
	if err != nil {
		return nil, errors.Join(err, in.DeploymentErr)
	}
	ids := lo.Filter(wanted, func(name string, _ int) bool { return strings.HasPrefix(name, "ocid1.nodepool.") })
	if len(ids) == 0 || len(ids) < len(wanted) {
		found, err := in.findManagedPools(ctx, cloud, warnings)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	if len(ids) == 0 {
		return nil, errors.New("the cluster has no managed node pool in its compartment, and no node of one: name another compartment with --compartment-id")
	}
	return lo.MapErr(lo.Uniq(ids), func(id string, _ int) (json.RawMessage, error) {
		pool, err := cloud.Cloud.ManagedPool(ctx, id)
		return pool, explain("reading the node pool "+id, err, "")
	})
}

// findManagedPools lists the default compartment and the cluster's. OCI lists no more than one at a time, so pools
// elsewhere are found by their nodes.
func (in *Installation) findManagedPools(ctx context.Context, cloud *Lookups, warnings io.Writer) (ids []string, _ error) {
	cluster, err := cloud.Cloud.Cluster(ctx, cloud.Cluster.ID)
	if err != nil {
		return nil, explain("reading the cluster "+cloud.Cluster.ID, err, "")
	}
	for _, compartment := range lo.Uniq([]string{cluster.CompartmentID, cmp.Or(cloud.Cluster.CompartmentID, cluster.CompartmentID)}) {
		pools, err := cloud.Cloud.ManagedPools(ctx, cloud.Cluster.ID, compartment)
		if err != nil {
			return nil, explain("listing the node pools", err, compartment)
		}
		ids = append(ids, lo.Map(pools, func(pool oci.Resource, _ int) string { return pool.ID })...)
	}
	nodes := metav1.PartialObjectMetadataList{}
	nodes.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NodeList"))
	if err := in.Kube.List(ctx, &nodes); err != nil {
		_, _ = fmt.Fprintf(warnings, "Node pools in other compartments are left out, because the nodes cannot be listed: %v\n", err) // Nothing can be done if this fails.
	}
	others := lo.Map(nodes.Items, func(node metav1.PartialObjectMetadata, _ int) string { return node.Annotations[managedPoolAnnotation] })
	return append(ids, lo.Compact(slices.Sorted(slices.Values(others)))...), nil
}

// explain adds to a refusal the statement that would allow the caller to make the call.
func explain(doing string, err error, compartment string) error {
	if err == nil {
		return nil
	}
	if !oci.Is(err, oci.NotFound) {
		return fmt.Errorf("%s: %w", doing, err)
	}
	grants, _ := iam.For(oci.AsError(err).Op)
	statement := iam.UnknownGroup(iam.UserGroup, "your group").Allow(grants[0], iam.Target{Compartment: compartment})
	return fmt.Errorf("%s: %w. Check the OCID and the region, and that you have this permission: %s", doing, err, statement)
}
