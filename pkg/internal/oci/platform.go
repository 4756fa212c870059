package oci

import (
	"encoding/json"
	"slices"

	"github.com/oracle/oci-go-sdk/v65/core"
	"github.com/samber/lo"
)

// Platform has the features of the processor and the firmware that a shape allows, or that a launch asks for.
type Platform struct {
	// Type is OCI's name for the kind of hardware, such as AMD_VM.
	Type                                           string
	SecureBoot, MeasuredBoot, Confidential, SMTOff bool
}

// platformFrom allows nothing for a kind of hardware that the SDK could not name in a launch.
func platformFrom(in core.ShapePlatformConfigOptions) Platform {
	if _, known := core.GetMappingLaunchInstancePlatformConfigTypeEnum(string(in.Type)); !known {
		return Platform{}
	}
	return Platform{
		Type:         string(in.Type),
		SecureBoot:   slices.Contains(lo.FromPtr(in.SecureBootOptions).AllowedValues, true),
		MeasuredBoot: slices.Contains(lo.FromPtr(in.MeasuredBootOptions).AllowedValues, true) && slices.Contains(lo.FromPtr(in.TrustedPlatformModuleOptions).AllowedValues, true),
		Confidential: slices.Contains(lo.FromPtr(in.MemoryEncryptionOptions).AllowedValues, true),
		SMTOff:       slices.Contains(lo.FromPtr(in.SymmetricMultiThreadingOptions).AllowedValues, false),
	}
}

// details returns nil if nothing is asked for. The SDK has a struct for each of the nine kinds of hardware, and its
// decoder is the only part of it that picks one by name.
func (p Platform) details() core.LaunchInstancePlatformConfig {
	if p == (Platform{Type: p.Type}) {
		return nil
	}
	type config struct {
		Type         string `json:"type"`
		SecureBoot   bool   `json:"isSecureBootEnabled,omitempty"`
		MeasuredBoot bool   `json:"isMeasuredBootEnabled,omitempty"`
		TPM          bool   `json:"isTrustedPlatformModuleEnabled,omitempty"`
		Confidential bool   `json:"isMemoryEncryptionEnabled,omitempty"`
		SMT          *bool  `json:"isSymmetricMultiThreadingEnabled,omitempty"`
	}
	var launch core.LaunchInstanceDetails
	lo.Must0(json.Unmarshal(lo.Must(json.Marshal(map[string]config{"platformConfig": {
		Type: p.Type, SecureBoot: p.SecureBoot, MeasuredBoot: p.MeasuredBoot, TPM: p.MeasuredBoot, Confidential: p.Confidential,
		SMT: lo.Ternary(p.SMTOff, new(false), nil),
	}})), &launch))
	return launch.PlatformConfig
}
