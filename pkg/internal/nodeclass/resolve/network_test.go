package resolve_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestVCNNativePodsKeepTheirOwnNetworkAndLimitsPerSize(t *testing.T) {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Cluster: ocisim.Cluster{CNI: ocisim.VCNNative, DualStack: true}})
	expect.Says(t, f.Apply().StatusConditions().Root().Message, "VCN-native", "podNetwork.subnetSelectorTerms")
	f.Ready("networkSecurityGroupSelectorTerms: [{id: "+ocisim.WorkersNSGID+"}]",
		"podNetwork: {subnetSelectorTerms: [{name: pods}], networkSecurityGroupSelectorTerms: [{id: "+ocisim.PodsNSGID+"}]}")

	for name, pods := range map[string]int64{e4 + "-1-4": 31, e4 + "-2-8": 31, e4 + "-3-12": 62, e4 + "-8-32": 110, "VM.Optimized3.Flex-2-8": 93, "VM.Standard2.1": 31} {
		claim, instance := f.Launch("1", testbed.In(corev1.LabelInstanceTypeStable, name))
		expect.Equal(t, name+" pods", expect.JoinsAsPredicted(t, f, claim, instance).Status.Allocatable.Pods().Value(), pods)
		vnic, metadata := instance.Request.CreateVnicDetails, instance.Metadata
		expect.Equal(t, "the node's network", fmt.Sprint(vnic.SubnetID, vnic.NSGIDs), ocisim.WorkersSubnetID+"["+ocisim.WorkersNSGID+"]")
		expect.Equal(t, "the pods' network", metadata["pod-subnets"]+" "+metadata["pod-nsgids"], ocisim.PodsSubnetID+" "+ocisim.PodsNSGID)
		expect.Equal(t, "dual stack", fmt.Sprint(vnic.AssignIPv6IP, metadata["ip-families"]), "trueIPv4,IPv6")
		f.Must(f.Sim.AttachPodNetwork(instance.ID, []string{metadata["pod-subnets"]}, nil, int(pods)))
	}

	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "old"}))
	expect.Says(t, f.Apply("subnetSelectorTerms: [{name: old}]").StatusConditions().Root().Message, "dual stack", `"old" has no IPv6`)
}

func TestZonesAreThoseThatTheSubnetsServe(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	ids := map[int]string{}
	for _, ad := range []int{1, 3} {
		ids[ad] = lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: fmt.Sprint("ad", ad), AD: ad, FreeformTags: map[string]string{"use": "nodes"}}))
	}
	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "elsewhere", VCNID: "ocid1.vcn.oc1.phx.other", FreeformTags: map[string]string{"use": "nodes"}}))
	f.Ready("subnetSelectorTerms: [{tags: {use: nodes}}]")
	expect.Equal(t, "zones", fmt.Sprint(slices.Sorted(slices.Values(f.Types()[e4+"-1-4"].Requirements.Get(corev1.LabelTopologyZone).Values()))), "[PHX-AD-1 PHX-AD-3]")
	for ad, id := range ids {
		_, instance := f.Launch("1", testbed.In(corev1.LabelTopologyZone, ocisim.Zone(ad)))
		expect.Equal(t, "subnet", instance.SubnetID, id)
	}
}

func TestASubnetInAnotherCompartmentIsFoundThere(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	id := lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "shared", CompartmentID: ocisim.OtherCompartmentID}))
	expect.Says(t, f.Apply("subnetSelectorTerms: [{name: shared}]").StatusConditions().Root().Message, "give it the compartmentID")
	expect.Equal(t, "subnet", f.Ready("subnetSelectorTerms: [{name: shared, compartmentID: " + ocisim.OtherCompartmentID + "}]").Status.Subnets[0].ID, id)
}

func TestAnIPv6OnlySubnetIsNotUsed(t *testing.T) {
	t.Parallel()
	for _, shown := range []ocisim.MissingCIDR{ocisim.CIDRAbsent, ocisim.CIDREmpty, ocisim.CIDRSaysNull} {
		f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4), Cluster: ocisim.Cluster{CNI: ocisim.VCNNative, DualStack: true}})
		lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "six", IPv6CIDR: "fd00:6::/64", IPv6Only: shown}))
		for field, spec := range map[string]string{
			"subnetSelectorTerms":            "subnetSelectorTerms: [{name: six}]\npodNetwork: {subnetSelectorTerms: [{name: pods}]}",
			"podNetwork.subnetSelectorTerms": "podNetwork: {subnetSelectorTerms: [{name: six}]}",
		} {
			ready := f.Apply(spec).StatusConditions().Root()
			expect.Equal(t, "ready with only that subnet", ready.IsTrue(), false)
			expect.Says(t, ready.Message, field, `"six" is IPv6-only`)
		}

		class := f.Ready("subnetSelectorTerms: [{name: six}, {name: workers}]", "podNetwork: {subnetSelectorTerms: [{name: six}, {name: pods}]}")
		expect.Says(t, class.StatusConditions().Root().Message, `"six" is IPv6-only`)
		claim, instance := f.Launch("1")
		expect.JoinsAsPredicted(t, f, claim, instance)
		expect.Equal(t, "the pods' subnet", instance.Metadata["pod-subnets"], ocisim.PodsSubnetID)
	}
}
