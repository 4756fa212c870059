// Package hookcall calls a distribution's hooks, and turns whatever goes wrong in one into an error.
package hookcall

import (
	"errors"
	"fmt"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/hooks"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// ErrFailed is wrapped by every failure of a hook. Calling it again for the same NodeClaim is not expected to help.
var ErrFailed = errors.New("a hook failed")

// Run calls one hook by its name in hooks.Hooks.
func Run(name string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %s panicked: %v", ErrFailed, name, cause)
		}
	}()
	if err := call(); err != nil {
		// The hook's error is not wrapped, since core would take some kinds of error for the provider's own verdict.
		return fmt.Errorf("%w: %s: %s", ErrFailed, name, err.Error())
	}
	return nil
}

// Offering describes a machine to a hook.
func Offering(m catalog.Machine, capacityType, zone string, price float64) hooks.Offering {
	return hooks.Offering{
		InstanceType: m.Name(), Shape: m.Shape.Name, OCPUs: m.OCPUs, MemoryGB: m.MemoryGB, CapacityType: capacityType, Zone: zone, Price: price,
	}
}
