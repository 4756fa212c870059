package oci

import (
	"context"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/containerengine"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/oracle/oci-go-sdk/v65/streaming"
	"github.com/samber/lo"
)

// CompartmentOf reads the compartment of a cluster, stream, subnet, security group, reservation, placement group, compute
// cluster or image. It returns "" for other kinds, and for Oracle's own images, which are in no compartment of the tenancy.
func (c *Client) CompartmentOf(ctx context.Context, id string) (string, error) {
	switch kind, _, _ := strings.Cut(strings.TrimPrefix(id, "ocid1."), "."); kind {
	case "cluster":
		resp, err := call(ctx, c, c.oke.GetCluster, containerengine.GetClusterRequest{ClusterId: &id})
		return lo.FromPtr(resp.CompartmentId), err
	case "stream":
		resp, err := call(ctx, c, c.streamAdmin.GetStream, streaming.GetStreamRequest{StreamId: &id})
		return lo.FromPtr(resp.CompartmentId), err
	case "subnet":
		resp, err := call(ctx, c, c.network.GetSubnet, core.GetSubnetRequest{SubnetId: &id})
		return lo.FromPtr(resp.CompartmentId), err
	case "networksecuritygroup":
		resp, err := call(ctx, c, c.network.GetNetworkSecurityGroup, core.GetNetworkSecurityGroupRequest{NetworkSecurityGroupId: &id})
		return lo.FromPtr(resp.CompartmentId), err
	case "capacityreservation":
		resp, err := call(ctx, c, c.compute.GetComputeCapacityReservation, core.GetComputeCapacityReservationRequest{CapacityReservationId: &id})
		return lo.FromPtr(resp.CompartmentId), err
	case "clusterplacementgroup":
		group, err := c.PlacementGroup(ctx, id)
		return group.CompartmentID, err
	case "computecluster":
		group, err := c.ComputeCluster(ctx, id)
		return group.CompartmentID, err
	case "image":
		resp, err := call(ctx, c, c.compute.GetImage, core.GetImageRequest{ImageId: &id})
		fromOKE := strings.Contains(lo.FromPtr(resp.DisplayName), "-OKE-") && resp.BaseImageId == nil
		return lo.Ternary(fromOKE, "", lo.FromPtr(resp.CompartmentId)), err
	default:
		return "", nil
	}
}
