package ocisim

import (
	"errors"
	"fmt"
	"time"
)

// Guest is an instance as its own operating system sees it. Package nodes turns it into a Node.
type Guest struct {
	Instance
	Hardware Shape
	Image    Image
	VNICs    int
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
		Instance: in.Instance, Hardware: in.shape, Image: in.image, VNICs: in.shape.vnics(in.OCPUs),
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

// ErrNoPodAddresses means that no pod subnet has room for a node's pods.
var ErrNoPodAddresses = errors.New("the pod subnet has too few free addresses")

const podsPerVNIC = 31

// AttachPodNetwork takes the addresses for a node's pods, and one for each VNIC that carries them,
// from the first of the subnets that has room. They return when the instance is terminated.
func (s *Sim) AttachPodNetwork(id string, subnetIDs, nsgIDs []string, pods int) error {
	defer s.lock()()
	in := s.byID[id]
	if in == nil || !in.Alive() {
		return fmt.Errorf("%w: %q", ErrNoInstance, id)
	}
	if in.podAddresses {
		return nil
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
	for _, subnetID := range subnetIDs {
		n := s.subnet(subnetID)
		if n == nil {
			return fmt.Errorf("there is no pod subnet %q", subnetID)
		}
		if !s.mayAttachPods(in, subnetID) {
			return errors.New("NotAuthorizedOrNotFound: Authorization failed or requested resource not found")
		}
		if !in.noPodAddresses && admits(n.AD, in.AD) && n.free() >= pods+vnics {
			n.held[in] += pods + vnics
			in.subnets, in.podAddresses = append(in.subnets, n), true
			return nil
		}
	}
	return ErrNoPodAddresses
}
