package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// HashVersion names the way in which Hash is computed. Hashes of different versions are never compared.
const HashVersion = "v1"

// machine is what of a spec ends up in a running instance. Selectors are not here: drift compares what they find,
// so that widening one replaces nothing. A field added later must be omitted when unset, or every node drifts.
type machine struct {
	CompartmentID     string                       `json:"compartmentID,omitempty"`
	AssignPublicIP    bool                         `json:"assignPublicIP,omitempty"`
	Family            ImageFamily                  `json:"family"`
	BootGB            int64                        `json:"bootGB"`
	VPUsPerGB         int32                        `json:"vpusPerGB"`
	KMSKeyID          string                       `json:"kmsKeyID,omitempty"`
	EncryptInTransit  bool                         `json:"encryptInTransit,omitempty"`
	Kubelet           Kubelet                      `json:"kubelet"`
	UserData          string                       `json:"userData,omitempty"`
	SSHAuthorizedKeys []string                     `json:"sshAuthorizedKeys,omitempty"`
	Metadata          map[string]string            `json:"metadata,omitempty"`
	FreeformTags      map[string]string            `json:"freeformTags,omitempty"`
	DefinedTags       map[string]map[string]string `json:"definedTags,omitempty"`
	NodePoolTag       *DefinedTagKey               `json:"nodePoolTag,omitempty"`
	AgentPlugins      []AgentPlugin                `json:"agentPlugins,omitempty"`
	LaunchOptions     LaunchOptions                `json:"launchOptions"`
	BlockVolumes      []volume                     `json:"blockVolumes,omitempty"`
	LocalNVMe         LocalNVMePolicy              `json:"localNVMe,omitempty"`
	Platform          Platform                     `json:"platform,omitzero"`
	HugePages         HugePages                    `json:"hugepages,omitzero"`
	PostJoinScript    string                       `json:"postJoinScript,omitempty"`
	VNICAddresses     []int32                      `json:"vnicAddresses,omitempty"`
}

// volume is a BlockVolume whose size has one spelling.
type volume struct {
	GB        int64  `json:"gb"`
	VPUsPerGB int32  `json:"vpusPerGB"`
	KMSKeyID  string `json:"kmsKeyID,omitempty"`
	MountPath string `json:"mountPath,omitempty"`
}

func withUnixLines(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

// Hash changes when the spec would build a different machine. Writing out what WithDefaults fills in, reordering
// keys or plugins, or saving the user data with other line endings does not change it.
func (in *OCINodeClass) Hash() string {
	spec := in.Spec.WithDefaults()
	slices.Sort(spec.SSHAuthorizedKeys)
	slices.SortFunc(spec.AgentPlugins, func(a, b AgentPlugin) int { return strings.Compare(a.Name, b.Name) })
	if !spec.Platform.SMTOff() {
		spec.Platform.SMT = nil
	}
	sum := sha256.Sum256(lo.Must(json.Marshal(machine{
		CompartmentID:     spec.CompartmentID,
		AssignPublicIP:    spec.AssignPublicIP,
		Family:            spec.Image.Family,
		BootGB:            spec.BootVolume.SizeGB(),
		VPUsPerGB:         spec.BootVolume.VPUsPerGB,
		KMSKeyID:          spec.BootVolume.KMSKeyID,
		EncryptInTransit:  spec.BootVolume.EncryptInTransit,
		Kubelet:           spec.Kubelet,
		UserData:          withUnixLines(spec.UserData),
		SSHAuthorizedKeys: spec.SSHAuthorizedKeys,
		Metadata:          spec.Metadata,
		FreeformTags:      spec.FreeformTags,
		DefinedTags:       spec.DefinedTags,
		NodePoolTag:       spec.NodePoolTag,
		AgentPlugins:      spec.AgentPlugins,
		LaunchOptions:     spec.LaunchOptions,
		BlockVolumes: lo.Map(spec.BlockVolumes, func(v BlockVolume, _ int) volume {
			return volume{GB: v.SizeGB(), VPUsPerGB: *v.VPUsPerGB, KMSKeyID: v.KMSKeyID, MountPath: v.MountPath}
		}),
		LocalNVMe:      spec.LocalNVMe,
		Platform:       spec.Platform,
		HugePages:      spec.HugePages,
		PostJoinScript: withUnixLines(spec.PostJoinScript),
		VNICAddresses:  lo.Map(spec.PodNetwork.VNICs, func(v PodVNIC, _ int) int32 { return v.IPCount }),
	})))
	return hex.EncodeToString(sum[:12])
}
