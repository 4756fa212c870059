package ocisim

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

const maxLaunchVolumes = 10

// VolumeAttachment is a volume that a launch makes and attaches.
type VolumeAttachment struct {
	Type             string `json:"type"`
	Device           string `json:"device"`
	AgentLogsIn      bool   `json:"isAgentAutoIscsiLoginEnabled"`
	EncryptInTransit bool   `json:"isPvEncryptionInTransitEnabled"`
	Create           struct {
		CreationType  string `json:"volumeCreationType"`
		DisplayName   string `json:"displayName"`
		CompartmentID string `json:"compartmentId"`
		KMSKeyID      string `json:"kmsKeyId"`
		SizeGB        int    `json:"sizeInGBs"`
		VPUsPerGB     *int   `json:"vpusPerGB"`
	} `json:"launchCreateVolumeDetails"`
}

// Volume is a block volume. Fields left empty get defaults.
type Volume struct {
	ID            string    `json:"id"`
	Name          string    `json:"name"`
	CompartmentID string    `json:"compartmentID"`
	SizeGB        int       `json:"sizeGB"`
	Created       time.Time `json:"created"`
	// InstanceID is the instance that it is or was attached to.
	InstanceID string `json:"instanceID,omitempty"`
	// ClonedFrom is the volume of which it is a copy.
	ClonedFrom string `json:"clonedFrom,omitempty"`
	Deleted    bool   `json:"deleted,omitempty"`
	// Multipath says how it is attached. Without it, a volume of 30 VPUs or more stays below its speed.
	Multipath bool `json:"multipath,omitempty"`

	madeAtLaunch bool
}

var (
	consistentDevice = regexp.MustCompile(`^/dev/oracleoci/oraclevd([b-z]|a[a-g])$`)
	sixteenVolumes   = regexp.MustCompile(`^VM\.(Standard\.(E3|E4|A1)\.Flex|(Standard3|Optimized3)\.Flex|(Standard2|DenseIO2|Standard\.E2)\.8)$`)
)

func (in *instance) bareMetal() bool { return strings.HasPrefix(in.Shape, "BM.") }

// attachmentLimit follows Oracle's documentation, in which a burstable instance has four for each eighth of an OCPU.
func (in *instance) attachmentLimit() int {
	return min(lo.Ternary(sixteenVolumes.MatchString(in.Shape), 16, 32), int(32*in.OCPUs*baselineShares[in.Request.baseline()]))
}

func checkVolumes(in *instance) reply {
	all := in.Request.LaunchVolumeAttachments
	if len(all) > min(maxLaunchVolumes, in.attachmentLimit()) {
		return invalid("An instance of this size cannot be launched with %d volumes", len(all))
	}
	for i, a := range all {
		vpus := lo.FromPtrOr(a.Create.VPUsPerGB, 10)
		switch {
		case a.Create.CreationType != "ATTRIBUTES" || a.Create.SizeGB < 50 || a.Create.SizeGB > 32768 || len(a.Create.DisplayName) > 255:
			return invalid("Invalid launchCreateVolumeDetails: a volume is made from attributes, and has 50 to 32768 GB")
		case vpus < 0 || vpus > 120 || vpus%10 != 0:
			return invalid("Invalid vpusPerGB: %d", vpus)
		case a.Type != "iscsi" && (a.Type != "paravirtualized" || in.bareMetal()):
			return invalid("Shape %s does not support %q attachments", in.Shape, a.Type)
		case a.Device == "" && vpus >= 30, a.Device != "" && !consistentDevice.MatchString(a.Device):
			return invalid("Invalid device: %q", a.Device)
		case a.Device != "" && slices.ContainsFunc(all[:i], func(other VolumeAttachment) bool { return other.Device == a.Device }):
			return invalid("The device %s is in use", a.Device)
		case a.Device != "" && !lo.FromPtrOr(in.Request.LaunchOptions.IsConsistentVolumeNamingEnabled, true):
			return invalid("A device cannot be named without consistent volume naming")
		case a.EncryptInTransit && !in.Request.IsPvEncryptionInTransitEnabled:
			return invalid("The instance does not support encryption in transit")
		case a.Create.KMSKeyID != "" && !strings.HasPrefix(a.Create.KMSKeyID, "ocid1.key."):
			return relatedNotFound("key", a.Create.KMSKeyID)
		}
	}
	return pass
}

