package cluster_test

import (
	"testing"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestABasicClusterIsReported(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	f.Sim.SetClusterType(ocisim.BasicCluster)
	expect.Says(t, f.Refresh().StatusConditions().Root().Message, "basic OKE cluster", "ENHANCED_CLUSTER")
}

func TestAnIPv6OnlyClusterIsNotTakenForDualStack(t *testing.T) {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Cluster: ocisim.Cluster{IPv6Only: true}})
	expect.Says(t, f.Apply().StatusConditions().Root().Message, "cluster is IPv6-only")
}

func TestASettingOverridesWhatOKEReports(t *testing.T) {
	for cni, want := range map[string]bool{"": false, "vcn-native": true} {
		f := testbed.New(t, ocisim.Options{Cluster: ocisim.Cluster{CNI: ocisim.Flannel}}, func(s *settings.Settings) { s.Cluster.CNI = cni })
		info := lo.Must(f.Source.Get(t.Context()))
		expect.Equal(t, "VCN-native with the setting "+cni, info.VCNNative, want)
		expect.Equal(t, "flannel with the setting "+cni, info.Flannel, !want)
		expect.Equal(t, "the first zone", info.Zones[0].Name, ocisim.Zone(1))
	}
}
