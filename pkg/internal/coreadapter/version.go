package coreadapter

import (
	"errors"
	"fmt"
	"runtime/debug"

	"golang.org/x/mod/semver"
)

const (
	coreModule = "sigs.k8s.io/karpenter"
	// testedVersion is the minor version of core in go.mod.
	testedVersion = "v1.15"
)

// ErrChanged is wrapped by every error that means that core is not as the provider expects.
var ErrChanged = errors.New("the provider cannot work with this version of Karpenter core; build with " + coreModule + " " + testedVersion)

// CheckVersion refuses a program that was built with a minor version of core which the provider was not tested with.
func CheckVersion(build *debug.BuildInfo) error {
	for _, module := range build.Deps {
		if module.Path != coreModule {
			continue
		}
		version := module.Version
		// A folder has no version, so it passes for the one that it replaces.
		if module.Replace != nil && semver.IsValid(module.Replace.Version) {
			version = module.Replace.Version
		}
		if semver.MajorMinor(version) != testedVersion {
			return fmt.Errorf("this program was built with %s %s, but the provider relies on internals of core and was tested only with %s: "+
				"require that version in go.mod, or accept the risk with settings.acceptUntestedKarpenter", coreModule, version, testedVersion)
		}
	}
	return nil
}
