package ocisim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"

	"github.com/samber/lo"
)

// The network that exists at the start: two private regional subnets and a security group for each.
const (
	WorkersSubnetID = "ocid1.subnet.oc1.phx.aaaaaaaasimworkers"
	PodsSubnetID    = "ocid1.subnet.oc1.phx.aaaaaaaasimpods"
	WorkersNSGID    = "ocid1.networksecuritygroup.oc1.phx.aaaaaaaasimworkers"
	PodsNSGID       = "ocid1.networksecuritygroup.oc1.phx.aaaaaaaasimpods"
)

// Subnet describes a subnet. Fields left empty get defaults.
type Subnet struct {
	ID, Name, CompartmentID, VCNID string
	// CIDR defaults to a /24 of its own. The first two addresses and the last cannot be used.
	CIDR     string
	IPv6CIDR string
	// SecondCIDR is a further IPv4 block. Its addresses are given out once the first block is full.
	SecondCIDR string
	// IPv6Only takes IPv4 from the subnet. Its instances cannot reach the cluster's endpoint.
	IPv6Only MissingCIDR
	// AD confines the subnet to one availability domain. Zero is regional.
	AD int
	// Used is the number of addresses that others hold.
	Used         int
	Public       bool
	FreeformTags map[string]string
	DefinedTags  DefinedTags
}

// MissingCIDR is how the API shows that a subnet has no IPv4 block. Oracle's own code expects each of these.
type MissingCIDR int

// The values of [Subnet.IPv6Only].
const (
	HasIPv4 MissingCIDR = iota
	CIDRAbsent
	CIDREmpty
	CIDRSaysNull
)

// NSG describes a network security group. Fields left empty get defaults.
type NSG struct {
	ID, Name, CompartmentID, VCNID string
	FreeformTags                   map[string]string
	DefinedTags                    DefinedTags
}

type subnet struct {
	Subnet
	// blocks has CIDR, and then SecondCIDR if there is one.
	blocks  []netip.Prefix
	held    map[*instance]int
	primary map[string]bool
}

func newSubnet(spec Subnet, blocks ...netip.Prefix) *subnet {
	spec.CompartmentID, spec.VCNID, spec.CIDR = cmp.Or(spec.CompartmentID, CompartmentID), cmp.Or(spec.VCNID, VCNID), blocks[0].String()
	return &subnet{Subnet: spec, blocks: blocks, held: map[*instance]int{}, primary: map[string]bool{}}
}

func (s *Sim) addDefaultNetwork() {
	workers, pods := Subnet{ID: WorkersSubnetID, Name: "workers"}, Subnet{ID: PodsSubnetID, Name: "pods"}
	if s.cluster.DualStack {
		workers.IPv6CIDR, pods.IPv6CIDR = "fd00:10:0:1::/64", "fd00:10:0:2::/64"
	}
	s.subnets = []*subnet{newSubnet(workers, netip.MustParsePrefix("10.0.16.0/20")), newSubnet(pods, netip.MustParsePrefix("10.1.0.0/16"))}
	s.AddNSG(NSG{ID: WorkersNSGID, Name: "workers"})
	s.AddNSG(NSG{ID: PodsNSGID, Name: "pods"})
}

// AddSubnet adds a subnet, or replaces the one with that ID, and returns its OCID.
func (s *Sim) AddSubnet(spec Subnet) (string, error) {
	defer s.lock()()
	spec.ID = cmp.Or(spec.ID, s.newID("subnet"))
	others := slices.DeleteFunc(slices.Clone(s.subnets), func(n *subnet) bool { return n.ID == spec.ID })
	overlaps := func(p netip.Prefix) bool {
		return slices.ContainsFunc(others, func(n *subnet) bool { return slices.ContainsFunc(n.blocks, p.Overlaps) })
	}
	for i := 0; spec.CIDR == "" && i < 256; i++ {
		if p := netip.PrefixFrom(netip.AddrFrom4([4]byte{10, 2, byte(i), 0}), 24); !overlaps(p) {
			spec.CIDR = p.String()
		}
	}
	var blocks []netip.Prefix
	for _, cidr := range append([]string{spec.CIDR}, lo.Compact([]string{spec.SecondCIDR})...) {
		block, err := netip.ParsePrefix(cidr)
		if err != nil || !block.Addr().Is4() || block.Bits() < 16 || block.Bits() > 30 {
			return "", fmt.Errorf("a subnet needs an IPv4 CIDR from /16 to /30, not %q", cidr)
		}
		if overlaps(block) || slices.ContainsFunc(blocks, block.Overlaps) {
			return "", fmt.Errorf("%s overlaps another subnet or block", block)
		}
		blocks = append(blocks, block.Masked())
	}
	s.subnets = append(others, newSubnet(spec, blocks...))
	return spec.ID, nil
}

