package adoption_test

import (
	"context"
	"errors"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// fleet is a provider with a stored NodePool, for tests that take away its claims.
type fleet struct {
	*testbed.Fixture
	t    *testing.T
	pool *karpv1.NodePool
}

func newFleet(t *testing.T) *fleet {
	t.Helper()
	f := &fleet{t: t, pool: testbed.NodePool()}
	f.Fixture = testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex"), Behaviours: ocisim.Behaviours{ListLag: ocisim.None}})
	f.Ready()
	f.pool.UID = "pool"
	f.Must(f.Kube.Create(t.Context(), f.pool))
	return f
}

// restore stores a lost claim again without its status, and under a new UID.
func (f *fleet) restore(lost *karpv1.NodeClaim, change func(*karpv1.NodeClaim)) *karpv1.NodeClaim {
	claim := lost.DeepCopy()
	claim.UID, claim.ResourceVersion, claim.Status = "restored", "", karpv1.NodeClaimStatus{}
	change(claim)
	f.Must(f.Kube.Create(f.t.Context(), claim))
	return claim
}

// wantTakenOver has core launch the only claim, and checks that this gives it the node as it is.
func (f *fleet) wantTakenOver(node *corev1.Node) *karpv1.NodeClaim {
	f.t.Helper()
	claims := f.StoredClaims()
	if len(claims) != 1 {
		f.t.Fatalf("there are %d claims, want 1", len(claims))
	}
	claim := claims[0]
	f.Must(f.Create(f.t.Context(), claim))
	if instances := len(f.Sim.State().Instances); claim.Status.ProviderID != node.Spec.ProviderID || instances != 1 || f.Draining(node) {
		f.t.Fatalf("the claim has %s, %d instances were launched, and draining is %t", claim.Status.ProviderID, instances, f.Draining(node))
	}
	for _, label := range []string{v1alpha1.LabelSpreadGroup, corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey} {
		if claim.Labels[label] != node.Labels[label] {
			f.t.Errorf("the claim has %s=%s, and its node %s", label, claim.Labels[label], node.Labels[label])
		}
	}
	if claim.Annotations[v1alpha1.AnnotationSpreadSince] == "" || node.Labels[karpv1.NodeDoNotSyncTaintsLabelKey] != "true" {
		f.t.Error("the node would be taken for a new one, and have its pods spread or its startup taints put back")
	}
	if len(claim.OwnerReferences) != 1 || claim.OwnerReferences[0].UID != f.pool.UID {
		f.t.Errorf("the claim's owners are %v, want its NodePool", claim.OwnerReferences)
	}
	if reason := lo.Must(f.Provider.IsDrifted(f.t.Context(), claim)); reason != "" {
		f.t.Errorf("the claim has drifted: %s", reason)
	}
	f.WantTerminations(0)
	return claim
}

func TestANodeHasASecondOwnerAfterItsClaim(t *testing.T) {
	f := newFleet(t)
	claim, node := f.AddNode()
	f.ReconcileNode(node)
	if owners := node.OwnerReferences; len(owners) != 2 || owners[0].UID != claim.UID || owners[1].Name != metav1.NamespaceSystem {
		t.Errorf("its owners are %v", owners)
	}
}

func TestANodeWhoseClaimIsLostGetsItAgain(t *testing.T) {
	for name, damage := range map[string]func(*corev1.Node){
		"as it is":             func(*corev1.Node) {},
		"without owners":       func(node *corev1.Node) { node.OwnerReferences = nil },
		"in another group":     func(node *corev1.Node) { node.Labels[v1alpha1.LabelSpreadGroup] = "other" },
		"with a broken backup": func(node *corev1.Node) { node.Annotations[v1alpha1.AnnotationNodeClaimBackup] = `{"spec": {}` },
		"as the last release left it": func(node *corev1.Node) {
			node.Annotations = lo.OmitByKeys(node.Annotations, []string{v1alpha1.AnnotationNodeClaimBackup, v1alpha1.AnnotationNodeClaimName})
			delete(node.Labels, karpv1.NodeDoNotSyncTaintsLabelKey)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			lost, node := f.AddNode()
			f.Edit(node, func() { damage(node) })
			f.Remove(lost)
			f.Restart()
			f.Poll(3)
			adopted := f.wantTakenOver(node)
			if adopted.Name != lost.Name {
				t.Errorf("the claim is named %s, and was %s", adopted.Name, lost.Name)
			}
			f.Poll(3)
			f.WantTerminations(0)

			f.Ready("bootVolume: {size: 60Gi}")
			if lo.Must(f.Provider.IsDrifted(t.Context(), adopted)) == "" {
				t.Error("the adopted claim has forgotten how it was launched, and does not drift")
			}
		})
	}
}