// makeVolumes runs as a launch is accepted, so that one which fails later leaves its volumes too.
func (s *Sim) makeVolumes(in *instance) {
	for _, a := range in.Request.LaunchVolumeAttachments {
		s.volumes = append(s.volumes, &Volume{
			ID: s.newID("volume"), Name: a.Create.DisplayName, CompartmentID: cmp.Or(a.Create.CompartmentID, in.CompartmentID),
			SizeGB: a.Create.SizeGB, Created: time.Now(), InstanceID: in.ID, madeAtLaunch: true,
			// Oracle's "Configuring Attachments to Ultra High Performance Volumes": on a smaller VM the attachment still succeeds.
			Multipath: lo.FromPtr(a.Create.VPUsPerGB) >= 30 && (in.bareMetal() || in.OCPUs >= 16),
		})
	}
}

// AddVolume adds a volume that someone else made, and returns its OCID.
func (s *Sim) AddVolume(v Volume) string {
	defer s.lock()()
	v.ID, v.CompartmentID, v.SizeGB = s.newID("volume"), cmp.Or(v.CompartmentID, CompartmentID), cmp.Or(v.SizeGB, 50)
	v.Created = cmp.Or(v.Created, time.Now().Add(-time.Hour))
	s.volumes = append(s.volumes, &v)
	return v.ID
}

// LiveVolumes returns the block volumes that have not been deleted.
func (st State) LiveVolumes() []Volume {
	return lo.Reject(st.Volumes, func(v Volume, _ int) bool { return v.Deleted })
}

func (s *Sim) volume(id string) *Volume {
	v, _ := lo.Find(s.volumes, func(v *Volume) bool { return v.ID == id })
	return v
}

func (s *Sim) attached(v *Volume) bool {
	in := s.byID[v.InstanceID]
	return in != nil && in.State != Terminated
}

// decideOnVolumes reads what a call to terminate says about the volumes that were made with the instance.
func (in *instance) decideOnVolumes(c *call) reply {
	const parameter = "preserveDataVolumesCreatedAtLaunch"
	if len(in.Request.LaunchVolumeAttachments) > 0 && !c.query.Has(parameter) {
		return invalid("Invalid instance: %s (You must specify a value for %s to terminate the instance.)", in.ID, parameter)
	}
	// A call that comes after the instance has begun to end changes nothing.
	if in.Alive() {
		in.deletesVolumes = c.query.Get(parameter) == "false"
	}
	return pass
}

// endVolumes runs as an instance ends. Only a call to terminate is known to delete its volumes.
func (s *Sim) endVolumes(in *instance) {
	if in.deletesVolumes || in.TerminatedBy != ByAPI && s.behaviours.EndingDeletesVolumes {
		for _, v := range s.volumes {
			v.Deleted = v.Deleted || v.madeAtLaunch && v.InstanceID == in.ID
		}
	}
}

func (s *Sim) listVolumes(c *call) reply {
	var items []object
	for _, v := range s.volumes {
		if !c.wants("compartmentId", v.CompartmentID) || !c.wants("displayName", v.Name) {
			continue
		}
		o := object{
			"id": v.ID, "displayName": v.Name, "compartmentId": v.CompartmentID, "sizeInGBs": v.SizeGB, "sizeInMBs": v.SizeGB * 1024,
			"timeCreated": stamp(v.Created), "lifecycleState": lo.Ternary(v.Deleted, "TERMINATED", "AVAILABLE"),
		}
		if v.ClonedFrom != "" {
			o["sourceDetails"] = object{"type": "volume", "id": v.ClonedFrom}
		}
		items = append(items, o)
	}
	return list(s, c, items)
}

func (s *Sim) listVolumeAttachments(c *call) reply {
	var items []object
	for i, v := range s.volumes {
		if in := s.byID[v.InstanceID]; in != nil && c.wants("compartmentId", in.CompartmentID) && c.wants("volumeId", v.ID) && c.wants("instanceId", in.ID) {
			items = append(items, object{
				"id": fmt.Sprint("ocid1.volumeattachment.oc1.phx.sim", i), "attachmentType": lo.Ternary(in.bareMetal(), "iscsi", "paravirtualized"),
				"volumeId": v.ID, "instanceId": in.ID, "compartmentId": in.CompartmentID, "availabilityDomain": ADName(in.AD),
				"timeCreated": stamp(v.Created), "lifecycleState": lo.Ternary(s.attached(v), "ATTACHED", "DETACHED"), "isMultipath": v.Multipath,
			})
		}
	}
	return list(s, c, items)
}

func (s *Sim) deleteVolume(c *call) reply {
	switch v := s.volume(c.id); {
	case v == nil || v.Deleted:
		return notFound()
	case s.attached(v):
		return refuse(http.StatusConflict, "Conflict", "Volume %s is attached to an instance, and cannot be deleted.", v.ID)
	default:
		v.Deleted = true
		return reply{status: http.StatusNoContent}
	}
}