// FreeAddresses returns how many addresses a subnet has left.
func (s *Sim) FreeAddresses(subnetID string) int {
	defer s.lock()()
	if n := s.subnet(subnetID); n != nil {
		return n.free()
	}
	return 0
}

// SetFreeAddresses lets others take or give back addresses until the subnet has that many left.
func (s *Sim) SetFreeAddresses(subnetID string, free int) error {
	defer s.lock()()
	n := s.subnet(subnetID)
	if n == nil {
		return fmt.Errorf("there is no subnet %q", subnetID)
	}
	n.Used = max(n.Used+n.free()-free, 0)
	return nil
}

// AddNSG adds a network security group, or replaces the one with that ID, and returns its OCID.
func (s *Sim) AddNSG(g NSG) string {
	defer s.lock()()
	g.ID = cmp.Or(g.ID, s.newID("networksecuritygroup"))
	g.CompartmentID, g.VCNID = cmp.Or(g.CompartmentID, CompartmentID), cmp.Or(g.VCNID, VCNID)
	s.nsgs = append(slices.DeleteFunc(s.nsgs, func(o NSG) bool { return o.ID == g.ID }), g)
	return g.ID
}

func (s *Sim) subnet(id string) *subnet {
	n, _ := lo.Find(s.subnets, func(n *subnet) bool { return n.ID == id })
	return n
}

func (s *Sim) nsg(id string) (NSG, bool) {
	return lo.Find(s.nsgs, func(g NSG) bool { return g.ID == id })
}

func usableAddresses(block netip.Prefix) int { return 1<<(32-block.Bits()) - 3 }

func (n *subnet) size() int { return lo.SumBy(n.blocks, usableAddresses) }

func (n *subnet) free() int {
	free := n.size() - n.Used
	for _, count := range n.held {
		free -= count
	}
	return free
}

// blockWithRoom chooses between two blocks: the first, until that is full.
func (n *subnet) blockWithRoom() netip.Prefix {
	first, second := n.blocks[0], n.blocks[1]
	inSecond := lo.CountBy(lo.Keys(n.primary), func(address string) bool { return second.Contains(netip.MustParseAddr(address)) })
	return lo.Ternary(n.size()-n.free()-inSecond < usableAddresses(first) || inSecond == usableAddresses(second), first, second)
}

// takeAddress goes round a block, so that a node's name is not reused at once. The subnet must have room.
func (s *Sim) takeAddress(n *subnet, in *instance) string {
	block := n.blocks[0]
	if len(n.blocks) > 1 {
		block = n.blockWithRoom()
	}
	for {
		next := s.lastAddress[block].Next()
		if !next.IsValid() || !block.Contains(next.Next()) {
			next = block.Addr().Next().Next()
		}
		s.lastAddress[block] = next
		if address := next.String(); !n.primary[address] {
			n.primary[address] = true
			n.held[in]++
			return address
		}
	}
}

// ContinueAddressesOf makes each subnet go on from the last address that an earlier simulator gave out. Call it before
// the first launch when both serve one cluster: nodes are named by address, and Kubernetes' controllers remember a
// deleted node by name for some seconds.
func (s *Sim) ContinueAddressesOf(earlier *Sim) {
	defer s.lock()()
	defer earlier.lock()()
	maps.Copy(s.lastAddress, earlier.lastAddress)
}

