package launch_test

import (
	"fmt"
	"testing"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

var oneZoneOfE4 = []testbed.Requirement{shape(e4), testbed.In("topology.kubernetes.io/zone", ocisim.Zone(1))}

// Each claim is smaller than the last, so no refusal says anything about the next.
func TestAnEmptySpotPoolCostsThreeCallsWhateverTheSizes(t *testing.T) {
	for _, fit := range []v1alpha1.FlexFit{v1alpha1.FitGrid, v1alpha1.FitExact} {
		t.Run(string(fit), func(t *testing.T) {
			f := ready(t)
			f.Ready(fmt.Sprintf("flex: {fit: %s}", fit))
			f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
			pool := testbed.NodePool(oneZoneOfE4...)
			for i, needs := range [][2]string{{"31", "1Gi"}, {"23", "1Gi"}, {"15", "1Gi"}, {"7", "1Gi"}, {"1", "9Gi"}, {"1", "2Gi"}, {"1", "1Gi"}, {"1", "100Mi"}} {
				f.Provision(pool, testbed.Pod(fmt.Sprint("pod-", i), needs[0], needs[1]))
			}
			if refused := len(f.Sim.State().Failed()); refused != 3 {
				t.Errorf("%d calls were refused, want 3", refused)
			}
		})
	}
}

func TestTheSmallestClaimStillGetsTheSpotThatLargerOnesWereRefused(t *testing.T) {
	for name, sizes := range map[string][]testbed.Requirement{
		"of the grid":     nil,
		"of its NodePool": {testbed.In(v1alpha1.LabelInstanceOCPUs, "2", "4", "8", "16")},
	} {
		t.Run(name, func(t *testing.T) {
			f := ready(t)
			f.Must(f.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 2))
			pool := testbed.NodePool(append(sizes, oneZoneOfE4...)...)
			for _, c := range [][2]string{{"31", "on-demand"}, {"15", "on-demand"}, {"1", "spot"}} {
				if got := f.Provision(pool, testbed.Pod("cpu-"+c[0], c[0], "1Gi")).Labels[karpv1.CapacityTypeLabelKey]; got != c[1] {
					t.Errorf("a pod of %s CPUs got %s, want %s", c[0], got, c[1])
				}
			}
		})
	}
}

func TestEverySizeIsStillTriedOnDemand(t *testing.T) {
	f := ready(t)
	f.Must(f.Sim.SetCapacity(ocisim.Pool{}, 4))
	requirements := append([]testbed.Requirement{onDemand}, oneZoneOfE4...)
	for _, cpu := range []string{"31", "15"} {
		if err := f.Create(t.Context(), f.Claim(cpu, requirements...)); err == nil {
			t.Fatalf("a claim of %s CPUs launched", cpu)
		}
	}
	f.Launch("7", requirements...)
}