func TestARestoredClaimTakesOverItsNode(t *testing.T) {
	for name, change := range map[string]func(*karpv1.NodeClaim){
		"as it was":             func(*karpv1.NodeClaim) {},
		"from before spreading": func(claim *karpv1.NodeClaim) { delete(claim.Labels, v1alpha1.LabelSpreadGroup) },
		"owned by a former NodePool": func(claim *karpv1.NodeClaim) {
			claim.OwnerReferences = []metav1.OwnerReference{{Kind: "NodePool", Name: "default", UID: "former"}}
		},
		"from before its launch": func(claim *karpv1.NodeClaim) {
			claim.Annotations, claim.Labels = nil, lo.PickByKeys(claim.Labels, []string{karpv1.NodePoolLabelKey})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			lost, node := f.AddNode()
			f.Remove(lost)
			f.restore(lost, change)
			f.Poll(3)
			f.wantTakenOver(node)
		})
	}
}

func TestACopyOfAClaimLaunchesNothing(t *testing.T) {
	f := newFleet(t)
	claim, _ := f.AddNode()
	err := f.Create(t.Context(), f.restore(claim, func(renamed *karpv1.NodeClaim) { renamed.Name = "copy" }))
	if instances := len(f.Sim.State().Instances); !cloudprovider.IsInsufficientCapacityError(err) || instances != 1 {
		t.Errorf("got %v, and %d instances", err, instances)
	}
}

func TestAnAdoptedClaimWhoseNodeHasGoneLaunchesNothing(t *testing.T) {
	f := newFleet(t)
	lost, node := f.AddNode()
	f.Remove(lost)
	f.Poll(1)
	f.Remove(node)
	f.FinishDrain(node)
	err := f.Create(t.Context(), lost)
	if instances := len(f.Sim.State().Instances); !cloudprovider.IsInsufficientCapacityError(err) || instances != 1 {
		t.Errorf("got %v, and %d instances", err, instances)
	}
}

func TestAStaticNodePoolLaunchesNothingForALostClaim(t *testing.T) {
	f := newFleet(t)
	f.Edit(f.pool, func() { f.pool.Spec.Replicas = new(int64(1)) })
	lost, node := f.AddNode()
	f.Remove(lost)
	if err := f.Create(t.Context(), f.Claim("1")); !cloudprovider.IsInsufficientCapacityError(err) {
		t.Fatalf("the NodePool's new claim got %v", err)
	}
	f.wantTakenOver(node)
	f.Time.Skip(f.Timing.PollInterval)
	f.Launch("1")
}

func TestAdoptionWorksWhileOCIIsDown(t *testing.T) {
	f := newFleet(t)
	lost, node := f.AddNode()
	f.Remove(lost)
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied}))
	if f.TryPoll() == nil {
		t.Fatal("the listing did not fail")
	}
	f.wantTakenOver(node)
}

// noNodePools fails each read of a NodePool.
type noNodePools struct{ client.Reader }

func (r noNodePools) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	if _, ok := object.(*karpv1.NodePool); ok {
		return errors.New("the API server is busy")
	}
	return r.Reader.Get(ctx, key, object, opts...)
}

func TestAFailedAdoptionDrainsNothing(t *testing.T) {
	f := newFleet(t)
	lost, node := f.AddNode()
	f.Remove(lost)
	f.Liveness.Collector.Adopter.Live = noNodePools{f.Kube}
	for range 3 {
		if f.TryPoll() == nil {
			t.Fatal("the failure was not reported")
		}
	}
	f.Liveness.Collector.Adopter.Live = f.Kube
	f.Poll(1)
	f.wantTakenOver(node)
}

func TestANodeThatIsBeingDeletedIsNotAdopted(t *testing.T) {
	f := newFleet(t)
	// There are enough for the deletion threshold, which has no reason to keep instances that have been drained.
	nodes := lo.Times(6, func(int) *corev1.Node {
		claim, node := f.AddNode()
		f.Remove(claim, node)
		return node
	})
	f.Poll(3)
	if claims := f.StoredClaims(); len(claims) > 0 {
		t.Errorf("%d claims were made", len(claims))
	}
	f.WantTerminations(0)
	for _, node := range nodes {
		f.FinishDrain(node)
	}
	f.Poll(1)
	f.WantTerminations(6)
}

func TestDeletingARestoredClaimDrainsItsNodeFirst(t *testing.T) {
	f := newFleet(t)
	lost, node := f.AddNode()
	f.Remove(lost)
	claim := f.restore(lost, func(*karpv1.NodeClaim) {})
	f.Must(f.Create(t.Context(), claim))

	// Core has yet to register the claim, so it goes straight to Delete.
	f.Must(f.Provider.Delete(t.Context(), claim))
	f.WantTerminations(0)
	if !f.Draining(node) {
		t.Fatal("the node is not being drained")
	}
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeDrained)
	f.Must(f.Provider.Delete(t.Context(), claim))
	f.WantTerminations(0)
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeVolumesDetached)
	f.Must(f.Provider.Delete(t.Context(), claim))
	f.WantTerminations(1)
}
