package liveness_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

// nativeNode is a launch of 110 VCN-native pods, for which the test plays OKE's controller.
type nativeNode struct {
	*testbed.Fixture
	t     *testing.T
	claim *karpv1.NodeClaim
}

func launchNative(t *testing.T, boot time.Duration, faults ...ocisim.FaultKind) nativeNode {
	t.Parallel()
	f := testbed.New(t, ocisim.Options{
		Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex"), Cluster: ocisim.Cluster{CNI: ocisim.VCNNative}, Boot: boot,
		Behaviours: ocisim.Behaviours{ListLag: ocisim.None},
	})
	f.Ready("podNetwork: {subnetSelectorTerms: [{name: pods}]}")
	for _, kind := range faults {
		f.Must(f.Sim.AddFault(ocisim.Fault{Kind: kind}))
	}
	claim, _ := f.Launch("12")
	if boot == 0 {
		f.Eventually("the boot", func() bool { guest, _ := f.Sim.Guest(claim.Status.ProviderID); return guest.Up })
	}
	return nativeNode{f, t, claim}
}

func (n nativeNode) attempt() nodes.PodNetworkAttempt {
	attempt := nodes.AttemptPodNetwork(n.Sim, n.claim.Status.ProviderID)
	if attempt.Event != nil {
		n.Must(client.IgnoreAlreadyExists(n.Kube.Create(n.t.Context(), attempt.Event)))
	}
	return attempt
}

// poll lets time pass, shows the liveness controller a version of the NativePodNetwork, and checks whether the claim is kept.
func (n nativeNode) poll(after time.Duration, network *unstructured.Unstructured, wantKept bool) {
	n.t.Helper()
	n.Time.Skip(after)
	n.Must(client.IgnoreNotFound(n.Kube.Delete(n.t.Context(), network.DeepCopy())))
	n.Must(n.Kube.Create(n.t.Context(), network.DeepCopy()))
	n.Must(n.Liveness.Poll(n.t.Context()))
	if kept := len(n.StoredClaims()) == 1; kept != wantKept {
		n.t.Fatalf("with the status %v, the claim is kept: %t", network.Object["status"], kept)
	}
}

func (n nativeNode) reports(reason string, words ...string) {
	n.t.Helper()
	messages := strings.Join(n.Events(reason), "\n")
	for _, word := range words {
		if !strings.Contains(messages, word) {
			n.t.Errorf("the %s events %q do not say %q", reason, messages, word)
		}
	}
}

func TestABackoffIsRememberedWhileOKETriesAgain(t *testing.T) {
	n := launchNative(t, 0)
	n.Must(n.Sim.SetFreeAddresses(ocisim.PodsSubnetID, 117))
	attempt := n.attempt()
	n.poll(0, attempt.After, true)
	n.poll(40*time.Second, attempt.During, true)
	n.poll(40*time.Second, attempt.After, false)
	n.reports("PodSubnetFull", "FailedToCreatePrivateIP", ocisim.ErrNoPodAddresses.Error(), "118 addresses")
}

func TestARegisteredNodeIsGivenUpInTheMiddleOfAnAttempt(t *testing.T) {
	n := launchNative(t, 0, ocisim.PodSubnetFull)
	register(t.Context(), n.Fixture, n.claim)
	attempt := n.attempt()
	n.poll(0, attempt.After, true)
	n.poll(n.Timing.PodNetworkTimeout, attempt.During, false)
	n.reports("PodSubnetFull", "FailedToCreatePrivateIP")
}

func TestANodeThatGetsItsAddressesAfterABackoffIsKept(t *testing.T) {
	n := launchNative(t, 0)
	n.Must(n.Sim.SetFreeAddresses(ocisim.PodsSubnetID, 117))
	n.poll(0, n.attempt().After, true)
	n.Must(n.Sim.SetFreeAddresses(ocisim.PodsSubnetID, 118))
	attempt := n.attempt()
	// The attempt lasts until the Node exists.
	n.poll(2*time.Minute, attempt.During, true)
	register(t.Context(), n.Fixture, n.claim)
	n.poll(time.Minute, attempt.During, true)
	n.poll(2*time.Minute, attempt.After, true)
}

func TestWaitingForTheInstanceIsNoFailure(t *testing.T) {
	n := launchNative(t, time.Hour)
	n.poll(0, n.attempt().After, true)
	n.poll(5*time.Minute, n.attempt().After, true)
}

func TestWaitingForTheNodeIsNoFailure(t *testing.T) {
	n := launchNative(t, 0)
	n.Must(n.Sim.SetNodeReady(n.claim.Status.ProviderID, false))
	n.poll(0, n.attempt().After, true)
	n.poll(5*time.Minute, n.attempt().After, true)
}

func TestAMissingPolicyIsNotTakenForAFullSubnet(t *testing.T) {
	n := launchNative(t, 0, ocisim.PodNetworkDenied)
	n.poll(0, n.attempt().After, true)
	n.poll(n.Timing.PodNetworkTimeout, n.attempt().After, false)
	n.reports("NotJoining", "NotAuthorizedOrNotFound", "use private-ips")
}

func TestWithoutAnEventTheStatusGivesTheReason(t *testing.T) {
	n := launchNative(t, 0, ocisim.PodSubnetFull)
	attempt := n.attempt()
	n.Must(n.Kube.DeleteAllOf(t.Context(), &corev1.Event{}, client.InNamespace("default")))
	n.poll(0, attempt.After, true)
	n.poll(n.Timing.PodNetworkTimeout, attempt.After, false)
	n.reports("PodSubnetFull", "FailedToCreatePrivateIP")
}

func TestAJoinThatTimesOutNamesTheEarlierBackoff(t *testing.T) {
	n := launchNative(t, 0, ocisim.PodSubnetFull)
	attempt := n.attempt()
	n.poll(0, attempt.After, true)
	n.poll(n.Timing.JoinTimeout, attempt.During, false)
	n.reports("PodSubnetFull", "FailedToCreatePrivateIP")
}
