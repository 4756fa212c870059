package ocisim

import (
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
)

// Guest is an instance as its own operating system sees it. Package nodes turns it into a Node.
type Guest struct {
	Instance
	Hardware     Shape
	Image        Image
	VNICs, VCPUs int
	// Up reports whether the kubelet runs. If it once did and now does not, DownSince says since when;
	// it is zero for a kubelet that was silenced on purpose.
	Up        bool
	DownSince time.Time
	// CutOff reports that the instance cannot reach the cluster, as without a CLUSTER_JOIN policy.
	CutOff bool
	// StuckPods reports that its container runtime hangs, while the kubelet still says that the node is Ready.
	StuckPods bool
}

// Guest returns the inside view of an instance.
func (s *Sim) Guest(id string) (Guest, bool) {
	defer s.lock()()
	in := s.byID[id]
	if in == nil {
		return Guest{}, false
	}
	return Guest{
		Instance: in.Instance, Hardware: in.hardware(), Image: in.image, VCPUs: in.vcpus(), VNICs: in.shape.vnics(in.OCPUs),
		Up: in.booted && !in.silent, DownSince: in.downSince, CutOff: in.noJoin, StuckPods: in.stuckPods,
	}, true
}

// Watch calls notify with the OCID of each launched instance that changes. It must not block or call the simulator.
func (s *Sim) Watch(notify func(id string)) {
	defer s.lock()()
	s.watchers = append(s.watchers, notify)
}

// ReportJoin records the name of an instance's Node, and why there is none or it cannot become Ready.
func (s *Sim) ReportJoin(id, node string, problem error) {
	defer s.lock()()
	if in := s.byID[id]; in != nil {
		in.Node, in.JoinError = node, ""
		if problem != nil {
			in.JoinError = problem.Error()
		}
	}
}

// ErrNoPodAddresses means that the pod subnet has no room for a node's pods. OCI's wording is not known.
var ErrNoPodAddresses = errors.New("the pod subnet has too few free addresses")

// ErrPodNetworkDenied is OCI's answer to a cluster that has no policy for the compartment of the node or its network.
var ErrPodNetworkDenied = errors.New("404 NotAuthorizedOrNotFound: Authorization failed or requested resource not found")

const podsPerVNIC = 31

// AttachPodNetwork takes the addresses for a node's pods, and two for each VNIC that carries them. Like OKE, it uses
// only the first of the subnets. The addresses return when the instance is terminated.
func (s *Sim) AttachPodNetwork(id string, subnetIDs, nsgIDs []string, pods int) error {
	defer s.lock()()
	in := s.byID[id]
	if in == nil || !in.Alive() {
		return fmt.Errorf("%w: %q", ErrNoInstance, id)
	}
	if in.podAddresses {
		return nil
	}
	if in.podNetworkDenied || !s.mayAttachPods(in, lo.FirstOrEmpty(subnetIDs)) {
		return ErrPodNetworkDenied
	}
	vnics := (pods + podsPerVNIC - 1) / podsPerVNIC
	if limit := in.shape.vnics(in.OCPUs); vnics >= limit {
		return fmt.Errorf("%d pods need %d secondary VNICs, and the instance can have %d", pods, vnics, limit-1)
	}
	for _, nsg := range nsgIDs {
		if _, found := s.nsg(nsg); !found {
			return fmt.Errorf("there is no network security group %q", nsg)
		}
	}
	n, addresses := s.subnet(lo.FirstOrEmpty(subnetIDs)), pods+2*vnics
	switch {
	case n == nil:
		return fmt.Errorf("there is no pod subnet %q", lo.FirstOrEmpty(subnetIDs))
	case in.noPodAddresses || n.IPv6Only != HasIPv4 || !admits(n.AD, in.AD) || n.free() < addresses:
		return ErrNoPodAddresses
	}
	n.held[in] += addresses
	in.subnets, in.podAddresses = append(in.subnets, n), true
	return nil
}
