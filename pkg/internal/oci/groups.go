package oci

import (
	"context"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/clusterplacementgroups"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// Group is a cluster placement group or a compute cluster: hosts in one availability domain that are close together.
type Group struct {
	Resource
	CompartmentID, Domain string
	Usable                bool
	// Shapes are those for which a placement group was made, if it names any. Only reading one group gives them.
	Shapes []string
}

// PlacementGroups lists a compartment's cluster placement groups.
func (c *Client) PlacementGroups(ctx context.Context, compartmentID string) ([]Group, error) {
	return list(func(page *string) ([]Group, *string, error) {
		resp, err := call(ctx, c, c.placement.ListClusterPlacementGroups,
			clusterplacementgroups.ListClusterPlacementGroupsRequest{CompartmentId: &compartmentID, Page: page})
		return convert(resp.Items, func(in clusterplacementgroups.ClusterPlacementGroupSummary) Group {
			return Group{
				Resource: resourceFrom(in.Id, in.Name, in.FreeformTags, in.DefinedTags), CompartmentID: compartmentID,
				Domain: lo.FromPtr(in.AvailabilityDomain), Usable: placementGroupUsable(in.LifecycleState),
			}
		}), resp.OpcNextPage, err
	})
}

// PlacementGroup reads one cluster placement group.
func (c *Client) PlacementGroup(ctx context.Context, id string) (Group, error) {
	in, err := call(ctx, c, c.placement.GetClusterPlacementGroup, clusterplacementgroups.GetClusterPlacementGroupRequest{ClusterPlacementGroupId: &id})
	return Group{
		Resource: resourceFrom(in.Id, in.Name, in.FreeformTags, in.DefinedTags), CompartmentID: lo.FromPtr(in.CompartmentId),
		Domain: lo.FromPtr(in.AvailabilityDomain), Usable: placementGroupUsable(in.LifecycleState),
		Shapes: lo.FilterMap(lo.FromPtr(in.Capabilities).Items, func(c clusterplacementgroups.CapabilityDetails, _ int) (string, bool) {
			name := lo.FromPtr(c.Name)
			return name, strings.HasPrefix(name, "VM.") || strings.HasPrefix(name, "BM.")
		}),
	}, err
}

func placementGroupUsable(state clusterplacementgroups.ClusterPlacementGroupLifecycleStateEnum) bool {
	return state == clusterplacementgroups.ClusterPlacementGroupLifecycleStateActive || state == clusterplacementgroups.ClusterPlacementGroupLifecycleStateUpdating
}

// ComputeClusters lists a compartment's compute clusters.
func (c *Client) ComputeClusters(ctx context.Context, compartmentID string) ([]Group, error) {
	return list(func(page *string) ([]Group, *string, error) {
		resp, err := call(ctx, c, c.compute.ListComputeClusters, core.ListComputeClustersRequest{CompartmentId: &compartmentID, Page: page})
		return convert(resp.Items, func(in core.ComputeClusterSummary) Group {
			return Group{
				Resource: resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags), CompartmentID: compartmentID,
				Domain: lo.FromPtr(in.AvailabilityDomain), Usable: in.LifecycleState == core.ComputeClusterLifecycleStateActive,
			}
		}), resp.OpcNextPage, err
	})
}

// ComputeCluster reads one compute cluster.
func (c *Client) ComputeCluster(ctx context.Context, id string) (Group, error) {
	in, err := call(ctx, c, c.compute.GetComputeCluster, core.GetComputeClusterRequest{ComputeClusterId: &id})
	return Group{
		Resource: resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags), CompartmentID: lo.FromPtr(in.CompartmentId),
		Domain: lo.FromPtr(in.AvailabilityDomain), Usable: in.LifecycleState == core.ComputeClusterLifecycleStateActive,
	}, err
}
