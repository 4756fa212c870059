package ocisim

import "encoding/json"

// DefinedTags maps namespaces to keys to values.
type DefinedTags map[string]map[string]string

// LaunchRequest is the body of a LaunchInstance call. A pointer tells a field that was left out from a zero.
type LaunchRequest struct {
	AvailabilityDomain             string                     `json:"availabilityDomain"`
	CompartmentID                  string                     `json:"compartmentId"`
	FaultDomain                    string                     `json:"faultDomain"`
	DisplayName                    string                     `json:"displayName"`
	Shape                          string                     `json:"shape"`
	ShapeConfig                    *ShapeConfig               `json:"shapeConfig"`
	SourceDetails                  SourceDetails              `json:"sourceDetails"`
	CreateVnicDetails              VNICDetails                `json:"createVnicDetails"`
	CapacityReservationID          *string                    `json:"capacityReservationId"`
	PreemptibleInstanceConfig      *PreemptibleConfig         `json:"preemptibleInstanceConfig"`
	Metadata                       map[string]string          `json:"metadata"`
	ExtendedMetadata               map[string]json.RawMessage `json:"extendedMetadata"`
	FreeformTags                   map[string]string          `json:"freeformTags"`
	DefinedTags                    DefinedTags                `json:"definedTags"`
	InstanceOptions                InstanceOptions            `json:"instanceOptions"`
	AvailabilityConfig             AvailabilityConfig         `json:"availabilityConfig"`
	AgentConfig                    AgentConfig                `json:"agentConfig"`
	LaunchOptions                  LaunchOptions              `json:"launchOptions"`
	IsPvEncryptionInTransitEnabled bool                       `json:"isPvEncryptionInTransitEnabled"`
	LaunchVolumeAttachments        []VolumeAttachment         `json:"launchVolumeAttachments"`
	PlatformConfig                 *PlatformConfig            `json:"platformConfig"`
	PlacementGroupID               string                     `json:"clusterPlacementGroupId"`
	ComputeClusterID               string                     `json:"computeClusterId"`

	// Raw is the body as it was sent, and RetryToken the header opc-retry-token.
	Raw        json.RawMessage `json:"-"`
	RetryToken string          `json:"-"`
}

// ShapeConfig is the size asked of a flexible shape.
type ShapeConfig struct {
	OCPUs    float64 `json:"ocpus"`
	VCPUs    int     `json:"vcpus"`
	MemoryGB float64 `json:"memoryInGBs"`
	Baseline string  `json:"baselineOcpuUtilization"`
	NVMes    int     `json:"nvmes"`
}

// SourceDetails is the image and the boot volume.
type SourceDetails struct {
	SourceType          string `json:"sourceType"`
	ImageID             string `json:"imageId"`
	BootVolumeSizeInGBs *int   `json:"bootVolumeSizeInGBs,omitempty"`
	BootVolumeVpusPerGB *int   `json:"bootVolumeVpusPerGB,omitempty"`
	KMSKeyID            string `json:"kmsKeyId,omitempty"`
}

// VNICDetails is the primary network interface.
type VNICDetails struct {
	SubnetID            string            `json:"subnetId"`
	NSGIDs              []string          `json:"nsgIds"`
	AssignPublicIP      *bool             `json:"assignPublicIp"`
	AssignIPv6IP        bool              `json:"assignIpv6Ip"`
	HostnameLabel       string            `json:"hostnameLabel"`
	SkipSourceDestCheck bool              `json:"skipSourceDestCheck"`
	FreeformTags        map[string]string `json:"freeformTags"`
	DefinedTags         DefinedTags       `json:"definedTags"`
}

// PreemptibleConfig makes an instance preemptible.
type PreemptibleConfig struct {
	PreemptionAction struct {
		Type               string `json:"type"`
		PreserveBootVolume bool   `json:"preserveBootVolume"`
	} `json:"preemptionAction"`
}

// InstanceOptions governs the metadata service.
type InstanceOptions struct {
	AreLegacyImdsEndpointsDisabled bool `json:"areLegacyImdsEndpointsDisabled"`
}

// AvailabilityConfig governs live migration and recovery.
type AvailabilityConfig struct {
	IsLiveMigrationPreferred *bool  `json:"isLiveMigrationPreferred,omitempty"`
	RecoveryAction           string `json:"recoveryAction,omitempty"`
}

// AgentConfig governs the Oracle Cloud Agent.
type AgentConfig struct {
	IsMonitoringDisabled  bool          `json:"isMonitoringDisabled"`
	IsManagementDisabled  bool          `json:"isManagementDisabled"`
	AreAllPluginsDisabled bool          `json:"areAllPluginsDisabled"`
	PluginsConfig         []AgentPlugin `json:"pluginsConfig"`
}

// AgentPlugin switches one plugin of the agent.
type AgentPlugin struct {
	Name         string `json:"name"`
	DesiredState string `json:"desiredState"`
}

// LaunchOptions chooses the emulated hardware.
type LaunchOptions struct {
	BootVolumeType                  string `json:"bootVolumeType,omitempty"`
	Firmware                        string `json:"firmware,omitempty"`
	NetworkType                     string `json:"networkType,omitempty"`
	RemoteDataVolumeType            string `json:"remoteDataVolumeType,omitempty"`
	IsPvEncryptionInTransitEnabled  *bool  `json:"isPvEncryptionInTransitEnabled,omitempty"`
	IsConsistentVolumeNamingEnabled *bool  `json:"isConsistentVolumeNamingEnabled,omitempty"`
}

const fullBaseline = "BASELINE_1_1"

var baselineShares = map[string]float64{fullBaseline: 1, "BASELINE_1_2": 0.5, "BASELINE_1_8": 0.125}

func (r *LaunchRequest) baseline() string {
	if r.ShapeConfig == nil || r.ShapeConfig.Baseline == "" {
		return fullBaseline
	}
	return r.ShapeConfig.Baseline
}

func (r *LaunchRequest) reservation() string {
	if r.CapacityReservationID == nil {
		return ""
	}
	return *r.CapacityReservationID
}

func (r *LaunchRequest) capacityType() CapacityType {
	switch {
	case r.PreemptibleInstanceConfig != nil:
		return Spot
	case r.reservation() != "":
		return Reserved
	}
	return OnDemand
}

// size returns the OCPUs and memory that the request asks of the shape.
func (r *LaunchRequest) size(sh Shape) (ocpus, memoryGB float64) {
	c := r.ShapeConfig
	if c == nil || sh.Name != "" && !sh.Flexible {
		return sh.OCPUs, sh.MemoryGB
	}
	ocpus, memoryGB = c.OCPUs, c.MemoryGB
	if ocpus == 0 {
		ocpus = float64(c.VCPUs) / float64(sh.VCPUsPerOCPU())
	}
	if memoryGB == 0 && sh.MemoryOptions != nil {
		memoryGB = ocpus * sh.MemoryOptions.DefaultPerOCPU
	}
	return ocpus, memoryGB
}
