package e2e

import (
	"errors"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func TestLostRepliesAndSIGKILLLeaveOneInstancePerClaim(t *testing.T) {
	// With this lag, no list can be what finds an instance again.
	s := start(t, lab.Config{Behaviours: ocisim.Behaviours{ListLag: time.Hour}})
	s.nodeClass("default")
	s.nodePool(pool{})
	claims := s.watchClaims()
	s.fault(ocisim.Fault{Kind: ocisim.LostReply, Count: 2})
	s.fault(ocisim.Fault{Kind: ocisim.ErrorAfterLaunch, Count: 2})
	s.allHave(s.run(workload{replicas: 4}), karpv1.CapacityTypeLabelKey, "spot")
	s.check(len(s.Sim.State().Instances) == 4, "4 claims made %d instances", len(s.Sim.State().Instances))

	// Each launch now takes effect long before its answer, so the controller dies with instances it has not heard of.
	s.fault(ocisim.Fault{Kind: ocisim.Slow, Operation: ocisim.LaunchInstance, Delay: 8 * time.Second})
	s.scale("app", 24)
	s.eventually(func() error { return expect(len(s.Sim.State().Instances) >= 10, "the burst has not begun") })
	s.StopControllers()
	unheard := len(s.Sim.State().Instances) - lo.CountBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.Status.ProviderID != "" })
	s.check(unheard > 0, "the kill came between launches, and tests nothing")
	s.Sim.ClearFaults()
	s.restart()

	s.awaitPods("app", 24)
	s.must(errors.Join(claims.still(24)(), s.oneInstancePerClaim()))
	s.check(len(s.Sim.State().Instances) == 24, "24 claims made %d instances", len(s.Sim.State().Instances))
}

func TestOnlyTheClustersOwnOrphansAreTerminated(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{})
	s.run(workload{})
	ours := s.Sim.State().Live()[0]
	tags := func(changes map[string]string) map[string]string { return lo.Assign(ours.FreeformTags, changes) }

	spared := []string{
		ours.ID,
		// Another cluster in the compartment, with the same NodePool and NodeClass names.
		s.Sim.Inject(ocisim.Instance{FreeformTags: tags(map[string]string{v1alpha1.TagCluster: ocisim.OtherClusterID, v1alpha1.TagNodeClaim: "theirs"})}),
		s.Sim.Inject(ocisim.Instance{FreeformTags: map[string]string{"KarpenterNodePool": "default"}}),
		s.Sim.Inject(ocisim.Instance{Name: ours.Name}),
		// A clone.
		s.Sim.Inject(ocisim.Instance{FreeformTags: tags(nil), Created: time.Now()}),
	}
	// The second is what an earlier launch left of a claim that has another instance now.
	orphans := []string{s.addOrphan("gone"), s.addOrphan(ours.FreeformTags[v1alpha1.TagNodeClaim])}
	alive := func(id string) bool { return lo.Must(s.Sim.Instance(id)).Alive() }
	s.eventually(func() error { return expect(lo.NoneBy(orphans, alive), "an orphan still runs") })
	s.consistently(4*time.Second, func() error { return expect(lo.EveryBy(spared, alive), "an instance that is no orphan was terminated") })
}

func TestBrokenPolicyReleasesNothing(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{})
	nodes := s.run(workload{replicas: 2})
	s.eventually(s.oneInstancePerClaim)

	// Every call now answers 404. Core would let go of a node that is NotReady and not found.
	s.fault(ocisim.Fault{Kind: ocisim.Denied})
	for _, node := range nodes {
		s.must(s.Sim.SetNodeReady(node.Spec.ProviderID, false))
	}
	s.eventually(func() error {
		return expect(lo.EveryBy(s.nodes(), func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 }), "the nodes are still Ready")
	})
	s.must(s.Client.Delete(s.ctx, &nodes[0]))
	s.restart()
	s.consistently(12*time.Second, func() error {
		kept := lo.CountBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.Status.ProviderID != "" })
		return expect(kept == 2 && len(s.nodes()) == 2, "%d claims and %d nodes are left of 2", kept, len(s.nodes()))
	})

	s.Sim.ClearFaults()
	s.eventually(func() error {
		return expect(!lo.Must(s.Sim.Instance(nodes[0].Spec.ProviderID)).Alive(), "the deleted node's instance was leaked")
	})
	s.check(lo.Must(s.Sim.Instance(nodes[1].Spec.ProviderID)).Alive(), "the other instance was terminated")
}

func TestSteadyLoadReplacesNothingAndZeroTerminatesAll(t *testing.T) {
	s := start(t, lab.Config{Behaviours: ocisim.Behaviours{TaintEveryPreemptible: true}})
	s.nodeClass("default")
	s.nodePool(pool{consolidateAfter: "0s", requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(v1alpha1.LabelInstanceOCPUs, "1", "2", "3", "4")}})
	claims := s.watchClaims()
	s.runInOneBatch(workload{replicas: 11, cpu: "1800m", memory: "1Gi", packed: true})
	s.runInOneBatch(workload{name: "steady", replicas: 6, cpu: "1800m", memory: "1Gi", packed: true, selector: map[string]string{karpv1.CapacityTypeLabelKey: "on-demand"}})
	created, _ := claims.counts()

	// Consolidation looks every 10 s, and acts 15 s after it has found something.
	s.consistently(40*time.Second, claims.still(created))
	for _, node := range s.nodes() {
		name := node.Labels[corev1.LabelInstanceTypeStable]
		s.check(name != node.Labels[v1alpha1.LabelInstanceShape] && name == node.Labels[corev1.LabelInstanceType], "node %s has lost its sized type: %q", node.Name, name)
	}

	s.must(s.Client.Delete(s.ctx, s.class("default")))
	s.awaitEvent("WaitingForNodeClaims")
	s.check(s.class("default").DeletionTimestamp != nil, "the NodeClass should be waiting")
	s.scale("app", 0)
	s.scale("steady", 0)
	s.eventually(func() error {
		var classes v1alpha1.OCINodeClassList
		s.must(s.Client.List(s.ctx, &classes))
		left := []int{len(s.Sim.State().Live()), len(s.claims()), len(s.nodes()), len(classes.Items)}
		return expect(lo.Sum(left) == 0, "instances, claims, nodes and NodeClasses left: %v", left)
	})
}
