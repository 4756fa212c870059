package resolve

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// maxPodAddresses is OKE's limit for all VNICs of one node.
const maxPodAddresses = 256

// PodVNIC is an entry of podNetwork.vnics.
type PodVNIC struct {
	Attachment
	Addresses int
}

// PodAttachments returns the networks in each of which a node needs one subnet for its pods.
func (n Network) PodAttachments() []Attachment {
	if len(n.Pods.Subnets) > 0 {
		return []Attachment{n.Pods}
	}
	return lo.Map(n.PodVNICs, func(v PodVNIC, _ int) Attachment { return v.Attachment })
}

// AllPodNetworks returns every subnet and security group that pods may use.
func (n Network) AllPodNetworks() Attachment {
	var all Attachment
	for _, a := range n.PodAttachments() {
		all.Subnets = distinct(all.Subnets, a.Subnets)
		all.SecurityGroups = distinct(all.SecurityGroups, a.SecurityGroups)
		all.ipv6Only = append(all.ipv6Only, a.ipv6Only...)
	}
	return all
}

func (r *Resolver) podVNICs(ctx context.Context, c *Class) ([]PodVNIC, error) {
	pods := c.Spec.PodNetwork
	if len(pods.SubnetSelectorTerms)+len(pods.NetworkSecurityGroupSelectorTerms) > 0 {
		return nil, errors.New("podNetwork.vnics takes the place of podNetwork's own selector terms: move those into an entry of it, or remove them")
	}
	if total := lo.SumBy(pods.VNICs, func(v v1alpha1.PodVNIC) int32 { return v.IPCount }); total > maxPodAddresses {
		return nil, fmt.Errorf("podNetwork.vnics have %d addresses, and OKE allows %d on a node: lower their ipCount", total, maxPodAddresses)
	}
	// These are the limits that Oracle's own provider keeps to.
	mostInOneBlock := lo.Ternary[int32](c.Cluster.DualStack, 16, 32)
	var vnics []PodVNIC
	for i, vnic := range pods.VNICs {
		prefix := fmt.Sprintf("podNetwork.vnics[%d].", i)
		a, err := r.attachment(ctx, c, prefix, vnic.SubnetSelectorTerms, vnic.NetworkSecurityGroupSelectorTerms)
		if err != nil {
			return nil, err
		}
		if subnet, found := lo.Find(a.Subnets, func(s oci.Subnet) bool { return len(s.Blocks) == 1 }); found && vnic.IPCount > mostInOneBlock {
			return nil, fmt.Errorf("%sipCount is %d, and subnet %q has one CIDR block, which allows %d: lower it, or add a block to the subnet", prefix, vnic.IPCount, subnet.Name, mostInOneBlock)
		}
		vnics = append(vnics, PodVNIC{a, int(vnic.IPCount)})
	}
	return vnics, nil
}
