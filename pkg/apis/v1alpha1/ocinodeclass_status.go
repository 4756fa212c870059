package v1alpha1

import (
	"github.com/awslabs/operatorpkg/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Conditions of an OCINodeClass. Ready needs all of them but ConditionNodesJoining and ConditionPermissionsGranted.
const (
	// ConditionClusterReady says that the cluster was found and accepts self-managed nodes.
	ConditionClusterReady = "ClusterReady"
	// ConditionNetworkReady says that the subnets, security groups and placement groups were found and fit together.
	ConditionNetworkReady = "NetworkReady"
	// ConditionImagesReady says that there is an image to launch.
	ConditionImagesReady = "ImagesReady"
	// ConditionShapesReady says that the shapes and reservations could be read.
	ConditionShapesReady = "ShapesReady"
	// ConditionSpecValid says that OCI's limits on tags, metadata and sizes are kept.
	ConditionSpecValid = "SpecValid"
	// ConditionLaunchesAccepted is false for a while after OCI refused a launch for a reason other than capacity.
	ConditionLaunchesAccepted = "LaunchesAccepted"
	// ConditionNodesJoining is false while instances keep starting without becoming nodes.
	ConditionNodesJoining = "NodesJoining"
	// ConditionPermissionsGranted is false while OCI refuses calls that launches do not depend on, such as those that read
	// preemption notices or maintenance events.
	ConditionPermissionsGranted = "PermissionsGranted"
)

// OCINodeClassStatus is what the selectors found, and what cannot be launched at present.
type OCINodeClassStatus struct {
	// The subnets of the nodes.
	// +optional
	Subnets []Resource `json:"subnets,omitempty"`
	// The network security groups of the nodes.
	// +optional
	NetworkSecurityGroups []Resource `json:"networkSecurityGroups,omitempty"`
	// The subnets of VCN-native pods.
	// +optional
	PodSubnets []Resource `json:"podSubnets,omitempty"`
	// The network security groups of VCN-native pods.
	// +optional
	PodNetworkSecurityGroups []Resource `json:"podNetworkSecurityGroups,omitempty"`
	// The cluster placement groups or compute clusters.
	// +optional
	PlacementGroups []Resource `json:"placementGroups,omitempty"`
	// The images. A launch uses the first that fits its shape. While ImagesReady is false, these are the last that were accepted.
	// +optional
	Images []Resource `json:"images,omitempty"`
	// One entry for each configuration of each reservation.
	// +optional
	CapacityReservations []CapacityReservation `json:"capacityReservations,omitempty"`
	// The offerings that are unavailable at present: at most 200 entries, those that last longest.
	// +optional
	UnavailableOfferings []UnavailableOffering `json:"unavailableOfferings,omitempty"`
	// The compartments, other than the cluster's, that may hold instances of the NodeClass. One that it no longer names
	// stays until it is empty.
	// +optional
	CompartmentIDs []string `json:"compartmentIDs,omitempty"`
	// The compartments that may hold block volumes of the NodeClass. One stays until its last volume has been deleted.
	// +optional
	VolumeCompartmentIDs []string `json:"volumeCompartmentIDs,omitempty"`
	// The changes that have left nodes out of date.
	// +optional
	Rollouts []Rollout `json:"rollouts,omitempty"`
	// The standby nodes. The controller has no other record of them.
	// +optional
	StandbyNodes []StandbyNode `json:"standbyNodes,omitempty"`
	// Whether the pods would keep serving if all spot were preempted at once.
	// +optional
	Storm *StormOutlook `json:"storm,omitempty"`
	// Whether the NodeClass can be used, and if not, why.
	// +optional
	Conditions []status.Condition `json:"conditions,omitempty"`
}

// Rollout is the replacement of nodes after a change to the NodeClass, or to what its selectors find.
type Rollout struct {
	// Identifies what the NodeClass launches now.
	Revision string `json:"revision"`
	// The kind of machine on which the change must be proven, if not any: such as `arm64` or `amd64/nvidia` for a new
	// image, and `local-nvme` or `bare-metal` for a NodeClass with further disks.
	// +optional
	Hardware string `json:"hardware,omitempty"`
	// Whether the change has made a working node. Until it has, only the canaries drift.
	Proven bool `json:"proven"`
	// The NodeClaims that drift first.
	// +optional
	Canaries []string `json:"canaries,omitempty"`
}

// Resource is an OCI resource that a selector found.
type Resource struct {
	// The OCID.
	ID string `json:"id"`
	// The display name.
	// +optional
	Name string `json:"name,omitempty"`
	// The zone, for a resource that is bound to one.
	// +optional
	Zone string `json:"zone,omitempty"`
}

// CapacityReservation is the part of a reservation that holds one instance type.
type CapacityReservation struct {
	Resource `json:",inline"`
	// The instance type that is reserved.
	InstanceType string `json:"instanceType"`
	// The fault domain, if the reservation names one.
	// +optional
	FaultDomain string `json:"faultDomain,omitempty"`
	// How many instances are reserved.
	Reserved int32 `json:"reserved"`
	// How many of them were in use at the last reading.
	Used int32 `json:"used"`
}

// UnavailableOffering is something that will not be launched until a given time. A field that is left out
// matches everything.
type UnavailableOffering struct {
	// The shape.
	// +optional
	Shape string `json:"shape,omitempty"`
	// The zone.
	// +optional
	Zone string `json:"zone,omitempty"`
	// The fault domain.
	// +optional
	FaultDomain string `json:"faultDomain,omitempty"`
	// The capacity type.
	// +optional
	CapacityType string `json:"capacityType,omitempty"`
	// Sizes with fewer OCPUs are still tried.
	// +optional
	MinOCPUs int32 `json:"minOCPUs,omitempty"`
	// Sizes with less memory are still tried.
	// +optional
	MinMemoryGB int32 `json:"minMemoryGB,omitempty"`
	// Sizes that are not burstable are still tried.
	// +optional
	BurstableOnly bool `json:"burstableOnly,omitempty"`
	// The subnet or reservation that is unavailable.
	// +optional
	ResourceID string `json:"resourceID,omitempty"`
	// Why, such as `OutOfCapacity`, `ServiceLimit` or `PreemptionStorm`.
	Cause string `json:"cause"`
	// What OCI said.
	// +optional
	Message string `json:"message,omitempty"`
	// When it will be tried again.
	Until metav1.Time `json:"until"`
}

// StatusConditions gives access to the conditions, and keeps Ready in step with them.
func (in *OCINodeClass) StatusConditions(opts ...status.ForOption) status.ConditionSet {
	return status.NewReadyConditions(
		ConditionClusterReady, ConditionNetworkReady, ConditionImagesReady, ConditionShapesReady,
		ConditionSpecValid, ConditionLaunchesAccepted,
	).For(in, opts...)
}

// GetConditions implements status.Object.
func (in *OCINodeClass) GetConditions() []status.Condition { return in.Status.Conditions }

// SetConditions implements status.Object.
func (in *OCINodeClass) SetConditions(conditions []status.Condition) {
	in.Status.Conditions = conditions
}
