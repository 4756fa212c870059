package cli

import (
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/fleet"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// newFleet has three nodes. The NodePool "default" has E4 with 2 OCPUs and 8 GB as spot, at 0.031, and with 1 and 4 on demand,
// also at 0.031. "gpu" has two A10s at 2 each. Pods request half of the spot node, and one of the GPUs.
func newFleet(t *testing.T) (*testbed.Fixture, []*karpv1.NodeClaim) {
	const e4, twoGPUs = "VM.Standard.E4.Flex", "VM.GPU.A10.2"
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, twoGPUs)})
	f.Ready()
	gpuPool := testbed.NodePool()
	gpuPool.Name = "gpu"
	f.Store(testbed.NodePool(), gpuPool)
	onDemand := testbed.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeOnDemand)
	spot, _ := f.Launch("3")
	booting, _ := f.Launch("1", onDemand)
	gpu, _ := f.Launch("1", onDemand, testbed.In(v1alpha1.LabelInstanceShape, twoGPUs))
	gpu.Labels[karpv1.NodePoolLabelKey] = "gpu"
	f.Must(f.Kube.Update(t.Context(), gpu))
	f.Claim("1")

	running, finished, training := testbed.Pod("running", "2", "4Gi"), testbed.Pod("finished", "1", "1Gi"), testbed.Pod("training", "0", "0")
	running.Spec.NodeName = f.Join(spot).Name
	finished.Spec.NodeName, finished.Status.Phase = running.Spec.NodeName, corev1.PodSucceeded
	training.Spec.NodeName, training.Spec.Containers[0].Resources.Requests["nvidia.com/gpu"] = f.Join(gpu).Name, resource.MustParse("1")
	f.Store(running, finished, training, testbed.Pod("pending", "1", "1Gi"))
	return f, []*karpv1.NodeClaim{spot, booting, gpu}
}

func runFleet(t *testing.T, f *testbed.Fixture, output format, names ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := &cobra.Command{}
	cmd.SetContext(t.Context())
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	err = writeFleet(cmd, f.Kube, names, output)
	return out.String(), errOut.String(), err
}

func TestFleetAddsUpEachNodePool(t *testing.T) {
	f, _ := newFleet(t)
	stdout, _, err := runFleet(t, f, asJSON)
	var got fleet.Report
	lo.Must0(err)
	lo.Must0(json.Unmarshal([]byte(stdout), &got))
	want := []fleet.NodePool{
		{Name: "default", Summary: fleet.Summary{
			Nodes: 2, HourlyCost: 0.062, SpotNodes: 1, SpotShare: 0.666667, SpotSaving: 0.031,
			Paid: fleet.Resources{VCPUs: 6, MemoryGB: 12}, Unrequested: fleet.Resources{VCPUs: 4, MemoryGB: 8}, UnrequestedCost: 0.0465,
		}},
		{Name: "gpu", Summary: fleet.Summary{
			Nodes: 1, HourlyCost: 4, Paid: fleet.Resources{VCPUs: 60, MemoryGB: 480, GPUs: 2},
			Unrequested: fleet.Resources{VCPUs: 60, MemoryGB: 480, GPUs: 1}, UnrequestedCost: 2,
		}},
	}
	if !slices.Equal(got.NodePools, want) || got.Total.HourlyCost != 4.062 {
		t.Errorf("got %+v, want %+v", got, want)
	}

	table, _, _ := runFleet(t, f, asTable, "default")
	if row := strings.Join(strings.Fields(strings.Split(table, "\n")[1]), " "); row != "default 2 0.0620 67% 0.0310 0.0465 4.0 of 6 8.0 of 12" || strings.Contains(table, "gpu") {
		t.Errorf("the table is:\n%s", table)
	}
	if _, _, err := runFleet(t, f, asTable, "absent"); err == nil || !strings.Contains(err.Error(), "[default gpu]") {
		t.Errorf("a wrong name gave %v", err)
	}
}

func TestOpenCostGetsEachKnownPriceAndNamesStayText(t *testing.T) {
	f, claims := newFleet(t)
	claims[1].Status.ProviderID, claims[1].Labels[corev1.LabelInstanceTypeStable] = `=SUM(1,"2")`, "@type"
	claims[2].Annotations[v1alpha1.AnnotationHourlyPrice] = "NaN"
	f.Must(f.Kube.Update(t.Context(), claims[1]))
	f.Must(f.Kube.Update(t.Context(), claims[2]))
	stdout, stderr, err := runFleet(t, f, asOpenCost)
	lo.Must0(err)
	want := [][]string{
		{"EndTimestamp", "InstanceID", "Region", "AssetClass", "InstanceIDField", "InstanceType", "MarketPriceHourly", "Version"},
		{"", `'=SUM(1,"2")`, "", "node", "spec.providerID", "'@type", "0.031", ""},
		{"", claims[0].Status.ProviderID, "", "node", "spec.providerID", "VM.Standard.E4.Flex-2-8", "0.031", ""},
	}
	if got := lo.Must(csv.NewReader(strings.NewReader(stdout)).ReadAll()); !slices.EqualFunc(got, want, slices.Equal) || !strings.Contains(stderr, "1 of the nodes") {
		t.Errorf("got %q and %q", got, stderr)
	}
}

func TestFleetListsStandbyNodesAndTheirCost(t *testing.T) {
	f, _ := newFleet(t)
	f.Must(f.Standby.Update(t.Context(), "default", func(class *v1alpha1.OCINodeClass) {
		for _, pool := range []string{"default", "default", "gpu"} {
			class.Status.StandbyNodes = append(class.Status.StandbyNodes, v1alpha1.StandbyNode{
				InstanceID: "of-" + pool, NodePool: pool, InstanceType: "type", Zone: "AD-1", State: v1alpha1.StandbyStopped, HourlyPrice: "0.002856",
			})
		}
	}))
	table, _, _ := runFleet(t, f, asTable, "default")
	if text := strings.Join(strings.Fields(table), " "); !strings.Contains(text, "of-default default type AD-1 Stopped 0.0029 The standby nodes' volumes cost 0.0057") || strings.Contains(text, "gpu") {
		t.Errorf("the table is:\n%s", table)
	}
	stdout, _, _ := runFleet(t, f, asJSON)
	var got fleet.Report
	if lo.Must0(json.Unmarshal([]byte(stdout), &got)); len(got.Standby.Nodes) != 3 || got.Standby.HourlyCost != 0.008568 {
		t.Errorf("got %+v", got.Standby)
	}
}

func TestAnEmptyFleetIsNoError(t *testing.T) {
	f := testbed.New(t, ocisim.Options{})
	if stdout, _, err := runFleet(t, f, asJSON); err != nil || !strings.Contains(stdout, `"nodePools": []`) {
		t.Errorf("got %q and %v", stdout, err)
	}
}
