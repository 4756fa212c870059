package ocisim

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// The subnet and the security group of the cluster's API server.
const (
	EndpointSubnetID = "ocid1.subnet.oc1.phx.aaaaaaaasimendpoint"
	EndpointNSGID    = "ocid1.networksecuritygroup.oc1.phx.aaaaaaaasimendpoint"
)

// OracleServices is the destination of a route through a service gateway.
const OracleServices = "all-phx-services-in-oracle-services-network"

// SecurityRule is a stateful rule of a security list or a network security group.
type SecurityRule struct {
	Ingress bool
	// Peer is the source or the destination: a CIDR or, in a group's rule, the OCID of a group.
	Peer string
	// Port is one TCP port of the destination. Zero allows all protocols.
	Port int
}

// firewalls holds what has been set, by the OCID of a subnet or a group.
type firewalls struct {
	rules  map[string][]SecurityRule
	routes map[string][]string
}

func (s *Sim) addEndpointNetwork() {
	s.firewalls = firewalls{rules: map[string][]SecurityRule{}, routes: map[string][]string{}}
	s.subnets = append(s.subnets, newSubnet(Subnet{ID: EndpointSubnetID, Name: "endpoint"}, netip.MustParsePrefix("10.0.0.0/28")))
	s.AddNSG(NSG{ID: EndpointNSGID, Name: "endpoint"})
}

// SetSecurityRules replaces the rules of a group, or of a subnet's security list. At the start a group has none, and a
// security list allows everything. An instance that is launched without a way to the API server never joins.
func (s *Sim) SetSecurityRules(subnetOrGroupID string, rules ...SecurityRule) {
	defer s.lock()()
	s.firewalls.rules[subnetOrGroupID] = rules
}

// SetRoutes replaces the destinations of a subnet's route table: CIDRs, or [OracleServices]. At the start it has 0.0.0.0/0.
func (s *Sim) SetRoutes(subnetID string, destinations ...string) {
	defer s.lock()()
	s.firewalls.routes[subnetID] = destinations
}

func (f firewalls) securityList(subnetID string) []SecurityRule {
	return lo.ValueOr(f.rules, subnetID, []SecurityRule{{Ingress: true, Peer: "0.0.0.0/0"}, {Peer: "0.0.0.0/0"}})
}

func (f firewalls) routeTable(subnetID string) []string {
	return lo.ValueOr(f.routes, subnetID, []string{"0.0.0.0/0"})
}

// partID is the OCID of a subnet's security list or route table. Each subnet has one of its own.
func (n *subnet) partID(kind string) string {
	return strings.Replace(n.ID, ".subnet.", "."+kind+".", 1)
}

func (s *Sim) subnetWithPart(id string) *subnet {
	n, _ := lo.Find(s.subnets, func(n *subnet) bool { return n.partID("securitylist") == id || n.partID("routetable") == id })
	return n
}

// reachesAPIServer follows a connection from the instance to both of the ports that a node needs.
func (s *Sim) reachesAPIServer(in *instance) bool {
	server, groups := s.cluster.Endpoint, in.Request.CreateVnicDetails.NSGIDs
	passes := func(ingress bool, subnetID string, own []string, peer string, peerGroups []string, port int) bool {
		rules := slices.Concat(s.firewalls.securityList(subnetID), lo.FlatMap(own, func(id string, _ int) []SecurityRule { return s.firewalls.rules[id] }))
		return slices.ContainsFunc(rules, func(r SecurityRule) bool {
			return r.Ingress == ingress && admits(r.Port, port) && (within(peer, r.Peer) || slices.Contains(peerGroups, r.Peer))
		})
	}
	routed := s.subnet(in.SubnetID).VCNID == VCNID || slices.ContainsFunc(s.firewalls.routeTable(in.SubnetID), func(to string) bool { return within(server, to) })
	return routed && lo.EveryBy([]int{6443, 12250}, func(port int) bool {
		return passes(false, in.SubnetID, groups, server, []string{EndpointNSGID}, port) && passes(true, EndpointSubnetID, []string{EndpointNSGID}, in.PrivateIP, groups, port)
	})
}

func within(address, cidr string) bool {
	block, err := netip.ParsePrefix(cidr)
	parsed, _ := netip.ParseAddr(address)
	return err == nil && (block.Bits() == 0 || block.Contains(parsed))
}

func (r SecurityRule) wire() object {
	side := lo.Ternary(r.Ingress, "source", "destination")
	o := object{"protocol": "all", "isStateless": false, side: r.Peer, side + "Type": lo.Ternary(strings.HasPrefix(r.Peer, "ocid1."), "NETWORK_SECURITY_GROUP", "CIDR_BLOCK")}
	if r.Port != 0 {
		o["protocol"], o["tcpOptions"] = "6", object{"destinationPortRange": object{"min": r.Port, "max": r.Port}}
	}
	return o
}

func (s *Sim) getSecurityList(c *call) reply {
	n := s.subnetWithPart(c.id)
	if n == nil {
		return notFound()
	}
	ingress, egress := lo.FilterReject(s.firewalls.securityList(n.ID), func(r SecurityRule, _ int) bool { return r.Ingress })
	wire := func(r SecurityRule, _ int) object { return r.wire() }
	return ok(object{
		"id": c.id, "compartmentId": n.CompartmentID, "vcnId": n.VCNID, "displayName": n.Name, "lifecycleState": "AVAILABLE",
		"timeCreated": "2025-01-01T00:00:00.000Z", "ingressSecurityRules": lo.Map(ingress, wire), "egressSecurityRules": lo.Map(egress, wire),
	})
}

func (s *Sim) listNetworkSecurityGroupSecurityRules(c *call) reply {
	if _, found := s.nsg(c.id); !found {
		return notFound()
	}
	return page(s, c, lo.Map(s.firewalls.rules[c.id], func(r SecurityRule, _ int) object {
		return lo.Assign(r.wire(), object{"direction": lo.Ternary(r.Ingress, "INGRESS", "EGRESS"), "isValid": true})
	}))
}

func (s *Sim) getRouteTable(c *call) reply {
	n := s.subnetWithPart(c.id)
	if n == nil {
		return notFound()
	}
	rules := lo.Map(s.firewalls.routeTable(n.ID), func(to string, _ int) object {
		if to == OracleServices {
			return object{"destination": to, "destinationType": "SERVICE_CIDR_BLOCK", "networkEntityId": "ocid1.servicegateway.oc1.phx.aaaaaaaasim"}
		}
		gateway := "drg"
		if to == "0.0.0.0/0" {
			gateway = lo.Ternary(n.Public, "internetgateway", "natgateway")
		}
		return object{"destination": to, "destinationType": "CIDR_BLOCK", "networkEntityId": "ocid1." + gateway + ".oc1.phx.aaaaaaaasim"}
	})
	return ok(object{"id": c.id, "compartmentId": n.CompartmentID, "vcnId": n.VCNID, "lifecycleState": "AVAILABLE", "routeRules": rules})
}
