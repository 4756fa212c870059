package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/oracle/oci-go-sdk/v65/containerengine"
	"github.com/samber/lo"
)

// Cluster is an OKE cluster.
type Cluster struct {
	CompartmentID string
	VCNID         string
	Version       string
	// Endpoint is the API server's address inside the VCN, as host:port.
	Endpoint  string
	Enhanced  bool
	VCNNative bool
	DualStack bool
	IPv6Only  bool
}

// Cluster reads an OKE cluster.
func (c *Client) Cluster(ctx context.Context, id string) (Cluster, error) {
	resp, err := call(ctx, c, c.oke.GetCluster, containerengine.GetClusterRequest{ClusterId: &id})
	endpoints := lo.FromPtr(resp.Endpoints)
	families := lo.FromPtr(resp.Options).IpFamilies
	ipv4, ipv6 := slices.Contains(families, containerengine.ClusterCreateOptionsIpFamiliesIpv4), slices.Contains(families, containerengine.ClusterCreateOptionsIpFamiliesIpv6)
	return Cluster{
		CompartmentID: lo.FromPtr(resp.CompartmentId),
		VCNID:         lo.FromPtr(resp.VcnId),
		Version:       lo.FromPtr(resp.KubernetesVersion),
		Endpoint:      cmp.Or(lo.FromPtr(endpoints.PrivateEndpoint), lo.FromPtr(endpoints.Kubernetes)),
		Enhanced:      resp.Type == containerengine.ClusterTypeEnhancedCluster,
		VCNNative: slices.ContainsFunc(resp.ClusterPodNetworkOptions, func(o containerengine.ClusterPodNetworkOptionDetails) bool {
			_, ok := o.(containerengine.OciVcnIpNativeClusterPodNetworkOptionDetails)
			return ok
		}),
		DualStack: ipv6 && ipv4,
		IPv6Only:  ipv6 && !ipv4,
	}, err
}

// NodeImages lists the IDs and names of the images that OKE offers for nodes. An empty clusterID asks for all.
func (c *Client) NodeImages(ctx context.Context, clusterID, compartmentID string) ([]Resource, error) {
	resp, err := call(ctx, c, c.oke.GetNodePoolOptions, containerengine.GetNodePoolOptionsRequest{
		NodePoolOptionId: new(cmp.Or(clusterID, "all")), CompartmentId: &compartmentID, ShouldListAllPatchVersions: new(true),
	})
	return lo.FilterMap(resp.Sources, func(source containerengine.NodeSourceOption, _ int) (Resource, bool) {
		image, ok := source.(containerengine.NodeSourceViaImageOption)
		return Resource{ID: lo.FromPtr(image.ImageId), Name: lo.FromPtr(image.SourceName)}, ok
	}), err
}

// ManagedPools lists the IDs and names of a cluster's managed node pools in one compartment, apart from deleted ones.
func (c *Client) ManagedPools(ctx context.Context, clusterID, compartmentID string) ([]Resource, error) {
	return list(func(page *string) ([]Resource, *string, error) {
		resp, err := call(ctx, c, c.oke.ListNodePools, containerengine.ListNodePoolsRequest{ClusterId: &clusterID, CompartmentId: &compartmentID, Page: page})
		return lo.FilterMap(resp.Items, func(pool containerengine.NodePoolSummary, _ int) (Resource, bool) {
			return Resource{ID: lo.FromPtr(pool.Id), Name: lo.FromPtr(pool.Name)}, pool.LifecycleState != containerengine.NodePoolLifecycleStateDeleted
		}), resp.OpcNextPage, err
	})
}

// ManagedPool reads a managed node pool, as the JSON of OCI's API. It is read like a file from then on, so that a field
// which a newer SDK brings is reported rather than lost.
func (c *Client) ManagedPool(ctx context.Context, id string) (json.RawMessage, error) {
	resp, err := call(ctx, c, c.oke.GetNodePool, containerengine.GetNodePoolRequest{NodePoolId: &id})
	if err != nil {
		return nil, err
	}
	return json.Marshal(resp.NodePool)
}