func (n *subnet) release(in *instance) {
	delete(n.held, in)
	delete(n.primary, in.PrivateIP)
}

func (n *subnet) full() reply {
	return refuse(http.StatusBadRequest, "InvalidParameter",
		"A problem occurred while preparing the instance's VNIC: all %d non-reserved IP addresses of %s for %s have already been allocated", n.size(), n.CIDR, n.ID)
}

func (n *subnet) wire() object {
	o := object{
		"id": n.ID, "displayName": n.Name, "compartmentId": n.CompartmentID, "vcnId": n.VCNID, "lifecycleState": "AVAILABLE",
		"cidrBlock": n.CIDR, "ipv4CidrBlocks": lo.Compact([]string{n.CIDR, n.SecondCIDR}), "prohibitPublicIpOnVnic": !n.Public, "prohibitInternetIngress": !n.Public,
		"routeTableId": n.partID("routetable"), "securityListIds": []string{n.partID("securitylist")},
		"virtualRouterMac": "00:00:17:00:00:01", "virtualRouterIp": n.blocks[0].Addr().Next(),
		"freeformTags": orEmpty(n.FreeformTags), "definedTags": orEmpty(n.DefinedTags),
	}
	if n.AD != 0 {
		o["availabilityDomain"] = ADName(n.AD)
	}
	if n.IPv6Only != HasIPv4 {
		o["cidrBlock"], o["ipv4CidrBlocks"] = map[MissingCIDR]*string{CIDREmpty: new(""), CIDRSaysNull: new("<null>")}[n.IPv6Only], []string{}
	}
	if n.IPv6CIDR != "" {
		o["ipv6CidrBlock"], o["ipv6CidrBlocks"] = n.IPv6CIDR, []string{n.IPv6CIDR}
	}
	return o
}

func (s *Sim) listSubnets(c *call) reply {
	var items []object
	for _, n := range s.subnets {
		if c.wants("compartmentId", n.CompartmentID) && c.wants("vcnId", n.VCNID) && c.wants("displayName", n.Name) && c.wants("lifecycleState", "AVAILABLE") {
			items = append(items, n.wire())
		}
	}
	return list(s, c, items)
}

func (s *Sim) getSubnet(c *call) reply {
	if n := s.subnet(c.id); n != nil {
		return ok(n.wire())
	}
	return notFound()
}

func (s *Sim) getSubnetCidrUtilization(c *call) reply {
	n := s.subnet(c.id)
	if n == nil {
		return notFound()
	}
	var blocks []object
	used := n.size() - n.free()
	for _, block := range n.blocks {
		here := min(used, usableAddresses(block))
		used -= here
		blocks = append(blocks, object{"cidr": block, "addressType": "Private_IPv4", "utilization": 100 * float64(here) / float64(usableAddresses(block))})
	}
	if n.IPv6CIDR != "" {
		blocks = append(blocks, object{"cidr": n.IPv6CIDR, "addressType": "ULA_IPv6", "utilization": 0})
	}
	return ok(object{"count": len(blocks), "compartmentId": n.CompartmentID, "ipInventoryCidrUtilizationSummary": blocks})
}

func (g NSG) wire() object {
	return object{
		"id": g.ID, "displayName": g.Name, "compartmentId": g.CompartmentID, "vcnId": g.VCNID, "lifecycleState": "AVAILABLE",
		"timeCreated": "2025-01-01T00:00:00.000Z", "freeformTags": orEmpty(g.FreeformTags), "definedTags": orEmpty(g.DefinedTags),
	}
}

func (s *Sim) listNetworkSecurityGroups(c *call) reply {
	var items []object
	for _, g := range s.nsgs {
		if c.wants("compartmentId", g.CompartmentID) && c.wants("vcnId", g.VCNID) && c.wants("displayName", g.Name) && c.wants("lifecycleState", "AVAILABLE") {
			items = append(items, g.wire())
		}
	}
	return list(s, c, items)
}

func (s *Sim) getNetworkSecurityGroup(c *call) reply {
	if g, found := s.nsg(c.id); found {
		return ok(g.wire())
	}
	return notFound()
}
