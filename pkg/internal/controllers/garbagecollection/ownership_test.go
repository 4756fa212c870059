package garbagecollection_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// becomeAnotherCluster gives kube-system a new UID and restarts the provider. The cloud and the cluster ID stay.
func (f *fleet) becomeAnotherCluster() {
	f.Remove(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem}})
	f.Must(f.Kube.Create(f.t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceSystem, UID: "another"}}))
	f.Restart()
}

// addReleasedInstance returns an instance with the tags that the first releases gave.
func (f *fleet) addReleasedInstance(claim types.UID) string {
	return f.Sim.Inject(ocisim.Instance{FreeformTags: map[string]string{
		v1alpha1.TagCluster: ocisim.ClusterID, v1alpha1.TagNodePool: "default", v1alpha1.TagNodeClass: "default", v1alpha1.TagNodeClaim: string(claim),
	}})
}

// addReleasedClaim returns a claim that has such an instance.
func (f *fleet) addReleasedClaim() *karpv1.NodeClaim {
	claim, launched := f.Launch("1")
	f.Must(f.Sim.Kill(launched.ID))
	f.Edit(claim, func() { claim.Status.ProviderID = f.addReleasedInstance(claim.UID) })
	return claim
}

func TestAnotherClusterWithTheSameIDKeepsItsInstances(t *testing.T) {
	f := newFleet(t)
	claim, theirs := f.Launch("1")
	f.Remove(claim)
	f.becomeAnotherCluster()
	f.Poll(3)
	f.WantTerminations(0)
	f.WantEvent("UnprovenInstances", theirs.ID)
	if listed := lo.Must(f.Provider.List(t.Context())); len(listed) > 0 {
		t.Errorf("listed %v", listed)
	}
}

func TestACopyOfAnInstancesTagsProvesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		after          time.Duration
		joins, outlive bool
	}{
		"on a clone that was made at once":        {after: time.Second},
		"on a clone that was made later":          {after: 30 * time.Minute},
		"on a clone that joins the cluster":       {after: 30 * time.Minute, joins: true},
		"on a clone whose original is not listed": {after: 30 * time.Minute, outlive: true},
		"on an instance of the same age":          {},
		"on an instance that ran before":          {after: -time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			original := lo.Must(f.Sim.Instance(f.addOrphans(1)[0]))
			if c.outlive {
				f = newFleet(t)
			}
			clone := f.Sim.Inject(ocisim.Instance{Name: original.Name, FreeformTags: original.FreeformTags, Created: original.Created.Add(c.after)})
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "clone"}, Spec: corev1.NodeSpec{ProviderID: clone, Taints: []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}}}
			if c.joins {
				f.Must(f.Kube.Create(t.Context(), node))
			}
			f.Poll(3)
			f.Restart()
			f.Poll(3)
			if !lo.Must(f.Sim.Instance(clone)).Alive() || c.joins && f.Draining(node) {
				t.Fatal("it was terminated, or is being drained")
			}
			f.WantEvent("UnprovenInstances", clone)
		})
	}
}

func TestAnInstanceWhoseClaimNeverHeardOfItIsCollectedAndItsCloneIsNot(t *testing.T) {
	for name, tags := range map[string]string{"with room for tags": "", "with all ten tags in use": "freeformTags: {a: a, b: b, c: c, d: d, e: e, f: f}"} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, tags)
			claim := f.Claim("1")
			lost := lo.Must(f.Sim.Instance(lo.Must(f.Provider.Create(t.Context(), claim)).Status.ProviderID))
			clone := f.Sim.Inject(ocisim.Instance{FreeformTags: lost.FreeformTags, Created: lost.Created.Add(time.Millisecond)})
			f.Restart()
			f.Poll(2)
			f.WantTerminations(0)
			f.Remove(claim)
			f.Poll(3)
			f.WantTerminations(1)
			if !lo.Must(f.Sim.Instance(clone)).Alive() {
				t.Error("the clone was terminated")
			}
		})
	}
}

func TestABackupRestoredIntoAnotherClusterEndsOnlyInstancesThatJoinIt(t *testing.T) {
	for name, c := range map[string]struct {
		node         func(original *corev1.Node) metav1.ObjectMeta
		terminations int
	}{
		"the claim alone":               {},
		"the claim and its Node":        {node: func(n *corev1.Node) metav1.ObjectMeta { return n.ObjectMeta }},
		"the kubelet has joined it too": {node: func(n *corev1.Node) metav1.ObjectMeta { return metav1.ObjectMeta{Name: n.Name} }, terminations: 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			claim, node := f.AddNode()
			f.FinishDrain(node)
			f.Remove(claim, node)
			f.becomeAnotherCluster()
			claim.UID, claim.ResourceVersion, node.ResourceVersion = "restored", "", ""
			f.Must(f.Kube.Create(t.Context(), claim))
			if c.node != nil {
				f.Must(f.Kube.Create(t.Context(), &corev1.Node{ObjectMeta: c.node(node), Spec: node.Spec}))
			}
			f.Must(cloudprovider.IgnoreNodeClaimNotFoundError(f.Provider.Delete(t.Context(), claim)))
			f.WantTerminations(c.terminations)
		})
	}
}

func TestInstancesOfTheFirstReleasesAreManagedThroughTheirClaimsAndNodes(t *testing.T) {
	f := newFleet(t)
	booting, working, stray := f.addReleasedClaim(), f.addReleasedClaim(), f.addReleasedInstance("unknown")
	node := f.Join(working)
	f.ReconcileNode(node)
	f.Restart()
	f.Poll(3)
	f.WantTerminations(0)
	f.WantEvent("UnprovenInstances", stray)
	if listed := lo.Must(f.Provider.List(t.Context())); len(listed) != 2 {
		t.Errorf("listed %d instances, want the two that have claims", len(listed))
	}
	f.Must(f.Provider.Delete(t.Context(), booting))
	f.WantTerminations(1)

	// Only the Node is left to tell whose this instance is, and the drain removes that too.
	f.Remove(working, f.pool)
	f.Restart()
	f.Poll(2)
	f.FinishDrain(node)
	f.Poll(1)
	f.WantTerminations(2)
}

func TestManyOrphansAreStillHeldAfterARestart(t *testing.T) {
	f := newFleet(t)
	orphans := f.addOrphans(5)
	f.Poll(1)
	f.Must(f.Sim.Kill(orphans[0]))
	f.Restart()
	f.Poll(3)
	f.WantTerminations(0)

	// Once they have all gone, a single orphan is removed as usual.
	for _, id := range orphans[1:] {
		f.Must(f.Sim.Kill(id))
	}
	f.Poll(1)
	f.Restart()
	f.addOrphans(1)
	f.Poll(2)
	f.WantTerminations(1)
}
