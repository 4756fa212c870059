package oci

import (
	"context"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// LaunchRequest is everything that is sent to launch one instance.
type LaunchRequest struct {
	Name          string
	CompartmentID string
	Domain        string
	// FaultDomain is left to OCI when empty.
	FaultDomain string
	Shape       string
	// Flex is nil for a shape of fixed size.
	Flex          *FlexSize
	Preemptible   bool
	ReservationID string

	ImageID          string
	BootVolumeGB     int64
	VPUsPerGB        int64
	KMSKeyID         string
	EncryptInTransit bool

	SubnetID       string
	SecurityGroups []string
	PublicIP       bool
	IPv6           bool

	Metadata     map[string]string
	FreeformTags map[string]string
	DefinedTags  map[string]map[string]string
	AgentPlugins []AgentPlugin
	Options      LaunchOptions

	// The retry token is a hash of the request as JSON. These fields are left out of that when they are unset, so that a
	// launch keeps its token across an upgrade. Any further field must be too.
	Volumes          []LaunchVolume `json:",omitempty"`
	Platform         Platform       `json:",omitzero"`
	PlacementGroupID string         `json:",omitempty"`
	ComputeClusterID string         `json:",omitempty"`
}

// FlexSize is the size of an instance of a flexible shape.
type FlexSize struct {
	OCPUs, MemoryGB, NVMes int
	Baseline               string
}

// AgentPlugin turns one Oracle Cloud Agent plugin on or off.
type AgentPlugin struct {
	Name    string
	Enabled bool
}

// LaunchOptions override the image's.
type LaunchOptions struct {
	BootVolumeType         string
	RemoteDataVolumeType   string
	Firmware               string
	NetworkType            string
	ConsistentVolumeNaming *bool
}

// Launched is an accepted launch. The instance may yet fail to appear.
type Launched struct {
	Instance
	WorkRequestID string
}

// Launch makes one launch call. Repeating it with the same token and request never makes a second instance.
//
// The call may have to queue for the rate limit. If wanted reports false when its turn comes, it is not sent, and
// the error is of class Throttled with no status.
func (c *Client) Launch(ctx context.Context, r LaunchRequest, token string, wanted func() bool) (Launched, error) {
	resp, err := once(ctx, c, c.launches.of(r.Shape, wanted), c.compute.LaunchInstance, core.LaunchInstanceRequest{
		LaunchInstanceDetails: r.details(), OpcRetryToken: &token,
	})
	if err == nil && lo.FromPtr(resp.Id) == "" {
		err = &Error{Op: "LaunchInstance", Class: Uncertain, Message: "the answer names no instance"}
	}
	return Launched{Instance: instanceFrom(resp.Instance), WorkRequestID: lo.FromPtr(resp.OpcWorkRequestId)}, err
}

func (r LaunchRequest) details() core.LaunchInstanceDetails {
	d := core.LaunchInstanceDetails{
		DisplayName:        &r.Name,
		CompartmentId:      &r.CompartmentID,
		AvailabilityDomain: &r.Domain,
		FaultDomain:        lo.EmptyableToPtr(r.FaultDomain),
		Shape:              &r.Shape,
		SourceDetails: core.InstanceSourceViaImageDetails{
			ImageId:             &r.ImageID,
			BootVolumeSizeInGBs: &r.BootVolumeGB,
			BootVolumeVpusPerGB: &r.VPUsPerGB,
			KmsKeyId:            lo.EmptyableToPtr(r.KMSKeyID),
		},
		IsPvEncryptionInTransitEnabled: lo.EmptyableToPtr(r.EncryptInTransit),
		// No hostname label: it must be unique in the subnet, and a clash fails the launch after it was accepted.
		CreateVnicDetails: &core.CreateVnicDetails{
			SubnetId:            &r.SubnetID,
			NsgIds:              r.SecurityGroups,
			AssignPublicIp:      &r.PublicIP,
			AssignIpv6Ip:        lo.EmptyableToPtr(r.IPv6),
			SkipSourceDestCheck: new(true),
		},
		InstanceOptions: &core.InstanceOptions{AreLegacyImdsEndpointsDisabled: new(true)},
		Metadata:        r.Metadata,
		FreeformTags:    r.FreeformTags,

		PlatformConfig:          r.Platform.details(),
		ClusterPlacementGroupId: lo.EmptyableToPtr(r.PlacementGroupID),
		ComputeClusterId:        lo.EmptyableToPtr(r.ComputeClusterID),
	}
	if len(r.Volumes) > 0 {
		d.LaunchVolumeAttachments = convert(r.Volumes, r.attachment)
	}
	if r.Preemptible {
		d.PreemptibleInstanceConfig = &core.PreemptibleInstanceConfigDetails{
			PreemptionAction: core.TerminatePreemptionAction{PreserveBootVolume: new(false)},
		}
	} else {
		// The empty string opts out of the tenancy's default reservation, which OCI would otherwise use unasked.
		d.CapacityReservationId = &r.ReservationID
	}
	if r.Flex != nil {
		d.ShapeConfig = &core.LaunchInstanceShapeConfigDetails{
			Ocpus:                   new(float32(r.Flex.OCPUs)),
			MemoryInGBs:             new(float32(r.Flex.MemoryGB)),
			Nvmes:                   lo.EmptyableToPtr(r.Flex.NVMes),
			BaselineOcpuUtilization: core.LaunchInstanceShapeConfigDetailsBaselineOcpuUtilizationEnum(r.Flex.Baseline),
		}
	}
	if len(r.DefinedTags) > 0 {
		d.DefinedTags = lo.MapValues(r.DefinedTags, func(tags map[string]string, _ string) map[string]any {
			return lo.MapValues(tags, func(value, _ string) any { return value })
		})
	}
	if len(r.AgentPlugins) > 0 {
		d.AgentConfig = &core.LaunchInstanceAgentConfigDetails{PluginsConfig: convert(r.AgentPlugins, AgentPlugin.details)}
	}
	if o := r.Options; o != (LaunchOptions{}) {
		d.LaunchOptions = &core.LaunchOptions{
			BootVolumeType:                  core.LaunchOptionsBootVolumeTypeEnum(o.BootVolumeType),
			RemoteDataVolumeType:            core.LaunchOptionsRemoteDataVolumeTypeEnum(o.RemoteDataVolumeType),
			Firmware:                        core.LaunchOptionsFirmwareEnum(o.Firmware),
			NetworkType:                     core.LaunchOptionsNetworkTypeEnum(o.NetworkType),
			IsConsistentVolumeNamingEnabled: o.ConsistentVolumeNaming,
		}
	}
	return d
}

func (p AgentPlugin) details() core.InstanceAgentPluginConfigDetails {
	state := lo.Ternary(p.Enabled, core.InstanceAgentPluginConfigDetailsDesiredStateEnabled, core.InstanceAgentPluginConfigDetailsDesiredStateDisabled)
	return core.InstanceAgentPluginConfigDetails{Name: &p.Name, DesiredState: state}
}
