package oci

import (
	"context"
	"math"
	"net/netip"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// Subnet is a subnet of a VCN.
type Subnet struct {
	Resource
	VCNID string
	// Domain is empty for a regional subnet.
	Domain string
	// CIDR is the IPv4 block. It is empty for an IPv6-only subnet.
	CIDR string
	// SeveralBlocks is set if the subnet has further IPv4 blocks.
	SeveralBlocks bool
	Private       bool
	IPv6          bool
	Usable        bool
}

func subnetFrom(in core.Subnet) Subnet {
	return Subnet{
		Resource:      resourceFrom(in.Id, in.DisplayName, in.FreeformTags, in.DefinedTags),
		VCNID:         lo.FromPtr(in.VcnId),
		Domain:        lo.FromPtr(in.AvailabilityDomain),
		CIDR:          ipv4Block(lo.FromPtr(in.CidrBlock)),
		SeveralBlocks: len(in.Ipv4CidrBlocks) > 1,
		Private:       lo.FromPtr(in.ProhibitPublicIpOnVnic),
		IPv6:          lo.FromPtr(in.Ipv6CidrBlock) != "" || len(in.Ipv6CidrBlocks) > 0,
		Usable:        !State(in.LifecycleState).Ended(),
	}
}

// FreeAddresses turns the result of SubnetUse into a count. It leaves out the three that OCI keeps in every subnet.
func (s Subnet) FreeAddresses(usedPercent float64) int {
	prefix, err := netip.ParsePrefix(s.CIDR)
	if err != nil {
		return 0
	}
	return int(math.Round((math.Exp2(float64(32-prefix.Bits())) - 3) * (100 - usedPercent) / 100))
}

// ipv4Block drops the placeholder, such as "<null>", that OCI may give an IPv6-only subnet in place of a block.
func ipv4Block(cidr string) string { return lo.Ternary(strings.Contains(cidr, "null"), "", cidr) }

// Subnets lists a compartment's subnets.
func (c *Client) Subnets(ctx context.Context, compartmentID string) ([]Subnet, error) {
	return list(func(page *string) ([]Subnet, *string, error) {
		resp, err := call(ctx, c, "ListSubnets", c.network.ListSubnets, core.ListSubnetsRequest{CompartmentId: &compartmentID, Page: page})
		return convert(resp.Items, subnetFrom), resp.OpcNextPage, err
	})
}

// Subnet reads one subnet.
func (c *Client) Subnet(ctx context.Context, id string) (Subnet, error) {
	resp, err := call(ctx, c, "GetSubnet", c.network.GetSubnet, core.GetSubnetRequest{SubnetId: &id})
	return subnetFrom(resp.Subnet), err
}

// SubnetUse is the percentage of a subnet's IPv4 addresses that are taken, in its emptiest block.
func (c *Client) SubnetUse(ctx context.Context, id string) (float64, error) {
	resp, err := call(ctx, c, "GetSubnetCidrUtilization", c.network.GetSubnetCidrUtilization, core.GetSubnetCidrUtilizationRequest{SubnetId: &id})
	use := lo.FilterMap(resp.IpInventoryCidrUtilizationSummary, func(s core.IpInventoryCidrUtilizationSummary, _ int) (float64, bool) {
		return float64(lo.FromPtr(s.Utilization)), !strings.Contains(lo.FromPtr(s.Cidr), ":")
	})
	return lo.Min(use), err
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
		resp, err := call(ctx, c, "ListNetworkSecurityGroups", c.network.ListNetworkSecurityGroups, core.ListNetworkSecurityGroupsRequest{
			CompartmentId: &compartmentID, Page: page,
		})
		return convert(resp.Items, securityGroupFrom), resp.OpcNextPage, err
	})
}

// SecurityGroup reads one network security group.
func (c *Client) SecurityGroup(ctx context.Context, id string) (SecurityGroup, error) {
	resp, err := call(ctx, c, "GetNetworkSecurityGroup", c.network.GetNetworkSecurityGroup, core.GetNetworkSecurityGroupRequest{NetworkSecurityGroupId: &id})
	return securityGroupFrom(resp.NetworkSecurityGroup), err
}
