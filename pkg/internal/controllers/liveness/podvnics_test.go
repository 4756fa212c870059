package liveness_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// launchWithVNICs has one VNIC in the large subnet "pods", and one in "small" or else "spare".
func launchWithVNICs(t *testing.T, faults ...ocisim.FaultKind) (n nativeNode, small string) {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{
		Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex"), Cluster: ocisim.Cluster{CNI: ocisim.VCNNative}, Behaviours: ocisim.Behaviours{ListLag: ocisim.None},
	})
	small = lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "small", SecondCIDR: "10.9.0.0/24"}))
	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "spare", SecondCIDR: "10.9.1.0/24"}))
	f.Ready(`podNetwork: {vnics: [{subnetSelectorTerms: [{name: pods}], networkSecurityGroupSelectorTerms: [{name: pods}]},
  {subnetSelectorTerms: [{name: small}, {name: spare}], ipCount: 128}]}`)
	for _, kind := range faults {
		f.Must(f.Sim.AddFault(ocisim.Fault{Kind: kind}))
	}
	claim, _ := f.Launch("100m")
	f.Eventually("the boot", func() bool { guest, _ := f.Sim.Guest(claim.Status.ProviderID); return guest.Up })
	return nativeNode{f, t, claim}, small
}

// attemptRequested has the liveness controller ask for the VNICs, and OKE try to attach them.
func (n nativeNode) attemptRequested() (*unstructured.Unstructured, nodes.PodNetworkAttempt) {
	n.Must(n.Liveness.Poll(n.t.Context()))
	network, id := &unstructured.Unstructured{}, n.claim.Status.ProviderID
	network.SetGroupVersionKind(nodes.PodNetworks.GroupVersion().WithKind("NativePodNetwork"))
	n.Must(n.Kube.Get(n.t.Context(), client.ObjectKey{Name: id[strings.LastIndex(id, ".")+1:]}, network))
	attempt := nodes.AttemptListedVNICs(n.Sim, network)
	network.SetResourceVersion("")
	network.Object["status"] = attempt.After.Object["status"]
	return network, attempt
}

func TestTheVNICsOfTheLaunchAreRequestedAfterARestartAndAnEdit(t *testing.T) {
	n, small := launchWithVNICs(t)
	n.Ready("podNetwork: {subnetSelectorTerms: [{name: pods}]}")
	n.Restart()
	network, attempt := n.attemptRequested()
	n.Must(attempt.Problem)
	instance := lo.Must(n.Sim.Instance(n.claim.Status.ProviderID))
	got := fmt.Sprint(instance.OCPUs, n.claim.Status.Capacity.Pods(), instance.SecondaryVNICs, network.GetOwnerReferences()[0].UID)
	if want := fmt.Sprintf("3 160 [{%s [%s] 32} {%s [] 128}]%s", ocisim.PodsSubnetID, ocisim.PodsNSGID, small, n.claim.UID); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOnlyTheFullOneOfTheVNICsSubnetsIsUnavailable(t *testing.T) {
	n, small := launchWithVNICs(t)
	n.Must(n.Sim.SetFreeAddresses(small, 128))
	// By its share of addresses in use, this one is the fuller.
	n.Must(n.Sim.SetFreeAddresses(ocisim.PodsSubnetID, 100))
	network, _ := n.attemptRequested()
	n.poll(0, network, true)
	n.poll(time.Minute, network, false)
	n.reports("PodSubnetFull", small, "129 addresses")

	n.claim, _ = n.Launch("100m")
	n.Eventually("the boot", func() bool { guest, _ := n.Sim.Guest(n.claim.Status.ProviderID); return guest.Up })
	_, attempt := n.attemptRequested()
	n.Must(attempt.Problem)
}

// A subnet can have many free addresses and no unbroken block of them. Nodes without podNetwork.vnics need no block.
func TestASubnetWithRoomIsLeftToOtherNodeClassesWhenAVNICFails(t *testing.T) {
	n, small := launchWithVNICs(t, ocisim.PodSubnetFull)
	network, _ := n.attemptRequested()
	n.poll(0, network, true)
	n.poll(time.Minute, network, false)
	n.reports("NotJoining", "unbroken block", "ipCount")
	for _, id := range []string{small, ocisim.PodsSubnetID} {
		if obstacle, blocked := n.Unavailable.View().ResourceObstacle(unavailable.OCID(id)); blocked {
			t.Errorf("subnet %s is unavailable for every NodeClass: %s", id, obstacle.Message)
		}
	}
}
