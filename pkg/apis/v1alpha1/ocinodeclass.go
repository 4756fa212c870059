package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OCINodeClass describes the OCI instances that a NodePool launches.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=ocinodeclasses,scope=Cluster,shortName=onc,categories=karpenter
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type OCINodeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec OCINodeClassSpec `json:"spec"`
	// +optional
	Status OCINodeClassStatus `json:"status,omitzero"`
}

// OCINodeClassList is a list of OCINodeClasses.
//
// +kubebuilder:object:root=true
type OCINodeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OCINodeClass `json:"items"`
}

// OCINodeClassSpec is what the user asks for.
//
// +kubebuilder:validation:XValidation:rule="!has(self.image) || !has(self.image.family) || self.image.family != 'Custom' || (has(self.userData) && size(self.userData) > 0)",message="image.family Custom needs userData that joins the node to the cluster"
// +kubebuilder:validation:XValidation:rule="[has(self.capacityReservationSelectorTerms) && size(self.capacityReservationSelectorTerms) > 0, has(self.placementGroupSelectorTerms) && size(self.placementGroupSelectorTerms) > 0, has(self.computeClusterSelectorTerms) && size(self.computeClusterSelectorTerms) > 0].filter(x, x).size() <= 1",message="give at most one of capacityReservationSelectorTerms, placementGroupSelectorTerms and computeClusterSelectorTerms"
type OCINodeClassSpec struct {
	// The subnets of the nodes. A launch uses one that serves its availability domain, and moves on when it is full.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	SubnetSelectorTerms []SelectorTerm `json:"subnetSelectorTerms"`
	// The compartment of the instances. The default is the cluster's.
	// +kubebuilder:validation:Pattern=`^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	CompartmentID string `json:"compartmentID,omitempty"`
	// The network security groups of the nodes. OCI allows five.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	NetworkSecurityGroupSelectorTerms []SelectorTerm `json:"networkSecurityGroupSelectorTerms,omitempty"`
	// Gives each node a public address. The subnets must be public.
	// +optional
	AssignPublicIP bool `json:"assignPublicIP,omitempty"`
	// Where pods get their addresses. A cluster with VCN-native pod networking needs it; others ignore it.
	// +optional
	PodNetwork PodNetwork `json:"podNetwork,omitzero"`
	// The operating system of the nodes.
	// +kubebuilder:default={}
	// +optional
	Image Image `json:"image,omitzero"`
	// The sizes in which flexible shapes are offered.
	// +optional
	Flex Flex `json:"flex,omitzero"`
	// The boot volume. The root file system is grown to fill it.
	// +optional
	BootVolume BootVolume `json:"bootVolume,omitzero"`
	// Further volumes, which are made with each instance and deleted with it. They count against its limit of attachments.
	// +kubebuilder:validation:MaxItems=10
	// +optional
	BlockVolumes []BlockVolume `json:"blockVolumes,omitempty"`
	// With `Ephemeral`, a shape's local disks hold the kubelet's files, images and logs. The default leaves them alone.
	// +optional
	LocalNVMe LocalNVMePolicy `json:"localNVMe,omitempty"`
	// Shielded and confidential instances, and SMT. Only the shapes that support the choice are offered.
	// +optional
	Platform Platform `json:"platform,omitzero"`
	// Huge pages to reserve on each node. They are taken off its allocatable memory.
	// +optional
	HugePages HugePages `json:"hugepages,omitzero"`
	// Cluster placement groups to launch into, one for each availability domain. Other domains are not offered.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	PlacementGroupSelectorTerms []SelectorTerm `json:"placementGroupSelectorTerms,omitempty"`
	// Compute clusters to launch into, one for each availability domain. Only shapes with RDMA are offered.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	ComputeClusterSelectorTerms []SelectorTerm `json:"computeClusterSelectorTerms,omitempty"`
	// Capacity reservations to offer under the capacity type `reserved`.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	CapacityReservationSelectorTerms []SelectorTerm `json:"capacityReservationSelectorTerms,omitempty"`
	// Kubelet settings. Karpenter's prediction of a node's allocatable resources follows them.
	// +optional
	Kubelet Kubelet `json:"kubelet,omitzero"`
	// A shell script, cloud-config or MIME multipart that runs before the node joins. With the image family
	// `Custom` it is a Go template, and the whole of the user data.
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	UserData string `json:"userData,omitempty"`
	// A script that runs once, as root, after the kubelet has been started. Without a `#!` line, bash runs it.
	// +kubebuilder:validation:MaxLength=262144
	// +optional
	PostJoinScript string `json:"postJoinScript,omitempty"`
	// Public keys that may log in over SSH.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=8192
	// +optional
	SSHAuthorizedKeys []string `json:"sshAuthorizedKeys,omitempty"`
	// Further instance metadata. Keys that the provider sets itself are refused.
	// +kubebuilder:validation:MaxProperties=100
	// +optional
	Metadata map[string]string `json:"metadata,omitempty"`
	// Freeform tags of the instances: at most six, since OCI allows ten and the provider uses four.
	// +optional
	FreeformTags map[string]string `json:"freeformTags,omitempty"`
	// Defined tags of the instances, by namespace and key. Both must exist in the tenancy.
	// +optional
	DefinedTags map[string]map[string]string `json:"definedTags,omitempty"`
	// A defined tag whose value on each instance is the name of its NodePool, for OCI's cost reports. It must exist in the tenancy.
	// +optional
	NodePoolTag *DefinedTagKey `json:"nodePoolTag,omitempty"`
	// Oracle Cloud Agent plugins to turn on or off.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	AgentPlugins []AgentPlugin `json:"agentPlugins,omitempty"`
	// Overrides of the image's launch options.
	// +optional
	LaunchOptions LaunchOptions `json:"launchOptions,omitzero"`
	// Shapes to launch ahead of cheaper ones.
	// +optional
	ShapePreference ShapePreference `json:"shapePreference,omitzero"`
	// The most that one node may cost an hour, in USD, such as `"2.50"`. Running nodes that cost more stay.
	// +kubebuilder:validation:MaxLength=20
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]*[.]?[0-9]+$') && self.matches('[1-9]')",message="give a positive number of US dollars, in quotes and with no currency sign, such as '2.50'"
	// +optional
	MaxHourlyPrice string `json:"maxHourlyPrice,omitempty"`
	// How spot launches are spread.
	// +optional
	Spot Spot `json:"spot,omitzero"`
	// Stopped on-demand nodes, which start faster than new ones boot. Only their volumes are billed.
	// +optional
	Standby Standby `json:"standby,omitzero"`
	// What happens to a node that is due for maintenance or has drifted.
	// +optional
	Disruption Disruption `json:"disruption,omitzero"`
}

