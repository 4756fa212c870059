package oci

import (
	"context"
	"slices"
	"time"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// LaunchVolume is a block volume that a launch makes and attaches.
type LaunchVolume struct {
	Name, Device, KMSKeyID string
	SizeGB, VPUsPerGB      int64
	// ISCSI is for bare metal, which has no paravirtualized attachments. The instance's agent then logs in.
	ISCSI bool
}

func (r LaunchRequest) attachment(v LaunchVolume) core.LaunchAttachVolumeDetails {
	create := core.LaunchCreateVolumeFromAttributes{
		DisplayName: &v.Name, CompartmentId: &r.CompartmentID, SizeInGBs: &v.SizeGB, VpusPerGB: &v.VPUsPerGB, KmsKeyId: lo.EmptyableToPtr(v.KMSKeyID),
	}
	if v.ISCSI {
		return core.LaunchAttachIScsiVolumeDetails{Device: &v.Device, LaunchCreateVolumeDetails: create, IsAgentAutoIscsiLoginEnabled: new(true)}
	}
	return core.LaunchAttachParavirtualizedVolumeDetails{
		Device: &v.Device, LaunchCreateVolumeDetails: create, IsPvEncryptionInTransitEnabled: lo.EmptyableToPtr(r.EncryptInTransit),
	}
}

// Volume is a block volume that has not been deleted.
type Volume struct {
	ID, Name, CompartmentID string
	Created                 time.Time
	// Busy is set while OCI is making or deleting it.
	Busy bool
	// Copied is set for a clone, and for a volume that was restored from a backup or a replica.
	Copied bool
}

// Volumes lists a compartment's block volumes.
func (c *Client) Volumes(ctx context.Context, compartmentID string) ([]Volume, error) {
	return list(func(page *string) ([]Volume, *string, error) {
		resp, err := call(ctx, c, c.storage.ListVolumes, core.ListVolumesRequest{CompartmentId: &compartmentID, Page: page})
		return lo.FilterMap(resp.Items, func(in core.Volume, _ int) (Volume, bool) {
			return Volume{
				ID: lo.FromPtr(in.Id), Name: lo.FromPtr(in.DisplayName), CompartmentID: compartmentID, Created: timeFrom(in.TimeCreated),
				Busy:   in.LifecycleState != core.VolumeLifecycleStateAvailable && in.LifecycleState != core.VolumeLifecycleStateFaulty,
				Copied: in.SourceDetails != nil,
			}, in.LifecycleState != core.VolumeLifecycleStateTerminated
		}), resp.OpcNextPage, c.Denials.observe(activity{"listing block volumes", compartmentID}, err)
	})
}

// Attached reports whether an instance in the volume's compartment has it attached, or is attaching or detaching it.
func (c *Client) Attached(ctx context.Context, v Volume) (bool, error) {
	attachments, err := list(func(page *string) ([]core.VolumeAttachment, *string, error) {
		resp, err := call(ctx, c, c.compute.ListVolumeAttachments, core.ListVolumeAttachmentsRequest{
			CompartmentId: &v.CompartmentID, VolumeId: &v.ID, Page: page,
		})
		return resp.Items, resp.OpcNextPage, c.Denials.observe(activity{"listing volume attachments", v.CompartmentID}, err)
	})
	return slices.ContainsFunc(attachments, func(a core.VolumeAttachment) bool {
		return a.GetLifecycleState() != core.VolumeAttachmentLifecycleStateDetached
	}), err
}

// DeleteVolume deletes a block volume and its data.
func (c *Client) DeleteVolume(ctx context.Context, v Volume) error {
	_, err := once(ctx, c, c.others, c.storage.DeleteVolume, core.DeleteVolumeRequest{VolumeId: &v.ID})
	return c.Denials.observe(activity{"deleting the block volumes of ended instances", v.CompartmentID}, err)
}
