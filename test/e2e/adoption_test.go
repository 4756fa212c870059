package e2e

import (
	"errors"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// loseClaim makes a claim vanish without core's termination. The controller must be stopped, or it would put the
// finalizer back.
func (s *scenario) loseClaim(claim karpv1.NodeClaim) {
	s.t.Helper()
	s.patch(claim.DeepCopy(), `{"metadata": {"finalizers": null}}`)
	s.must(s.Client.Delete(s.ctx, &claim))
}

// restoreClaim makes a lost claim again as a backup tool would, which gives it a new UID.
func (s *scenario) restoreClaim(lost karpv1.NodeClaim, withStatus bool) {
	s.t.Helper()
	claim := lost.DeepCopy()
	claim.UID, claim.ResourceVersion = "", ""
	s.must(s.Client.Create(s.ctx, claim))
	if withStatus {
		claim.Status = lost.Status
		s.must(s.Client.Status().Update(s.ctx, claim))
	}
}

func ownedBy(node corev1.Node, uid types.UID) bool {
	return slices.ContainsFunc(node.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == uid })
}

// claimedNodes waits until there are n claims, each initialized and the owner of a Node that could outlive it.
func (s *scenario) claimedNodes(n int) ([]karpv1.NodeClaim, map[string]corev1.Node) {
	s.t.Helper()
	var claims []karpv1.NodeClaim
	var nodes map[string]corev1.Node
	s.eventually(func() error {
		claims, nodes = s.claims(), lo.KeyBy(s.nodes(), func(n corev1.Node) string { return n.Name })
		done := lo.CountBy(claims, func(claim karpv1.NodeClaim) bool {
			node := nodes[claim.Status.NodeName]
			return claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) && ownedBy(node, claim.UID) && len(node.OwnerReferences) == 2
		})
		return expect(done == n && len(claims) == n, "%d of %d claims are initialized and own a Node with a second owner, want %d", done, len(claims), n)
	})
	return claims, nodes
}

func TestLostAndRestoredClaimsCostNoNode(t *testing.T) {
	const fleet = 7
	s := start(t, lab.Config{})
	s.nodeClass("default")
	nodePool := s.createNodePool(pool{})
	s.patch(nodePool, `{"spec": {"template": {"spec": {"startupTaints": [{"key": "example.com/starting", "effect": "NoSchedule"}]}}}}`)
	s.awaitNodePool(nodePool)
	s.runProtectedPods(fleet)
	before, nodes := s.claimedNodes(fleet)
	pods := lo.Map(s.pods("app"), func(pod corev1.Pod, _ int) types.UID { return pod.UID })

	// The first six are lost, restored without status and restored with it, each with and without the Node naming it.
	// The last one's Node has lost its launch record, and so cannot be adopted.
	s.StopControllers()
	history := recordAll[*corev1.Node](s, &corev1.NodeList{}, "")
	damaged := nodes[before[fleet-1].Status.NodeName]
	s.patch(&damaged, `{"metadata": {"annotations": {"`+v1alpha1.AnnotationLaunch+`": null}}}`)
	for i, claim := range before {
		if node := nodes[claim.Status.NodeName]; i%2 == 1 {
			s.patch(&node, `{"metadata": {"ownerReferences": null}}`)
		}
		s.loseClaim(claim)
		if i >= 2 && i < 6 {
			s.restoreClaim(claim, i >= 4)
		}
	}
	// With its limit at zero, the NodePool does not replace the node that is drained, so any launch is a mistake.
	s.patch(nodePool, `{"spec": {"limits": {"cpu": "0"}}}`)
	s.restart()

	after, _ := s.claimedNodes(fleet - 1)
	s.awaitEvent("FailedDraining")
	for i, claim := range after {
		was := before[i]
		s.check(claim.Status.ProviderID == was.Status.ProviderID && claim.Labels[v1alpha1.LabelSpreadGroup] == was.Labels[v1alpha1.LabelSpreadGroup],
			"claim %s is not what %s was", claim.Name, was.Name)
		s.check(!claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted), "claim %s has drifted", claim.Name)
	}
	s.check(lo.ElementsMatch(pods, lo.Map(s.pods("app"), func(pod corev1.Pod, _ int) types.UID { return pod.UID })), "a pod was replaced")
	s.check(len(s.Sim.State().Live()) == fleet, "%d of %d instances run", len(s.Sim.State().Live()), fleet)

	for _, pod := range s.pods("app") {
		if pod.Spec.NodeName == damaged.Name {
			s.patch(&pod, `{"metadata": {"annotations": null}}`)
		}
	}
	s.eventually(func() error {
		return errors.Join(s.oneInstancePerClaim(), expect(len(s.nodes()) == fleet-1, "the drained Node is still there"))
	})
	s.check(!history.ever(func(node *corev1.Node) bool {
		return node.Name != damaged.Name && (node.DeletionTimestamp != nil || len(node.Spec.Taints) > 0)
	}), "a node that could be adopted was deleted or tainted")
	s.check(!lo.Must(s.Sim.Instance(damaged.Spec.ProviderID)).Alive(), "another instance was terminated in place of the drained one")
	s.check(len(s.Sim.State().Instances) == fleet && s.Sim.State().Calls[ocisim.TerminateInstance] == 1, "something else was launched or terminated")
}

