package v1alpha1

import "k8s.io/apimachinery/pkg/api/resource"

// BlockVolume is a volume that is made with an instance, and deleted with it.
type BlockVolume struct {
	// From 50Gi to 32Ti. It is rounded up to whole Gi.
	// +kubebuilder:validation:XValidation:rule="type(self) == string && quantity(self).compareTo(quantity('50Gi')) >= 0 && quantity(self).compareTo(quantity('32Ti')) <= 0",message="give a size from 50Gi to 32Ti, with its unit"
	Size resource.Quantity `json:"size"`
	// Performance units: 0 to 120 in steps of 10. The default is 10.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=120
	// +kubebuilder:validation:MultipleOf=10
	// +optional
	VPUsPerGB *int32 `json:"vpusPerGB,omitempty"`
	// The OCID of the Vault key that encrypts the volume. The default is a key that Oracle manages.
	// +kubebuilder:validation:Pattern=`^(ocid1\.key\.[a-z0-9._-]+)?$`
	// +kubebuilder:validation:MaxLength=255
	// +optional
	KMSKeyID string `json:"kmsKeyID,omitempty"`
	// Where the volume is mounted, as ext4, before the node joins. Without it, the volume is left blank.
	// +kubebuilder:validation:MaxLength=255
	// +optional
	MountPath string `json:"mountPath,omitempty"`
}

// SizeGB is the size in OCI's GB, which are GiB, rounded up.
func (in BlockVolume) SizeGB() int64 { return BootVolume{Size: &in.Size}.SizeGB() }

// LocalNVMePolicy says what is done with a shape's local disks. If it is empty, they are left alone.
//
// +kubebuilder:validation:Enum=Ephemeral
type LocalNVMePolicy string

// LocalNVMeEphemeral makes the local disks the node's ephemeral storage.
const LocalNVMeEphemeral LocalNVMePolicy = "Ephemeral"

// Platform chooses features of the processor and the firmware.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.confidential) && self.confidential && (has(self.secureBoot) && self.secureBoot || has(self.measuredBoot) && self.measuredBoot))",message="OCI does not combine confidential with secureBoot or measuredBoot: choose one kind"
type Platform struct {
	// Lets only signed boot loaders, kernels and drivers run.
	// +optional
	SecureBoot bool `json:"secureBoot,omitempty"`
	// Records the boot in a Trusted Platform Module. Only VMs have it.
	// +optional
	MeasuredBoot bool `json:"measuredBoot,omitempty"`
	// Encrypts the instance's memory. Such instances are on-demand only.
	// +optional
	Confidential bool `json:"confidential,omitempty"`
	// Whether each x86 core runs two threads. The default is true. With false, an OCPU is one vCPU at the same price.
	// +optional
	SMT *bool `json:"smt,omitempty"`
}

// SMTOff reports whether each core is to run one thread.
func (in Platform) SMTOff() bool { return in.SMT != nil && !*in.SMT }

// HugePages is the number of huge pages of each size.
type HugePages struct {
	// Pages of 2 MiB, which pods request as `hugepages-2Mi`.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=4194304
	// +optional
	Pages2Mi int32 `json:"2Mi,omitempty"`
	// Pages of 1 GiB, which pods request as `hugepages-1Gi`. Arm shapes are not offered with these.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=8192
	// +optional
	Pages1Gi int32 `json:"1Gi,omitempty"`
}

// PodVNIC is a secondary VNIC from which VCN-native pods get their addresses.
type PodVNIC struct {
	// The subnets of the VNIC. A launch uses the first that serves its availability domain and is not full.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=30
	SubnetSelectorTerms []SelectorTerm `json:"subnetSelectorTerms"`
	// The network security groups of the VNIC. OCI allows five.
	// +kubebuilder:validation:MaxItems=30
	// +optional
	NetworkSecurityGroupSelectorTerms []SelectorTerm `json:"networkSecurityGroupSelectorTerms,omitempty"`
	// How many pod addresses it has. The default is 32, and a node can have 256 in all.
	// +kubebuilder:validation:Enum=1;2;4;8;16;32;64;128;256
	// +optional
	IPCount int32 `json:"ipCount,omitempty"`
}
