package ocisim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// NodePool describes a managed node pool of OKE. The identifiers get defaults if they are left empty.
type NodePool struct {
	ID, Name, ClusterID, CompartmentID string
	Shape                              string
	// OCPUs and MemoryGB are for a flexible shape.
	OCPUs, MemoryGB float64
	ImageID         string
	// BootVolumeGB is 0 for the image's own size.
	BootVolumeGB     int
	KMSKeyID         string
	EncryptInTransit bool
	SSHKey           string
	Placements       []Placement
	NSGIDs           []string
	// PodSubnetIDs, PodNSGIDs and MaxPods are for VCN-native pods.
	PodSubnetIDs, PodNSGIDs []string
	MaxPods                 int
	Labels, Metadata        map[string]string
	// FreeformTags and DefinedTags are those of the instances.
	FreeformTags map[string]string
	DefinedTags  DefinedTags

	size int
}

// Placement is where and how a node pool launches in one availability domain.
type Placement struct {
	AD            int
	SubnetID      string
	FaultDomains  []int
	ReservationID string
	Preemptible   bool
}

// AddNodePool adds a node pool without nodes, and returns its OCID.
func (s *Sim) AddNodePool(p NodePool) string {
	defer s.lock()()
	p.ID, p.ClusterID, p.CompartmentID = cmp.Or(p.ID, s.newID("nodepool")), cmp.Or(p.ClusterID, ClusterID), cmp.Or(p.CompartmentID, CompartmentID)
	s.nodePools = append(s.nodePools, &p)
	return p.ID
}

// ResizeNodePool launches instances in the pool's placements in turn, or terminates its newest. It drains no node.
func (s *Sim) ResizeNodePool(id string, size int) error {
	defer s.lock()()
	p := s.nodePool(id)
	if p == nil {
		return fmt.Errorf("there is no node pool %q", id)
	}
	p.size = size
	members := s.membersOf(p)
	for _, in := range members[min(size, len(members)):] {
		s.terminate(in, ByAPI)
	}
	for i := len(members); i < size; i++ {
		request := p.request(p.Placements[i%len(p.Placements)])
		in, v := s.launch(&call{op: LaunchInstance, request: request, launch: s.describeLaunch(request)})
		if in == nil {
			return fmt.Errorf("node pool %s cannot launch: %s", p.Name, v.reply.message())
		}
		in.NodePoolID = id
	}
	return nil
}

func (s *Sim) nodePool(id string) *NodePool {
	return lo.FindOrElse(s.nodePools, nil, func(p *NodePool) bool { return p.ID == id })
}

func (s *Sim) membersOf(p *NodePool) []*instance {
	return lo.Filter(s.instances, func(in *instance, _ int) bool { return in.NodePoolID == p.ID && in.Alive() })
}

// request is the launch that OKE makes for a node.
func (p *NodePool) request(at Placement) *LaunchRequest {
	labels := lo.MapToSlice(p.Labels, func(key, value string) string { return key + "=" + value })
	r := &LaunchRequest{
		AvailabilityDomain: ADName(at.AD), CompartmentID: p.CompartmentID, DisplayName: "oke-" + p.Name, Shape: p.Shape,
		SourceDetails:         SourceDetails{SourceType: "image", ImageID: p.ImageID, BootVolumeSizeInGBs: orNull(p.BootVolumeGB), KMSKeyID: p.KMSKeyID},
		CreateVnicDetails:     VNICDetails{SubnetID: at.SubnetID, NSGIDs: p.NSGIDs},
		CapacityReservationID: &at.ReservationID, FreeformTags: p.FreeformTags, DefinedTags: p.DefinedTags,
		IsPvEncryptionInTransitEnabled: p.EncryptInTransit,
		Metadata: lo.OmitByValues(lo.Assign(p.Metadata, map[string]string{
			"ssh_authorized_keys": p.SSHKey, "oke-initial-node-labels": strings.Join(labels, ","),
		}), []string{""}),
	}
	if p.OCPUs > 0 {
		r.ShapeConfig = &ShapeConfig{OCPUs: p.OCPUs, MemoryGB: p.MemoryGB}
	}
	if len(at.FaultDomains) > 0 {
		r.FaultDomain = FaultDomainName(at.FaultDomains[0])
	}
	if at.Preemptible {
		r.PreemptibleInstanceConfig = &PreemptibleConfig{}
		r.PreemptibleInstanceConfig.PreemptionAction.Type, r.Metadata["oke-is-preemptible"] = "TERMINATE", "true"
	}
	if len(p.PodSubnetIDs) > 0 {
		maps.Copy(r.Metadata, map[string]string{
			"oke-native-pod-networking": "true", "oke-max-pods": strconv.Itoa(p.MaxPods),
			"pod-subnets": strings.Join(p.PodSubnetIDs, ","), "pod-nsgids": strings.Join(p.PodNSGIDs, ","),
		})
	}
	return r
}

