package cloudprovider_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

const inComputeCluster = "computeClusterSelectorTerms: [{name: rdma}]"

func withComputeCluster(t *testing.T) *testbed.Fixture {
	f := testbed.Parallel(t, ocisim.Options{ADs: 1, Shapes: ocisim.DefaultShapes("BM.GPU.H100.8"), Behaviours: ocisim.Behaviours{ListLag: time.Hour}})
	f.Sim.AddGroup(ocisim.Group{Name: "rdma", ComputeCluster: true})
	return f
}

func TestNodesOfAComputeClusterGetTheirRDMANetworkUnlessTheUserTurnsItOff(t *testing.T) {
	f := withComputeCluster(t)
	const named = inComputeCluster + "\nagentPlugins: [{name: Compute HPC RDMA Auto-Configuration, enabled: %t}]"
	for fields, want := range map[string]string{
		"":                        "RDMA false, 0 plugins",
		inComputeCluster:          "RDMA true, 2 plugins",
		fmt.Sprintf(named, true):  "RDMA true, 2 plugins",
		fmt.Sprintf(named, false): "RDMA false, 2 plugins",
	} {
		f.Ready(fields)
		_, instance := f.Launch("1")
		expect.Equal(t, fields, fmt.Sprintf("RDMA %t, %d plugins", lo.Must(nodes.Inspect(f.Sim, instance.ID)).RDMA, len(instance.Request.AgentConfig.PluginsConfig)), want)
	}
}

// Another body has another retry token, and would make a second instance.
func TestALaunchIntoAComputeClusterIsReplayedAsItWasFirstSent(t *testing.T) {
	f := withComputeCluster(t)
	class := f.Ready(inComputeCluster)
	claim := f.Claim("1")
	first := crash(t, f, claim)
	f.Must(f.Create(t.Context(), claim))
	expect.Equal(t, "the instance", claim.Status.ProviderID, first.ID)

	// A release that turned on no plugins left this record.
	older := f.Claim("1")
	older.Annotations = map[string]string{v1alpha1.AnnotationLaunch: fmt.Sprintf(
		`{"time":%q,"instanceType":%q,"shape":%[2]q,"zone":"PHX-AD-1","capacityType":"on-demand","compartmentID":%q,"imageID":%q,"nodeClassHash":%q,"subnetID":%q,"groupID":%q}`,
		f.Time.Now().Format(time.RFC3339), first.Shape, first.CompartmentID, claim.Status.ImageID, class.Hash(), first.SubnetID, first.Request.ComputeClusterID)}
	f.Must(f.Kube.Update(t.Context(), older))
	f.Must(f.Create(t.Context(), older))
	expect.Equal(t, "plugins", len(lo.Must(f.Sim.Instance(older.Status.ProviderID)).Request.AgentConfig.PluginsConfig), 0)
	expect.Equal(t, "drift", lo.Must(f.Provider.IsDrifted(t.Context(), older)), "")
}