// SelectorTerm finds OCI resources by exactly one of id, name and tags. A list of terms selects what any of them finds.
//
// +kubebuilder:validation:XValidation:rule="[has(self.id), has(self.name), has(self.tags)].exists_one(x, x)",message="give exactly one of id, name and tags"
// +kubebuilder:validation:XValidation:rule="!(has(self.id) && has(self.compartmentID))",message="compartmentID goes with name or tags; an id needs none"
type SelectorTerm struct {
	// The OCID.
	// +kubebuilder:validation:Pattern=`^ocid1\.[a-z0-9._-]+$`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	ID string `json:"id,omitempty"`
	// The exact display name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	// +optional
	Name string `json:"name,omitempty"`
	// Tags that must all be present. A key `namespace.key` is a defined tag; the value `*` matches any value.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=20
	// +optional
	Tags map[string]string `json:"tags,omitempty"`
	// The compartment to search. The default is the NodeClass's and the cluster's.
	// +kubebuilder:validation:Pattern=`^ocid1\.(compartment|tenancy)\.[a-z0-9._-]+$`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	CompartmentID string `json:"compartmentID,omitempty"`
}

// PodNetwork is the network of VCN-native pods.
type PodNetwork struct {
	// The subnets of the pods.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	SubnetSelectorTerms []SelectorTerm `json:"subnetSelectorTerms,omitempty"`
	// The network security groups of the pods. OCI allows five.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	NetworkSecurityGroupSelectorTerms []SelectorTerm `json:"networkSecurityGroupSelectorTerms,omitempty"`
	// Secondary VNICs with subnets and security groups of their own, in place of the two other fields. A node takes a pod
	// for each of their addresses, and sizes with too few VNICs are not offered.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	VNICs []PodVNIC `json:"vnics,omitempty"`
}