func TestNodesOfTheFirstReleaseOutliveTheirClaimsAfterAnUpgrade(t *testing.T) {
	const fleet = 3
	t.Parallel()
	config := releasedConfig(t, firstRelease)
	config.Env = []string{"FEATURE_GATES=StaticCapacity=true"}
	s := acquire(t, config)
	s.nodeClass("default")
	// A static NodePool makes a new claim as soon as it misses one.
	s.apply(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: default}, spec: {replicas: 3, template: {spec: {
  nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: default},
  requirements: [{key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex]}]}}}}`)
	s.eventually(func() error {
		registered := lo.CountBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.Status.NodeName != "" })
		return expect(registered == fleet, "%d of %d claims have registered", registered, fleet)
	})

	s.must(s.UpgradeTo(s.ctx, "", ""))
	before, _ := s.claimedNodes(fleet)
	s.eventually(func() error {
		return expect(countBy(s.nodes(), v1alpha1.LabelSpreadGroup)[""] == 0, "a node has no spread group")
	})
	groups := lo.SliceToMap(s.nodes(), func(n corev1.Node) (string, string) { return n.Name, n.Labels[v1alpha1.LabelSpreadGroup] })
	s.StopControllers()
	for _, claim := range before {
		s.loseClaim(claim)
	}
	s.restart()

	after, nodes := s.claimedNodes(fleet)
	for _, claim := range after {
		node, want := nodes[claim.Status.NodeName], groups[claim.Status.NodeName]
		s.check(node.DeletionTimestamp == nil && node.Labels[v1alpha1.LabelSpreadGroup] == want && claim.Labels[v1alpha1.LabelSpreadGroup] == want,
			"node %s is going, or has left the spread group %q", node.Name, want)
	}
	s.must(s.oneInstancePerClaim())
	s.check(len(s.Sim.State().Instances) == fleet, "%d instances were launched for %d nodes", len(s.Sim.State().Instances), fleet)
}

// runProtectedPods runs one do-not-disrupt pod on each of n nodes, and lifts each node's startup taint once,
// as an agent on the node would.
func (s *scenario) runProtectedPods(n int) {
	s.t.Helper()
	s.deploy(workload{replicas: int32(n), edit: func(pod *corev1.PodTemplateSpec) {
		pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	}})
	s.eventually(func() error {
		registered := lo.Filter(s.claims(), func(c karpv1.NodeClaim, _ int) bool { return c.Status.NodeName != "" && len(c.Spec.StartupTaints) > 0 })
		return expect(len(registered) == n, "%d of %d claims with a startup taint have registered", len(registered), n)
	})
	for _, node := range s.nodes() {
		s.patch(&node, `{"spec": {"taints": null}}`)
	}
	s.awaitPods("app", n)
}
