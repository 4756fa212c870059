package ocisim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
)

const maxPodAddresses = 256

// SecondaryVNIC is the createVnicDetails of an entry in a NativePodNetwork.
type SecondaryVNIC struct {
	SubnetID string   `json:"subnetId"`
	NSGIDs   []string `json:"nsgIds"`
	IPCount  int      `json:"ipCount"`
}

// AttachSecondaryVNICs is AttachPodNetwork for a NativePodNetwork that lists the VNICs. Each takes one address more
// than its ipCount. It attaches all or none.
func (s *Sim) AttachSecondaryVNICs(id string, vnics []SecondaryVNIC) error {
	defer s.lock()()
	in := s.byID[id]
	switch {
	case in == nil || !in.Alive():
		return fmt.Errorf("%w: %q", ErrNoInstance, id)
	case in.podAddresses:
		return nil
	case len(vnics) == 0 || len(vnics) >= in.shape.vnics(in.OCPUs):
		return fmt.Errorf("the instance cannot have %d secondary VNICs", len(vnics))
	case lo.SumBy(vnics, func(v SecondaryVNIC) int { return v.IPCount }) > maxPodAddresses:
		return fmt.Errorf("a node can have %d pod addresses", maxPodAddresses)
	}
	needed := map[*subnet]int{}
	for _, vnic := range vnics {
		n := s.subnet(vnic.SubnetID)
		if err := s.checkSecondaryVNIC(in, vnic, n); err != nil {
			return err
		}
		if needed[n] += vnic.IPCount + 1; in.noPodAddresses || needed[n] > n.free() {
			return ErrNoPodAddresses
		}
	}
	for n, addresses := range needed {
		n.held[in] += addresses
		in.subnets = append(in.subnets, n)
	}
	in.podAddresses, in.SecondaryVNICs = true, vnics
	return nil
}

func (s *Sim) checkSecondaryVNIC(in *instance, vnic SecondaryVNIC, n *subnet) error {
	switch {
	case n == nil || !admits(n.AD, in.AD):
		return fmt.Errorf("there is no pod subnet %q in the instance's availability domain", vnic.SubnetID)
	case in.podNetworkDenied || !s.mayAttachPods(in, vnic.SubnetID):
		return ErrPodNetworkDenied
	case vnic.IPCount < 1 || vnic.IPCount&(vnic.IPCount-1) != 0:
		return errors.New("ipCount must be a power of two")
	case n.SecondCIDR == "" && vnic.IPCount > lo.Ternary(s.cluster.DualStack, 16, 32):
		return fmt.Errorf("a subnet with one CIDR block cannot give %d addresses to a VNIC", vnic.IPCount)
	case len(vnic.NSGIDs) > maxNSGs || slices.ContainsFunc(vnic.NSGIDs, func(id string) bool { g, _ := s.nsg(id); return g.VCNID != n.VCNID }):
		return errors.New("the network security groups are too many, or not in the subnet's VCN")
	}
	return nil
}
