package e2e

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestABadEditCordonsTwoNodesAndAGoodOneAll(t *testing.T) {
	const fleet = 5
	s := start(t, lab.Config{})
	s.nodeClass("default", "disruption: {drift: Cordon}")
	s.nodePool(pool{})
	s.run(workload{replicas: fleet})
	history := recordAll[*corev1.Node](s, &corev1.NodeList{}, "")
	isCordoned := func(node *corev1.Node) bool { return nodeTainted(node, v1alpha1.TaintCordoned) }
	cordoned := func() int { return lo.CountBy(lo.ToSlicePtr(s.nodes()), isCordoned) }
	edit := func(bootVolume string) {
		s.patch(&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, `{"spec": {"bootVolume": `+bootVolume+`}}`)
	}

	// No pod is pending and cordoned nodes are not replaced, so only a trial can show whether an edit works.
	// The simulator has no Vault, so a fault gives the 404 with which OCI refuses a key that it cannot find.
	s.fault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.LaunchInstance})
	edit(`{"kmsKeyID": "ocid1.key.oc1..wrong"}`)
	s.eventually(func() error {
		// The trial tries several offerings. It must have been given up, or a later one would launch once the fault has gone.
		refused := s.Sim.State().Calls[ocisim.LaunchInstance] - fleet
		return expect(cordoned() >= 2 && refused > 0 && len(s.claims()) == fleet, "%d nodes are cordoned, and %d launches were refused", cordoned(), refused)
	})
	s.awaitEvent("TrialLaunched")
	if most := history.tally(isCordoned).most; most != 2 {
		t.Fatalf("%d nodes were cordoned, want 2", most)
	}

	edit(`{"kmsKeyID": null, "size": "60Gi"}`)
	s.Sim.ClearFaults()
	s.eventually(func() error {
		launched, live := len(s.Sim.State().Instances), len(s.Sim.State().Live())
		return expect(cordoned() == fleet && launched == fleet+1 && live == fleet, "%d nodes are cordoned, and %d of %d instances run", cordoned(), live, launched)
	})
}

func TestAnEmptyNodeGoesAfterARestartWhileItsNodeClassIsNotReady(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{consolidateAfter: "1s"})
	s.run(workload{replicas: 2})
	s.claimedNodes(2)
	s.apply(nodeClassYAML("default", "subnetSelectorTerms: [{name: deleted}]"))
	s.awaitCondition("default", "Ready", metav1.ConditionFalse)
	s.restart()
	s.scale("app", 1)
	s.eventually(func() error {
		return expect(len(s.Sim.State().Live()) == 1 && len(s.claims()) == 1, "the empty node is still there")
	})
	s.check(len(s.workingNodes("app")) == 1, "the busy node went")
}
