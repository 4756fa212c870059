package doctor

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// okePort is where OKE's control plane serves nodes, beside the API server's own port.
const okePort = 12250

// end is one side of the connection from a node to the API server.
type end struct {
	oci.Firewall
	blocks []netip.Prefix
}

// checkPaths follows a node's traffic from each of the class's subnets to OKE's API server.
func (d *doctor) checkPaths(ctx context.Context, t topic, class *resolve.Class) {
	if !class.Cluster.OKE {
		return
	}
	endpoint := class.Cluster.Endpoint
	unread := func(err error) {
		t.say(Unchecked, "whether nodes can reach %s on TCP %s and %d: %v. For this check, you need:", endpoint.Host, endpoint.Port, okePort, err).
			Policy = forCaller("GetSecurityList", "")
	}
	attachment, err := d.cloud.Cloud.EndpointAttachment(ctx, class.Cluster.ID)
	if err != nil {
		unread(err)
		return
	}
	address, err := netip.ParseAddr(endpoint.Host)
	if err != nil || attachment.SubnetID == "" {
		t.say(Unchecked, "whether nodes can reach %s on TCP %s and %d: it is not an address in the cluster's VCN", endpoint.Host, endpoint.Port, okePort)
		return
	}
	server := end{blocks: []netip.Prefix{netip.PrefixFrom(address, address.BitLen())}}
	if server.Firewall, err = d.cloud.Cloud.Firewall(ctx, attachment); err != nil {
		unread(err)
		return
	}
	apiPort, _ := strconv.Atoi(endpoint.Port)
	for _, subnet := range class.Nodes.Subnets {
		node := end{blocks: subnet.Blocks}
		var routes oci.Routes
		if node.Firewall, err = d.cloud.Cloud.Firewall(ctx, oci.Attachment{SubnetID: subnet.ID, GroupIDs: resolve.IDs(class.Nodes.SecurityGroups)}); err == nil {
			routes, err = d.cloud.Cloud.Routes(ctx, node.RouteTableID)
		}
		if err != nil {
			unread(err)
			continue
		}
		routes.ToServices = routes.ToServices || routes.ToInternetGateway && class.Spec.AssignPublicIP
		sayWhetherReachable(t, subnet.Name, node, server, routes, []int{apiPort, okePort})
	}
}

func sayWhetherReachable(t topic, subnet string, node, server end, routes oci.Routes, ports []int) {
	before, address := len(t.d.findings), server.blocks[0].Addr()
	from := fmt.Sprintf("nodes in %q", subnet)
	if node.VCNID != server.VCNID && !slices.ContainsFunc(routes.Blocks, func(block netip.Prefix) bool { return block.Contains(address) }) {
		t.say(Failed, "%s cannot reach the API server, since they are in another VCN and have no route to %s: add one to route table %s", from, address, node.RouteTableID)
	}
	if closed := node.closedPorts(false, server, netip.Prefix.Overlaps, ports); closed != "" {
		t.say(Failed, "%s cannot reach the API server, since no egress rule allows TCP %s to %s: add one to the subnet's security list, or select a security group that has one",
			from, closed, address)
	}
	covers := func(rule, nodes netip.Prefix) bool { return rule.Overlaps(nodes) && rule.Bits() <= nodes.Bits() }
	fix := fmt.Sprintf("add one to the security list of subnet %s or to the cluster's security group, or select a security group that those admit", server.SubnetID)
	if closed := server.closedPorts(true, node, netip.Prefix.Overlaps, ports); closed != "" {
		t.say(Failed, "%s cannot reach the API server, since it has no ingress rule for TCP %s from %s: %s", from, closed, cidrs(node.blocks), fix)
	} else {
		for _, block := range node.blocks {
			if closed := server.closedPorts(true, end{Firewall: node.Firewall, blocks: []netip.Prefix{block}}, covers, ports); closed != "" {
				t.say(Warning, "some %s may not reach the API server, since no one ingress rule for TCP %s covers all of %s: %s", from, closed, block, fix)
			}
		}
	}
	if !routes.ToServices {
		t.say(Warning, "%s have no route to Oracle's services, from which they pull OKE's images: add a service gateway or a NAT gateway to route table %s%s",
			from, node.RouteTableID, lo.Ternary(routes.ToInternetGateway, ", or set assignPublicIP so that they can use its internet gateway", ""))
	}
	if len(t.d.findings) == before {
		t.say(OK, "routes and security rules let %s reach the API server", from)
	}
}

// closedPorts lists the ports for which no rule of this end, in the one direction, admits the other end.
func (e end) closedPorts(ingress bool, other end, matches func(rule, addresses netip.Prefix) bool, ports []int) string {
	closed := lo.FilterMap(ports, func(port, _ int) (string, bool) {
		return strconv.Itoa(port), !slices.ContainsFunc(e.Rules, func(r oci.TCPRule) bool {
			byAddress := slices.ContainsFunc(other.blocks, func(block netip.Prefix) bool { return matches(r.Block, block) })
			return r.Ingress == ingress && r.FirstPort <= port && port <= r.LastPort && (byAddress || slices.Contains(other.GroupIDs, r.GroupID))
		})
	})
	return strings.Join(closed, " and ")
}

func cidrs(blocks []netip.Prefix) string {
	return strings.Join(lo.Map(blocks, func(block netip.Prefix, _ int) string { return block.String() }), ", ")
}