// listNodePools leaves out each pool's metadata and nodes, as OKE does.
func (s *Sim) listNodePools(c *call) reply {
	return list(s, c, lo.FilterMap(s.nodePools, func(p *NodePool, _ int) (object, bool) {
		return s.summarize(p), c.wants("compartmentId", p.CompartmentID) && c.wants("clusterId", p.ClusterID)
	}))
}

func (s *Sim) getNodePool(c *call) reply {
	p := s.nodePool(c.id)
	if p == nil {
		return notFound()
	}
	body := s.summarize(p)
	body["nodeMetadata"] = p.Metadata
	body["nodes"] = lo.Map(s.membersOf(p), func(in *instance, _ int) object {
		return object{
			"id": in.ID, "name": in.Name, "nodePoolId": p.ID, "availabilityDomain": ADName(in.AD), "subnetId": in.SubnetID,
			"lifecycleState": "ACTIVE", "privateIp": in.PrivateIP, "publicIp": lo.Ternary(in.PublicIP, new("192.0.2.1"), nil),
		}
	})
	return ok(body)
}

func (s *Sim) summarize(p *NodePool) object {
	image, _ := s.image(p.ImageID)
	shape, _ := s.shape(p.Shape)
	pods := object{"cniType": "FLANNEL_OVERLAY"}
	if len(p.PodSubnetIDs) > 0 {
		pods = object{"cniType": "OCI_VCN_IP_NATIVE", "maxPodsPerNode": p.MaxPods, "podSubnetIds": p.PodSubnetIDs, "podNsgIds": p.PodNSGIDs}
	}
	return object{
		"id": p.ID, "name": p.Name, "clusterId": p.ClusterID, "compartmentId": p.CompartmentID, "lifecycleState": "ACTIVE",
		"kubernetesVersion": s.cluster.Version, "sshPublicKey": orNull(p.SSHKey),
		"nodeShape": p.Shape, "nodeShapeConfig": object{"ocpus": cmp.Or(p.OCPUs, shape.OCPUs), "memoryInGBs": cmp.Or(p.MemoryGB, shape.MemoryGB)},
		"nodeImageId": p.ImageID, "nodeImageName": image.Name,
		"nodeSource":        object{"sourceType": "IMAGE", "imageId": p.ImageID, "sourceName": image.Name},
		"nodeSourceDetails": object{"sourceType": "IMAGE", "imageId": p.ImageID, "bootVolumeSizeInGBs": orNull(p.BootVolumeGB)},
		"initialNodeLabels": lo.Map(slices.Sorted(maps.Keys(p.Labels)), func(key string, _ int) object { return object{"key": key, "value": p.Labels[key]} }),
		"subnetIds":         lo.Uniq(lo.Map(p.Placements, func(at Placement, _ int) string { return at.SubnetID })),
		"nodeConfigDetails": object{
			"size": p.size, "nsgIds": p.NSGIDs, "kmsKeyId": orNull(p.KMSKeyID), "isPvEncryptionInTransitEnabled": p.EncryptInTransit,
			"freeformTags": p.FreeformTags, "definedTags": p.DefinedTags, "nodePoolPodNetworkOptionDetails": pods,
			"placementConfigs": lo.Map(p.Placements, func(at Placement, _ int) object { return at.wire() }),
		},
	}
}

func (at Placement) wire() object {
	return object{
		"availabilityDomain": ADName(at.AD), "subnetId": at.SubnetID, "capacityReservationId": orNull(at.ReservationID),
		"faultDomains":          lo.Map(at.FaultDomains, func(fd, _ int) string { return FaultDomainName(fd) }),
		"preemptibleNodeConfig": lo.Ternary(at.Preemptible, object{"preemptionAction": object{"type": "TERMINATE", "isPreserveBootVolume": false}}, nil),
	}
}
