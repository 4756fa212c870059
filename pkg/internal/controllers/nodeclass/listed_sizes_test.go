package nodeclass_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestListedSizesAreOfferedInPlaceOfTheGrid(t *testing.T) {
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex", "VM.Standard.A1.Flex", "VM.Standard2.1")})
	onTheGrid := f.Ready().Hash()
	class := f.Ready("flex: {sizes: [{ocpus: 5, memoryGB: 35}, {ocpus: 5, memoryGB: 35}, {ocpus: 2, memoryGB: 7, baseline: BASELINE_1_8}]}")
	want := []string{"VM.Standard.A1.Flex-5-35", "VM.Standard.E4.Flex-2-7-1_8", "VM.Standard.E4.Flex-5-35", "VM.Standard2.1"}
	if got := slices.Sorted(maps.Keys(f.Types())); !slices.Equal(got, want) {
		t.Errorf("the types are %v, want %v", got, want)
	}
	if class.Hash() != onTheGrid {
		t.Error("listing sizes changed the drift hash")
	}
	if _, instance := f.Launch("6"); instance.OCPUs != 5 || instance.MemoryGB != 35 {
		t.Errorf("launched %v OCPUs with %v GB, want 5 with 35", instance.OCPUs, instance.MemoryGB)
	}
}

func TestMistakesInListedSizesAreReported(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	wantVerdict(t, f.Apply("flex: {sizes: [{ocpus: 2, memoryGB: 8}, {ocpus: 1, memoryGB: 500}]}"), invalid, "1 OCPUs with 500 GB", "correct or remove it")
	wantVerdict(t, f.Apply("flex: {sizes: [{ocpus: 2, memoryGB: 8, baseline: BASELINE_1_2}]}", "launchOptions: {networkType: VFIO}"), invalid, "BASELINE_1_2", "networkType")
	wantVerdict(t, f.Apply("flex: {ocpus: [2], sizes: [{ocpus: 2, memoryGB: 8}]}"), invalid, "takes the place of the grid")
}

func TestListedSizesCountAgainstTheMemoryBudget(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	c := f.NewNodeClassController()
	for i := range 6 {
		wantVerdict(t, reconciled(t, f, c, newClass(t, f, fmt.Sprint("large-", i), largestGrid)), ready)
	}
	list := func(n int) v1alpha1.Flex {
		return v1alpha1.Flex{Sizes: lo.Times(n, func(i int) v1alpha1.FlexSize { return v1alpha1.FlexSize{OCPUs: 8, MemoryGB: int32(8 + i)} })}
	}
	// The six grids leave room for 192 sizes.
	wantVerdict(t, reconciled(t, f, c, newClass(t, f, "too-long", list(193))), invalid, "193 sizes")
	wantVerdict(t, reconciled(t, f, c, newClass(t, f, "just-fits", list(192))), ready)
}
