package ocisim

import (
	"regexp"
	"slices"

	"github.com/samber/lo"
)

// PlatformOptions is what a shape allows in a launch's platformConfig.
type PlatformOptions struct {
	Type             string         `json:"type"`
	SecureBoot       *AllowedValues `json:"secureBootOptions"`
	MeasuredBoot     *AllowedValues `json:"measuredBootOptions"`
	TPM              *AllowedValues `json:"trustedPlatformModuleOptions"`
	MemoryEncryption *AllowedValues `json:"memoryEncryptionOptions"`
	SMT              *AllowedValues `json:"symmetricMultiThreadingOptions"`
}

// AllowedValues are those of one feature.
type AllowedValues struct {
	Values  []bool `json:"allowedValues"`
	Default bool   `json:"isDefaultEnabled"`
}

func (a *AllowedValues) allows(value bool) bool { return a != nil && slices.Contains(a.Values, value) }

// PlatformConfig is a launch's choice of features.
type PlatformConfig struct {
	Type             string `json:"type"`
	SecureBoot       bool   `json:"isSecureBootEnabled"`
	MeasuredBoot     bool   `json:"isMeasuredBootEnabled"`
	TPM              bool   `json:"isTrustedPlatformModuleEnabled"`
	MemoryEncryption bool   `json:"isMemoryEncryptionEnabled"`
	SMT              *bool  `json:"isSymmetricMultiThreadingEnabled"`
}

func (r *LaunchRequest) smtOff() bool { return !lo.FromPtrOr(lo.FromPtr(r.PlatformConfig).SMT, true) }

// Oracle's documentation names these shapes.
var (
	shieldedShape     = regexp.MustCompile(`^(VM\.(Standard3|Optimized3|Standard\.E[3-6])\.Flex|BM\.(Standard\.E[3-6]\.\d+|Standard3\.64|Optimized3\.36))$`)
	confidentialShape = regexp.MustCompile(`^[VB]M\.Standard\.E[3-6]\.`)
	newKernelShape    = regexp.MustCompile(`^VM\.Standard\.E[56]\.`)
)

func (sh Shape) platform(kind string) Shape {
	sh.PlatformOptions = &PlatformOptions{Type: kind, SMT: &AllowedValues{Values: []bool{true, false}, Default: true}}
	return sh
}

// withDocumentedFeatures adds the shielded and confidential features to a shape whose options are silent about them, as
// the built-in ones and those of some published catalogs are.
func withDocumentedFeatures(sh Shape, _ int) Shape {
	if sh.PlatformOptions == nil || sh.PlatformOptions.SecureBoot != nil {
		return sh
	}
	offered := func(is bool) *AllowedValues { return &AllowedValues{Values: lo.Uniq([]bool{is, false})} }
	options, shielded := *sh.PlatformOptions, shieldedShape.MatchString(sh.Name)
	options.SecureBoot, options.TPM, options.MeasuredBoot = offered(shielded), offered(shielded), offered(shielded && sh.Flexible)
	options.MemoryEncryption = offered(confidentialShape.MatchString(sh.Name))
	sh.PlatformOptions = &options
	return sh
}

func checkPlatform(in *instance) reply {
	want, has := in.Request.PlatformConfig, lo.FromPtr(in.shape.PlatformOptions)
	if want == nil {
		return pass
	}
	shielded := want.SecureBoot || want.MeasuredBoot || want.TPM
	switch {
	case want.Type != has.Type:
		return invalid("Invalid platformConfig type %q for shape %s", want.Type, in.Shape)
	case want.SecureBoot && !has.SecureBoot.allows(true), want.MeasuredBoot && !has.MeasuredBoot.allows(true), want.TPM && !has.TPM.allows(true),
		want.MemoryEncryption && !has.MemoryEncryption.allows(true), want.SMT != nil && !has.SMT.allows(*want.SMT):
		return invalid("Invalid platformConfig: %s does not have one of the features", in.Shape)
	case !in.bareMetal() && want.MeasuredBoot != want.TPM:
		return invalid("Invalid platformConfig: a virtual machine has measured boot and the TPM together")
	case (shielded || want.MemoryEncryption) && in.Request.LaunchOptions.Firmware == "BIOS":
		return invalid("Invalid platformConfig: these features need UEFI firmware")
	case shielded && in.image.BaseImageID != "":
		return invalid("Invalid platformConfig: a shielded instance cannot use a custom image")
	case want.MemoryEncryption && (shielded || in.CapacityType != OnDemand):
		return invalid("Invalid platformConfig: a confidential instance cannot be shielded, preemptible or reserved")
	case want.MemoryEncryption && newKernelShape.MatchString(in.Shape) && !in.image.Ubuntu() && in.image.OracleLinux() < 9:
		return invalid("Invalid platformConfig: the image does not support confidential computing on %s", in.Shape)
	case in.Request.baseline() != fullBaseline:
		return invalid("Invalid platformConfig: a burstable instance takes none")
	}
	return pass
}
