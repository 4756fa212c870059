// Package placement decides where a NodeClaim is launched next: which type, zone and capacity type, given what is
// available and where the NodePool's other nodes are.
package placement

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// Placement is one instance type and one of its offerings. The launch request, the node's labels and what is unavailable after
// a failure all come from it, so they cannot disagree.
type Placement struct {
	Snapshot *instancetype.Snapshot
	Entry    *instancetype.Entry
	Location *instancetype.Location
	// Type has the NodePool's overlays applied.
	Type *cloudprovider.InstanceType
	// Price is the offering's, with overlays.
	Price float64
	// FaultDomain is the one to ask for. Empty leaves it to OCI, which can then use any that has room.
	FaultDomain string
	SubnetID    string
	// PodSubnetIDs has one subnet for each of the class's PodAttachments.
	PodSubnetIDs []string

	// hookRank is what the distribution's Rank hook said of it.
	hookRank int
	// overLimit says that a service limit had no room for it when that was last read.
	overLimit bool
}

// Labels returns the node's labels, apart from the fault domain.
func (p Placement) Labels() map[string]string { return lo.Assign(p.Entry.Labels, p.Location.Labels()) }

// PodSubnetID is the subnet in which OKE chooses the pods' VNICs. It is empty if OKE is not to do that.
func (p Placement) PodSubnetID() string {
	if len(p.Snapshot.Class.PodVNICs) > 0 {
		return ""
	}
	return lo.FirstOrEmpty(p.PodSubnetIDs)
}

// Stale reports whether its pool has had a failure or a cooldown since it was chosen.
func (p Placement) Stale(now *unavailable.View) bool {
	return now != p.Snapshot.View && !now.SameFor(p.Snapshot.View, p.Location.Key)
}

// Record returns what is kept on the NodeClaim about a launch of the placement.
func (p Placement) Record(now time.Time) Record {
	class, m := p.Snapshot.Class, p.Entry.Machine
	r := Record{
		Time: now.UTC(), InstanceType: p.Entry.Name, Shape: m.Shape.Name, OCPUs: m.OCPUs, MemoryGB: m.MemoryGB, Baseline: m.Baseline, OffGrid: p.Entry.OffGrid,
		Zone: p.Location.Zone.Name, FaultDomain: p.FaultDomain, CapacityType: p.Location.CapacityType,
		CompartmentID: class.CompartmentID, ImageID: p.Entry.Image.ID, ClassHash: class.Hash,
		SubnetID: p.SubnetID, SecurityGroups: resolve.IDs(class.Nodes.SecurityGroups),
		PodSubnetID: p.PodSubnetID(), PodSecurityGroups: resolve.IDs(class.Pods.SecurityGroups), GroupID: p.Location.GroupID,
		RDMAPlugins: class.Groups.ComputeClusters,
	}
	for i, vnic := range class.PodVNICs {
		r.PodVNICs = append(r.PodVNICs, PodVNIC{SubnetID: p.PodSubnetIDs[i], SecurityGroups: resolve.IDs(vnic.SecurityGroups), Addresses: vnic.Addresses})
	}
	if p.Location.Reservation != nil {
		r.ReservationID = p.Location.Reservation.ID
	}
	return r
}

