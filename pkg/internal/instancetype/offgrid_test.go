package instancetype_test

import (
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
)

func TestLaunchesOfOneExactSizeShareItsEntry(t *testing.T) {
	f := ready(t)
	class := f.Classes.Get(f.Ready("flex: {fit: Exact}").Name)
	entryOf := func(name string) *instancetype.Entry {
		machine, _ := class.MachineNamed(name)
		return f.Offerings.Snapshot(class, instancetype.Constraints{}).EntryFor(machine)
	}
	const size, other = "VM.Standard.E4.Flex-5-21", "VM.Standard.E4.Flex-5-22"
	first, between, again := entryOf(size), entryOf(other), entryOf(size)
	if first != again || first.Name != size || between.Name != other {
		t.Errorf("got %s at %p, %s, and %s at %p", first.Name, first, between.Name, again.Name, again)
	}
}
