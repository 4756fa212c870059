package oci

import (
	"context"
	"errors"
	"math"
	"net/netip"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// Subnet is a subnet of a VCN.
type Subnet struct {
	Resource
	VCNID string
	// Domain is empty for a regional subnet.
	Domain string
	// Blocks are its IPv4 CIDR blocks. An IPv6-only subnet has none.
	Blocks  []netip.Prefix
	Private bool
	IPv6    bool
	Usable  bool
}

func subnetFrom(in core.Subnet) Subnet {
	return Subnet{
		Resource: resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags),
		VCNID:    lo.FromPtr(in.VcnId),
		Domain:   lo.FromPtr(in.AvailabilityDomain),
		Blocks:   lo.Uniq(lo.FilterMap(append([]string{lo.FromPtr(in.CidrBlock)}, in.Ipv4CidrBlocks...), func(cidr string, _ int) (netip.Prefix, bool) { return ipv4Block(cidr) })),
		Private:  lo.FromPtr(in.ProhibitPublicIpOnVnic),
		IPv6:     lo.FromPtr(in.Ipv6CidrBlock) != "" || len(in.Ipv6CidrBlocks) > 0,
		Usable:   !State(in.LifecycleState).Ended(),
	}
}

// ipv4Block reports false for an IPv6 prefix, and for the placeholder, such as "<null>", that OCI may give an IPv6-only subnet.
func ipv4Block(cidr string) (netip.Prefix, bool) {
	block, err := netip.ParsePrefix(cidr)
	return block, err == nil && block.Addr().Is4()
}

// Subnets lists a compartment's subnets.
func (c *Client) Subnets(ctx context.Context, compartmentID string) ([]Subnet, error) {
	return list(func(page *string) ([]Subnet, *string, error) {
		resp, err := call(ctx, c, c.network.ListSubnets, core.ListSubnetsRequest{CompartmentId: &compartmentID, Page: page})
		return convert(resp.Items, subnetFrom), resp.OpcNextPage, err
	})
}

// Subnet reads one subnet.
func (c *Client) Subnet(ctx context.Context, id string) (Subnet, error) {
	resp, err := call(ctx, c, c.network.GetSubnet, core.GetSubnetRequest{SubnetId: &id})
	return subnetFrom(resp.Subnet), err
}

// Addresses counts the IPv4 addresses of all of a subnet's blocks, without the three that OCI keeps in each.
type Addresses struct{ Total, Free int }

// SubnetAddresses is an estimate, since OCI gives only the percentage of each block that is in use.
func (c *Client) SubnetAddresses(ctx context.Context, id string) (Addresses, error) {
	resp, err := call(ctx, c, c.network.GetSubnetCidrUtilization, core.GetSubnetCidrUtilizationRequest{SubnetId: &id})
	var a Addresses
	for _, use := range resp.IpInventoryCidrUtilizationSummary {
		if block, ok := ipv4Block(lo.FromPtr(use.Cidr)); ok {
			size := 1<<(32-block.Bits()) - 3
			a.Total += size
			a.Free += int(math.Round(float64(size) * (1 - float64(lo.FromPtr(use.Utilization))/100)))
		}
	}
	if err == nil && a.Total == 0 {
		err = errors.New("OCI's IP inventory lists no IPv4 block of the subnet")
	}
	return a, err
}

// SecurityGroup is a network security group.
type SecurityGroup struct {
	Resource
	VCNID  string
	Usable bool
}

func securityGroupFrom(in core.NetworkSecurityGroup) SecurityGroup {
	return SecurityGroup{
		Resource: resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags),
		VCNID:    lo.FromPtr(in.VcnId),
		Usable:   !State(in.LifecycleState).Ended(),
	}
}

// SecurityGroups lists a compartment's network security groups.
func (c *Client) SecurityGroups(ctx context.Context, compartmentID string) ([]SecurityGroup, error) {
	return list(func(page *string) ([]SecurityGroup, *string, error) {
		resp, err := call(ctx, c, c.network.ListNetworkSecurityGroups, core.ListNetworkSecurityGroupsRequest{
			CompartmentId: &compartmentID, Page: page,
		})
		return convert(resp.Items, securityGroupFrom), resp.OpcNextPage, err
	})
}

// SecurityGroup reads one network security group.
func (c *Client) SecurityGroup(ctx context.Context, id string) (SecurityGroup, error) {
	resp, err := call(ctx, c, c.network.GetNetworkSecurityGroup, core.GetNetworkSecurityGroupRequest{NetworkSecurityGroupId: &id})
	return securityGroupFrom(resp.NetworkSecurityGroup), err
}