// BootVolume describes a node's boot volume.
type BootVolume struct {
	// From 50Gi, the default, to 32Ti. It is rounded up to whole Gi.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && quantity(self).compareTo(quantity('50Gi')) >= 0 && quantity(self).compareTo(quantity('32Ti')) <= 0",message="give a size from 50Gi to 32Ti, with its unit"
	// +optional
	Size *resource.Quantity `json:"size,omitempty"`
	// Performance units: 10, the default, to 120 in steps of 10.
	// +kubebuilder:validation:Minimum=10
	// +kubebuilder:validation:Maximum=120
	// +kubebuilder:validation:MultipleOf=10
	// +optional
	VPUsPerGB int32 `json:"vpusPerGB,omitempty"`
	// The OCID of the Vault key that encrypts the volume. The default is a key that Oracle manages.
	// +kubebuilder:validation:Pattern=`^(ocid1\.key\.[a-z0-9._-]+)?$`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	KMSKeyID string `json:"kmsKeyID,omitempty"`
	// Encrypts traffic to paravirtualized volumes. Bare metal has none, so it is not offered with this.
	// +optional
	EncryptInTransit bool `json:"encryptInTransit,omitempty"`
}

// AgentPlugin is the state of one Oracle Cloud Agent plugin.
type AgentPlugin struct {
	// The plugin's name as OCI spells it, such as `Bastion`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	Name string `json:"name"`
	// Whether it runs. The default is true.
	// +optional
	Enabled *bool `json:"enabled,omitempty"`
}

// LaunchOptions are OCI's launch options. What is left out comes from the image.
type LaunchOptions struct {
	// How the boot volume is attached.
	// +kubebuilder:validation:Enum=ISCSI;SCSI;IDE;VFIO;PARAVIRTUALIZED
	// +optional
	BootVolumeType string `json:"bootVolumeType,omitempty"`
	// How block volumes are attached.
	// +kubebuilder:validation:Enum=ISCSI;SCSI;IDE;VFIO;PARAVIRTUALIZED
	// +optional
	RemoteDataVolumeType string `json:"remoteDataVolumeType,omitempty"`
	// The firmware.
	// +kubebuilder:validation:Enum=BIOS;UEFI_64
	// +optional
	Firmware string `json:"firmware,omitempty"`
	// The kind of network interface.
	// +kubebuilder:validation:Enum=E1000;VFIO;PARAVIRTUALIZED
	// +optional
	NetworkType string `json:"networkType,omitempty"`
	// Whether volumes keep their device paths across reboots.
	// +optional
	ConsistentVolumeNaming *bool `json:"consistentVolumeNaming,omitempty"`
}

// Spot tunes the choice among spot capacity pools, and limits how much is bought from them.
type Spot struct {
	// Launches are spread over the capacity pools that cost at most this much more than the cheapest. The default is 30.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	PriceTolerancePercent *int32 `json:"priceTolerancePercent,omitempty"`
	// The most of each NodePool's vCPUs that may be spot, in percent. The rest is launched on-demand. It binds only
	// NodePools that allow on-demand. The default is 100.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	MaxPercent *int32 `json:"maxPercent,omitempty"`
	// The same for any one capacity pool. The default is 100.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	MaxPoolPercent *int32 `json:"maxPoolPercent,omitempty"`
	// The least of each Deployment and StatefulSet of two replicas or more that is kept off spot, in percent and rounded
	// up. It binds only NodePools that allow on-demand. The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	MinOnDemandReplicasPercent *int32 `json:"minOnDemandReplicasPercent,omitempty"`
}

// Policy is what to do with a node that should go.
type Policy string

// The policies.
const (
	// PolicyReplace launches a replacement and then drains the node.
	PolicyReplace Policy = "Replace"
	// PolicyCordon keeps new pods away, and removes the node once it is empty.
	PolicyCordon Policy = "Cordon"
	// PolicyIgnore does nothing.
	PolicyIgnore Policy = "Ignore"
)

// Disruption holds the policies for advisory events.
type Disruption struct {
	// For OCI maintenance events. The default is `Replace`.
	// +kubebuilder:validation:Enum=Replace;Cordon;Ignore
	// +optional
	Maintenance Policy `json:"maintenance,omitempty"`
	// For drifted nodes. The default is `Replace`.
	// +kubebuilder:validation:Enum=Replace;Cordon
	// +optional
	Drift Policy `json:"drift,omitempty"`
	// How long before its maintenance window a node is evacuated, whatever runs on it. A DrainGroup's member then waits only for a slot. The default is `30m`.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(s|m|h)){1,3}$`
	// +optional
	DrainBefore *metav1.Duration `json:"drainBefore,omitempty"`
	// Moves the maintenance of a node that is still waiting to a later window, where OCI allows it.
	// +optional
	PostponeMaintenance bool `json:"postponeMaintenance,omitempty"`
}
