package resolve

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// maxSecurityGroups is OCI's limit for one VNIC.
const maxSecurityGroups = 5

// Network is where nodes are placed, and where they and their pods get addresses.
type Network struct {
	Nodes Attachment
	// Pods and PodVNICs are empty unless pods are VCN-native, and then one of them is.
	Pods     Attachment
	PodVNICs []PodVNIC
	Groups   Groups
	// Zones are those that the subnets serve, and that have a group if the class selects any.
	Zones []cluster.Zone
}

// Attachment is the subnets and security groups of one kind of VNIC.
type Attachment struct {
	Subnets        []oci.Subnet
	SecurityGroups []oci.SecurityGroup
	// ipv6Only are the selected subnets that cannot be used, because nodes and pods need an IPv4 address.
	ipv6Only []oci.Subnet
}

// SubnetWarnings name the selected subnets that are not used.
func (n Network) SubnetWarnings() []string {
	return lo.Uniq(lo.Map(slices.Concat(n.Nodes.ipv6Only, n.AllPodNetworks().ipv6Only), func(s oci.Subnet, _ int) string {
		return fmt.Sprintf("subnet %q is IPv6-only, and is not used: leave it out of the selector terms", s.Name)
	}))
}

// In returns the subnets that serve a zone, in the order of the selector terms.
func (a Attachment) In(zone cluster.Zone) []oci.Subnet {
	return lo.Filter(a.Subnets, func(s oci.Subnet, _ int) bool { return s.Domain == "" || s.Domain == zone.Domain })
}

func (r *Resolver) network(ctx context.Context, c *Class) (Network, error) {
	var n Network
	var err error
	if n.Nodes, err = r.attachment(ctx, c, "", c.Spec.SubnetSelectorTerms, c.Spec.NetworkSecurityGroupSelectorTerms); err != nil {
		return n, err
	}
	if private, ok := lo.Find(n.Nodes.Subnets, func(s oci.Subnet) bool { return s.Private }); ok && c.Spec.AssignPublicIP {
		return n, fmt.Errorf("assignPublicIP is set, but subnet %q is private: unset it, or select public subnets", private.Name)
	}
	switch pods := c.Spec.PodNetwork; {
	case !c.Cluster.VCNNative && len(pods.VNICs) > 0:
		err = errors.New("the cluster's pods are not VCN-native, so they would get no address from secondary VNICs: remove podNetwork.vnics")
	case !c.Cluster.VCNNative:
	case len(pods.VNICs) > 0:
		n.PodVNICs, err = r.podVNICs(ctx, c)
	case len(pods.SubnetSelectorTerms) > 0:
		n.Pods, err = r.attachment(ctx, c, "podNetwork.", pods.SubnetSelectorTerms, pods.NetworkSecurityGroupSelectorTerms)
	default:
		err = errors.New("the cluster's pods are VCN-native: name their subnet in podNetwork.subnetSelectorTerms")
	}
	if err != nil {
		return n, err
	}
	n.Zones = lo.Filter(c.Cluster.Zones, func(zone cluster.Zone, _ int) bool {
		return lo.EveryBy(append(n.PodAttachments(), n.Nodes), func(a Attachment) bool { return len(a.In(zone)) > 0 })
	})
	if len(n.Zones) == 0 {
		return n, errors.New("no availability domain has both a node subnet and a pod subnet: select regional subnets")
	}
	if n.Groups, err = r.groups(ctx, c); err != nil || len(n.Groups.Selected) == 0 {
		return n, err
	}
	if n.Zones = lo.Filter(n.Zones, func(zone cluster.Zone, _ int) bool { return n.Groups.In(zone).ID != "" }); len(n.Zones) == 0 {
		first := n.Groups.Selected[0]
		return n, fmt.Errorf("%q is in %s, which the subnets do not serve: select regional subnets", first.Name, cluster.ZoneName(first.Domain))
	}
	return n, nil
}

func (r *Resolver) attachment(ctx context.Context, c *Class, prefix string, subnetTerms, groupTerms []v1alpha1.SelectorTerm) (Attachment, error) {
	// Names such as "workers" repeat across the VCNs of a compartment.
	inVCN := func(id string) bool { return c.Cluster.VCNID == "" || id == c.Cluster.VCNID }
	var a Attachment
	var err error
	a.Subnets, err = finder[oci.Subnet]{
		field: prefix + "subnetSelectorTerms", kind: "subnet", get: r.oci.Subnet, list: r.oci.Subnets,
		usable: func(s oci.Subnet) bool { return s.Usable }, near: func(s oci.Subnet) bool { return inVCN(s.VCNID) },
	}.all(ctx, c, subnetTerms)
	if err != nil {
		return a, err
	}
	if a.Subnets, a.ipv6Only = lo.FilterReject(a.Subnets, func(s oci.Subnet, _ int) bool { return len(s.Blocks) > 0 }); len(a.Subnets) == 0 && len(a.ipv6Only) > 0 {
		return a, fmt.Errorf("subnet %q is IPv6-only, and nodes and pods need an IPv4 address: name an IPv4 or dual-stack subnet in %ssubnetSelectorTerms", a.ipv6Only[0].Name, prefix)
	}
	groups := finder[oci.SecurityGroup]{
		field: prefix + "networkSecurityGroupSelectorTerms", kind: "network security group", get: r.oci.SecurityGroup, list: r.oci.SecurityGroups,
		usable: func(g oci.SecurityGroup) bool { return g.Usable }, near: func(g oci.SecurityGroup) bool { return inVCN(g.VCNID) },
	}
	// All selected security groups are attached together. If a term found none, nodes would start without that group's
	// rules, so that is an error.
	byTerm, err := groups.byTerm(ctx, c, groupTerms)
	if err != nil {
		return a, err
	}
	if i := slices.IndexFunc(byTerm, func(found []oci.SecurityGroup) bool { return len(found) == 0 }); i >= 0 {
		return a, groups.nothing(c, groupTerms[i:i+1])
	}
	a.SecurityGroups = distinct(byTerm...)
	return a, a.check(prefix, c.Cluster.DualStack)
}

func (a Attachment) check(prefix string, dualStack bool) error {
	if len(a.SecurityGroups) > maxSecurityGroups {
		return fmt.Errorf("%snetworkSecurityGroupSelectorTerms find %d groups, and OCI allows %d: narrow them", prefix, len(a.SecurityGroups), maxSecurityGroups)
	}
	for _, subnet := range a.Subnets {
		if dualStack && !subnet.IPv6 {
			return fmt.Errorf("the cluster is dual stack, but subnet %q has no IPv6 prefix: add one, or select another subnet", subnet.Name)
		}
		for _, group := range a.SecurityGroups {
			if group.VCNID != subnet.VCNID {
				return fmt.Errorf("network security group %q and subnet %q are in different VCNs: select both from one", group.Name, subnet.Name)
			}
		}
	}
	return nil
}
