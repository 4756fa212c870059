package oci

import (
	"context"
	"net/netip"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/containerengine"
	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// Attachment is where a VNIC is: its subnet and its network security groups.
type Attachment struct {
	SubnetID string
	GroupIDs []string
}

// EndpointAttachment reads where an OKE cluster's API server is. The subnet is empty for an old cluster whose endpoint
// is not in its VCN.
func (c *Client) EndpointAttachment(ctx context.Context, clusterID string) (Attachment, error) {
	resp, err := call(ctx, c, c.oke.GetCluster, containerengine.GetClusterRequest{ClusterId: &clusterID})
	config := lo.FromPtr(resp.EndpointConfig)
	return Attachment{SubnetID: lo.FromPtr(config.SubnetId), GroupIDs: config.NsgIds}, err
}

// TCPRule is a security rule that lets TCP through.
type TCPRule struct {
	Ingress bool
	// The other end is a block of addresses or the members of a security group. A rule about Oracle's services has neither.
	Block   netip.Prefix
	GroupID string
	// Ports are those of the destination.
	FirstPort, LastPort int
}

// Firewall is what governs the traffic of a VNIC. A packet passes if any rule of its subnet or its groups allows it.
type Firewall struct {
	Attachment
	VCNID        string
	RouteTableID string
	Rules        []TCPRule
}

// Firewall reads the rules of a subnet's security lists and of the security groups.
func (c *Client) Firewall(ctx context.Context, a Attachment) (Firewall, error) {
	subnet, err := call(ctx, c, c.network.GetSubnet, core.GetSubnetRequest{SubnetId: &a.SubnetID})
	if err != nil {
		return Firewall{}, err
	}
	f := Firewall{Attachment: a, VCNID: lo.FromPtr(subnet.VcnId), RouteTableID: lo.FromPtr(subnet.RouteTableId)}
	for _, id := range subnet.SecurityListIds {
		securityList, err := call(ctx, c, c.network.GetSecurityList, core.GetSecurityListRequest{SecurityListId: &id})
		if err != nil {
			return Firewall{}, err
		}
		for _, r := range securityList.IngressSecurityRules {
			f.add(true, r.Protocol, r.Source, r.TcpOptions)
		}
		for _, r := range securityList.EgressSecurityRules {
			f.add(false, r.Protocol, r.Destination, r.TcpOptions)
		}
	}
	for _, id := range a.GroupIDs {
		rules, err := list(func(page *string) ([]core.SecurityRule, *string, error) {
			resp, err := call(ctx, c, c.network.ListNetworkSecurityGroupSecurityRules,
				core.ListNetworkSecurityGroupSecurityRulesRequest{NetworkSecurityGroupId: &id, Page: page})
			return resp.Items, resp.OpcNextPage, err
		})
		if err != nil {
			return Firewall{}, err
		}
		for _, r := range rules {
			ingress := r.Direction == core.SecurityRuleDirectionIngress
			f.add(ingress, r.Protocol, lo.Ternary(ingress, r.Source, r.Destination), r.TcpOptions)
		}
	}
	return f, nil
}

func (f *Firewall) add(ingress bool, protocol, peer *string, options *core.TcpOptions) {
	const tcp = "6"
	if p := lo.FromPtr(protocol); p != tcp && p != "all" {
		return
	}
	rule := TCPRule{Ingress: ingress, FirstPort: 1, LastPort: 65535}
	if ports := lo.FromPtr(options).DestinationPortRange; ports != nil {
		rule.FirstPort, rule.LastPort = lo.FromPtr(ports.Min), lo.FromPtr(ports.Max)
	}
	var err error
	if rule.Block, err = netip.ParsePrefix(lo.FromPtr(peer)); err != nil {
		rule.GroupID = lo.FromPtr(peer)
	}
	f.Rules = append(f.Rules, rule)
}

// Routes are the destinations of a route table. Traffic within a VCN needs none.
type Routes struct {
	Blocks []netip.Prefix
	// ToServices reports a route by which a private address reaches Oracle's services, as through a service or NAT gateway.
	// ToInternetGateway reports a default route that only serves public addresses.
	ToServices, ToInternetGateway bool
}

// Routes reads a route table.
func (c *Client) Routes(ctx context.Context, routeTableID string) (Routes, error) {
	resp, err := call(ctx, c, c.network.GetRouteTable, core.GetRouteTableRequest{RtId: &routeTableID})
	var routes Routes
	for _, r := range resp.RouteRules {
		block, err := netip.ParsePrefix(lo.FromPtr(lo.CoalesceOrEmpty(r.Destination, r.CidrBlock)))
		if err == nil {
			routes.Blocks = append(routes.Blocks, block)
		}
		switch isDefault := block.Bits() == 0 && block.Addr().Is4(); {
		case isDefault && strings.HasPrefix(lo.FromPtr(r.NetworkEntityId), "ocid1.internetgateway."):
			routes.ToInternetGateway = true
		case isDefault, r.DestinationType == core.RouteRuleDestinationTypeServiceCidrBlock:
			routes.ToServices = true
		}
	}
	return routes, err
}
