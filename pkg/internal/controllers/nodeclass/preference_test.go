package nodeclass_test

import (
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestPartsOfAShapePreferenceThatHaveNoEffectAreReported(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	wantVerdict(t, f.Apply(`shapePreference: {order: [" vm.standard.e5.FLEX ", VM.Standard.E4.Flex], moveBack: true}`), ready)
	wantVerdict(t, f.Apply("shapePreference: {order: [VM.Standard.E9.Flex, VM.Standard.E5.Flex]}"), warned, `"VM.Standard.E9.Flex"`, "no such shape", "karpenter-oci offerings")
	wantVerdict(t, f.Apply(`shapePreference: {order: [""]}`), warned, `has ""`, "no such shape")
	wantVerdict(t, f.Apply("shapePreference: {order: [VM.Standard.E5.Flex-2-16]}"), warned, "names a size", "write VM.Standard.E5.Flex")
	wantVerdict(t, f.Apply("shapePreference: {order: [VM.Standard3.Flex]}", "flex: {ocpus: [64]}"), warned, "flex makes no size")
	wantVerdict(t, f.Apply("shapePreference: {order: [BM.Standard.E4.128]}", "bootVolume: {encryptInTransit: true}"), warned, "not offered", "encryptInTransit")
	wantVerdict(t, f.Apply("shapePreference: {moveBack: true}"), warned, "moveBack has no effect", "list the shapes")
}
