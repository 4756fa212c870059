package wiring_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	provisioningscheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/wiring"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestPreferredShapeIsLaunchedAlthough600TypesAreCheaper(t *testing.T) {
	const dense = "VM.DenseIO.E4.Flex"
	for order, want := range map[string]bool{dense: true, "": false} {
		f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex", "VM.Standard.E5.Flex", "VM.Standard3.Flex", dense)})
		f.Ready("shapePreference: {order: ["+order+"]}",
			"flex: {ocpus: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12], memoryPerVCPU: [1, 2, 3, 4, 5, 6, 7, 8], baselines: [BASELINE_1_8, BASELINE_1_2]}")
		pool := testbed.NodePool(testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand))
		f.Must(f.Kube.Create(t.Context(), pool))

		kube := wiring.NewShortlistingClient(f.Kube, f.Provider)
		// This is how core makes a claim for pods that fit on every type.
		template := provisioningscheduling.NewNodeClaimTemplate(pool)
		template.InstanceTypeOptions = lo.Must(f.Provider.GetInstanceTypes(t.Context(), pool))
		claim := template.ToNodeClaim()
		claim.UID = "claim"
		f.Must(kube.Create(t.Context(), claim))

		names := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...).Get(corev1.LabelInstanceTypeStable).Values()
		listed := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, dense) })
		if len(names) != 600 || listed != want || !slices.Contains(names, template.InstanceTypeOptions[0].Name) {
			t.Errorf("with the order [%s], the claim lists %d types; %s is among them: %t", order, len(names), dense, listed)
		}
		f.Must(f.Create(t.Context(), claim))
		if shape := f.Sim.State().Live()[0].Shape; (shape == dense) != want {
			t.Errorf("with the order [%s], a %s was launched", order, shape)
		}
	}
}
