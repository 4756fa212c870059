package convert

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/launchable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestConvertedNodePoolOffersExactlyTheOldSizesAndCapacityTypes(t *testing.T) {
	const (
		configs   = "shapeConfigs: [{ocpus: 5, memoryInGbs: 35}, {ocpus: 1, memoryInGbs: 8, baselineOcpuUtilization: BASELINE_1_8}]"
		spotTaint = "{key: oci.oraclecloud.com/oke-is-preemptible, effect: NoSchedule}"
	)
	f := testbed.New(t, ocisim.Options{ADs: 1})
	for _, c := range []struct{ configs, taints, types, want string }{
		{configs, spotTaint, "E4.Flex", "E4.Flex-1-8-1_8 on-demand, E4.Flex-5-35 on-demand, E4.Flex-5-35 spot"},
		{configs, "", "E4.Flex", "E4.Flex-1-8-1_8 on-demand, E4.Flex-5-35 on-demand"},
		{configs, "", "E4.Flex E5.Flex.5o.35g.1_1b E5.Flex.2o.16g.1_1b", "E4.Flex-1-8-1_8 on-demand, E4.Flex-5-35 on-demand, E5.Flex-5-35 on-demand"},
		{"shapeConfigs: [{ocpus: 8, memoryInGbs: 128}]", "", "DenseIO.E4.Flex", "VM.DenseIO.E4.Flex-8-128 on-demand"},
		{"", "", "A1.Flex.3o.10g.1_1b E4.Flex.5o.30g.1_8b", "A1.Flex-3-10 on-demand, E4.Flex-5-30-1_8 on-demand"},
	} {
		names := lo.Map(strings.Fields(c.types), func(name string, _ int) string {
			return lo.Ternary(strings.HasPrefix(name, "DenseIO"), "VM.", "VM.Standard.") + name
		})
		_, objects := run(t, nodePool(oracleGroup, "", c.taints, "{key: node.kubernetes.io/instance-type, operator: In, values: ["+strings.Join(names, ", ")+"]}")+
			"---\n"+oracleClass("networkConfig: {primaryVnicConfig: {subnetConfig: {subnetFilter: {displayName: workers}}}}", c.configs))
		f.Ready(string(lo.Must(yaml.Marshal(decode[v1alpha1.OCINodeClass](t, objects[1]).Spec))))
		pool := new(decode[karpv1.NodePool](t, objects[0]))
		got := lo.Map(launchable.Options(f.Offerings.Snapshot(f.Classes.Get("default"), instancetype.ConstraintsOf(pool)), pool), func(o launchable.Option, _ int) string {
			return strings.TrimPrefix(o.Name, "VM.Standard.") + " " + o.CapacityType
		})
		if slices.Sort(got); strings.Join(got, ", ") != c.want {
			t.Errorf("%+v offers %q", c, got)
		}
	}
}

func TestSizesThatMayDifferFromTheOldOnesAreNamed(t *testing.T) {
	pool := nodePool(oracleGroup, "", "", "{key: node.kubernetes.io/instance-type, operator: In, values: [E.Flex.5o.30g.1_8b]}")
	for class, want := range map[string]string{
		"": "offers E.Flex-5-30-1_8",
		"---\n" + oracleClass(oracleSubnet) + "---\n" + nodePool(oracleGroup, "", "", ""):                                  "now gets only the 1 that other NodePools name",
		"---\n" + nodePool(oracleGroup, "", "", "{key: node.kubernetes.io/instance-type, operator: In, values: [E.Flex]}"): "names E.Flex as an instance type",
		"---\n" + oracleClass(oracleSubnet, "shapeConfigs: [{ocpus: 5, memoryInGbs: 30}]"):                                 "E.Flex-5-30-1_8 is not among the shapeConfigs",
	} {
		if result, _ := run(t, pool+class); !strings.Contains(fmt.Sprint(result.Notes), want) {
			t.Errorf("want %q, got %v", want, result.Notes)
		}
	}
}