// Record is a Placement as it is stored in an annotation. Users' clusters hold it, so fields can only be added.
type Record struct {
	// Time is when the launch was first asked for.
	Time              time.Time         `json:"time"`
	InstanceType      string            `json:"instanceType"`
	Shape             string            `json:"shape"`
	OCPUs             int               `json:"ocpus"`
	MemoryGB          int               `json:"memoryGB"`
	Baseline          v1alpha1.Baseline `json:"baseline,omitempty"`
	Zone              string            `json:"zone"`
	FaultDomain       string            `json:"faultDomain,omitempty"`
	CapacityType      string            `json:"capacityType"`
	ReservationID     string            `json:"reservationID,omitempty"`
	CompartmentID     string            `json:"compartmentID"`
	ImageID           string            `json:"imageID"`
	ClassHash         string            `json:"nodeClassHash"`
	SubnetID          string            `json:"subnetID"`
	SecurityGroups    []string          `json:"networkSecurityGroupIDs,omitempty"`
	PodSubnetID       string            `json:"podSubnetID,omitempty"`
	PodSecurityGroups []string          `json:"podNetworkSecurityGroupIDs,omitempty"`
	// EditDigest stands for the tags and user data that a distribution's EditLaunch hook gave the launch.
	EditDigest string `json:"editDigest,omitempty"`
	// OffGrid says that the size is an exact fit, which the NodeClass's grid did not have.
	OffGrid bool `json:"offGrid,omitempty"`
	// GroupID is the cluster placement group or the compute cluster.
	GroupID string `json:"groupID,omitempty"`
	// RDMAPlugins says that the launch turns on the agent's RDMA plugins. Earlier releases did not, and a replay of one
	// of their launches must send what they sent.
	RDMAPlugins bool `json:"rdmaPlugins,omitempty"`
	// PodVNICs takes the place of PodSubnetID and PodSecurityGroups.
	PodVNICs []PodVNIC `json:"podVNICs,omitempty"`
	// ClusterUID is the UID of kube-system in the instance's tags. A launch by one of the first releases has none.
	ClusterUID types.UID `json:"clusterUID,omitempty"`
	// Started says that the instance was a standby node, and that Time is when it was started.
	Started bool `json:"started,omitempty"`
}

// PodVNIC is a secondary VNIC that OKE is asked to attach.
type PodVNIC struct {
	SubnetID       string   `json:"subnetID"`
	SecurityGroups []string `json:"networkSecurityGroupIDs,omitempty"`
	Addresses      int      `json:"ipCount"`
}

// PodSubnetIDs returns the subnet of each of the node's pod networks. It is empty unless the pods are VCN-native.
func (r Record) PodSubnetIDs() []string {
	return append(lo.Compact([]string{r.PodSubnetID}), lo.Map(r.PodVNICs, func(v PodVNIC, _ int) string { return v.SubnetID })...)
}

// RecordOf reads a claim's Record. It reports false if no launch has been asked for.
func RecordOf(claim *karpv1.NodeClaim) (Record, bool) {
	var r Record
	err := json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationLaunch]), &r)
	return r, err == nil && r.InstanceType != ""
}

// NodeSize is the size that has to stay listed while the node exists.
func (r Record) NodeSize() instancetype.NodeSize {
	return instancetype.NodeSize{InstanceType: r.InstanceType, OffGrid: r.OffGrid}
}

// Annotation is the value to store.
func (r Record) Annotation() string { return string(lo.Must(json.Marshal(r))) }

// Request describes the launch to the cache.
func (r Record) Request() unavailable.Request {
	return unavailable.Request{
		Key: unavailable.NewKey(r.InstanceType, r.Zone, r.CapacityType), Size: unavailable.Size{OCPUs: r.OCPUs, MemoryGB: r.MemoryGB},
		FaultDomain: r.FaultDomain, CompartmentID: r.CompartmentID, ImageID: r.ImageID, Burstable: r.Baseline != "", GroupID: r.GroupID,
	}
}

func (r Record) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s %s in %s %s", r.CapacityType, r.InstanceType, r.Zone, r.FaultDomain), " ")
}

// NodeSizes returns the sizes in which the claims were launched.
func NodeSizes(claims []*karpv1.NodeClaim) []instancetype.NodeSize {
	return lo.FilterMap(claims, func(claim *karpv1.NodeClaim, _ int) (instancetype.NodeSize, bool) {
		if record, ok := RecordOf(claim); ok {
			return record.NodeSize(), true
		}
		name := claim.Labels[corev1.LabelInstanceTypeStable]
		return instancetype.NodeSize{InstanceType: name}, name != ""
	})
}
