package resolve_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestAnUnreadableImageRulesOutOnlyItsHardware(t *testing.T) {
	for _, operation := range []ocisim.Operation{ocisim.GetImage, ocisim.ListImageShapeCompatibilityEntries} {
		for _, selector := range []string{"", "id", "name"} {
			t.Run(fmt.Sprint(operation, " ", selector), func(t *testing.T) {
				f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1)})
				images := f.Sim.AddOKEImages("1.34.1", time.Now())[:2]
				terms := lo.Map(images, func(id string, _ int) string {
					return lo.Ternary(selector == "id", id, lo.Must(f.Sim.Image(id)).Name)
				})
				if selector == "" {
					f.Refresh()
				} else {
					f.Ready(fmt.Sprintf("image: {selectorTerms: [{%s: %s}, {%[1]s: %[3]s}]}", selector, terms[0], terms[1]))
				}
				arm, _ := f.Launch("1", testbed.Shape(a1))

				f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: operation, ID: images[1]}))
				f.Restart()
				ready := f.Refresh().StatusConditions().Root()
				if !ready.IsTrue() {
					t.Fatalf("the NodeClass is not ready: %s", ready.Message)
				}
				expect.Says(t, ready.Message, images[1], "not launched")
				expect.Equal(t, "x86", imageOf(t, f, e4).ID, images[0])
				expect.Equal(t, "Arm offerings", len(f.Types()[a1+"-2-8"].Offerings.Available()), 0)
				expect.Equal(t, "drift", lo.Must(f.Provider.IsDrifted(t.Context(), arm)), "")

				f.Sim.ClearFaults()
				f.Refresh()
				expect.Equal(t, "Arm once it can be read", imageOf(t, f, a1).ID, images[1])
			})
		}
	}
}

func TestANewImageThatCannotBeReadDriftsOnlyOtherHardware(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1)})
	x86, _ := f.Launch("1", testbed.Shape(e4))
	arm, _ := f.Launch("1", testbed.Shape(a1))
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, ID: f.Sim.AddOKEImages("1.34.1", time.Now())[1]}))
	f.Refresh()
	for claim, want := range map[*karpv1.NodeClaim]string{x86: "ImageDrifted", arm: ""} {
		expect.Equal(t, claim.Labels[v1alpha1.LabelInstanceShape], string(lo.Must(f.Provider.IsDrifted(t.Context(), claim))), want)
	}
}

func TestAnOutageOfOneImageKeepsWhatWasReadBefore(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1)})
	image := imageOf(t, f, a1).ID
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Outage, Operation: ocisim.GetImage, ID: image}))
	f.Refresh()
	expect.Equal(t, "Arm", imageOf(t, f, a1).ID, image)
}
