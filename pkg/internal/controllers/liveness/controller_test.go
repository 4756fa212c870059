package liveness_test

import (
	"context"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// running returns a claim whose instance the liveness controller has seen run.
func running(t *testing.T) (*testbed.Fixture, *karpv1.NodeClaim) {
	t.Helper()
	f := testbed.New(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard.E4.Flex"), Behaviours: ocisim.Behaviours{ListLag: ocisim.None}})
	f.Ready()
	claim, _ := f.Launch("1")
	awaitState(f, claim, ocisim.Running)
	f.Must(f.Liveness.Poll(t.Context()))
	return f, claim
}

func awaitState(f *testbed.Fixture, claim *karpv1.NodeClaim, state ocisim.LifecycleState) {
	f.Eventually(string(state), func() bool { return lo.Must(f.Sim.Instance(claim.Status.ProviderID)).State == state })
}

func register(ctx context.Context, f *testbed.Fixture, claim *karpv1.NodeClaim) {
	claim.Status.NodeName = "node"
	claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
	f.Must(f.Kube.Update(ctx, claim))
}

func TestANodeThatJoinsDuringASlowListIsKept(t *testing.T) {
	for _, joins := range []bool{true, false} {
		f, claim := running(t)
		f.Time.Skip(f.Timing.JoinTimeout - time.Minute)
		f.Sim.ResetCounts()
		f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Hang, Operation: ocisim.ListInstances}))
		polled := make(chan error)
		go func() { polled <- f.Liveness.Poll(t.Context()) }()
		f.Eventually("the list begin", func() bool { return f.Sim.State().Calls[ocisim.ListInstances] > 0 })
		if joins {
			register(t.Context(), f, claim)
		}
		f.Time.Skip(2 * time.Minute)
		f.Sim.ClearFaults()
		f.Must(<-polled)
		if kept := f.Kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim) == nil; kept != joins {
			t.Errorf("joined is %t, and kept is %t", joins, kept)
		}
	}
}

// overtaken lets another writer change a node just after it is first read.
type overtaken struct {
	client.Client
	done bool
}

func (o *overtaken) Get(ctx context.Context, key client.ObjectKey, object client.Object, opts ...client.GetOption) error {
	err := o.Client.Get(ctx, key, object, opts...)
	if node, ok := object.(*corev1.Node); ok && err == nil && !o.done {
		o.done = true
		return o.Update(ctx, node.DeepCopy())
	}
	return err
}

func TestADeadNodesPodsAreFreedDespiteAConflict(t *testing.T) {
	f, claim := running(t)
	register(t.Context(), f, claim)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db", Namespace: "default"}, Spec: corev1.PodSpec{NodeName: "node"}}
	f.Must(f.Kube.Create(t.Context(), pod))
	f.Must(f.Kube.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}}))
	f.Must(f.Sim.Kill(claim.Status.ProviderID))
	awaitState(f, claim, ocisim.Terminated)

	f.Liveness.Live = &overtaken{Client: f.Kube}
	f.Time.Skip(f.Timing.PollInterval)
	f.Must(f.Liveness.Poll(t.Context()))
	if err := f.Kube.Get(t.Context(), client.ObjectKeyFromObject(pod), pod); !apierrors.IsNotFound(err) {
		t.Errorf("the pod was not deleted: %v", err)
	}
}

func TestTheNodeOfAnEndedInstanceWithoutAClaimIsDeleted(t *testing.T) {
	f, claim := running(t)
	tags := lo.Must(f.Sim.Instance(claim.Status.ProviderID)).FreeformTags
	for name, id := range map[string]string{
		"working": claim.Status.ProviderID,
		"foreign": f.Sim.Inject(ocisim.Instance{State: ocisim.Terminated}),
		"unheard": f.Sim.Inject(ocisim.Instance{State: ocisim.Terminated, FreeformTags: tags}),
	} {
		f.Must(f.Kube.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: id}}))
	}
	f.Time.Skip(f.Timing.PollInterval)
	f.Must(f.Liveness.Poll(t.Context()))
	for name, want := range map[string]bool{"working": true, "foreign": true, "unheard": false} {
		if kept := f.Kube.Get(t.Context(), client.ObjectKey{Name: name}, &corev1.Node{}) == nil; kept != want {
			t.Errorf("node %s: kept is %t, want %t", name, kept, want)
		}
	}
}
