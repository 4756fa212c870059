package node_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/node"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// arrival is a node that has yet to register, and some pending pods.
type arrival struct {
	*testbed.Fixture
	t          *testing.T
	controller *node.Controller
	claim      *karpv1.NodeClaim
	node       *corev1.Node
	// own has the pods that were planned for the node, and others those for othersClaim.
	own, others []*corev1.Pod
	othersClaim string
}

// newArrival takes the names of the pods' owners, which are of the given kind.
func newArrival(t *testing.T, kind string, own, others []string) *arrival {
	a := &arrival{Fixture: testbed.New(t, ocisim.Options{ADs: 1}), t: t, othersClaim: "another"}
	a.Ready()
	a.claim, _ = a.Launch("1")
	a.node = a.Join(a.claim)
	a.editNode(func() {
		a.node.CreationTimestamp = metav1.NewTime(a.Time.Now())
		delete(a.node.Labels, karpv1.NodeRegisteredLabelKey)
	})
	pods := lo.Map(slices.Concat(own, others), func(owner string, i int) *corev1.Pod {
		pod := testbed.Pod(fmt.Sprint(owner, i), "100m", "1Mi")
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: owner, UID: types.UID(owner), Controller: new(true)}}
		a.Store(pod)
		return pod
	})
	a.own, a.others = pods[:len(own)], pods[len(own):]
	a.controller = a.NewNodeController(func(key types.NamespacedName) string {
		return lo.Ternary(slices.ContainsFunc(a.own, func(pod *corev1.Pod) bool { return pod.Name == key.Name }), a.claim.Name, a.othersClaim)
	})
	return a
}

// twoPairs has one replica of each of two workloads planned for the node.
func twoPairs(t *testing.T) *arrival {
	return newArrival(t, "ReplicaSet", []string{"a", "b"}, []string{"a", "b"})
}

func (a *arrival) editNode(change func()) { a.Edit(a.node, change) }

// register does as core does.
func (a *arrival) register() {
	expect.Equal(a.t, "the hook holds the node back", !lo.IsEmpty(lo.Must(a.controller.Planned.Registered(a.t.Context(), a.claim))), false)
	a.markRegistered()
}

func (a *arrival) markRegistered() {
	a.editNode(func() { a.node.Labels[karpv1.NodeRegisteredLabelKey] = "true" })
}

// reconcile reports whether the controller will look again by itself.
func (a *arrival) reconcile() bool {
	a.Must(a.Kube.Get(a.t.Context(), client.ObjectKeyFromObject(a.node), a.node))
	return lo.Must(a.controller.Reconcile(a.t.Context(), a.node)).RequeueAfter > 0
}

func (a *arrival) admitted(pods []*corev1.Pod) int {
	return lo.CountBy(pods, func(pod *corev1.Pod) bool {
		a.Must(a.Kube.Get(a.t.Context(), client.ObjectKeyFromObject(pod), pod))
		return scheduling.Taints(a.node.Spec.Taints).ToleratesPod(pod) == nil
	})
}

func TestANewNodeTakesOtherPodsOnlyOnceItsPlannedOnesAreScheduled(t *testing.T) {
	a := twoPairs(t)
	a.register()
	expect.Equal(t, "planned pods that it takes", a.admitted(a.own), 2)
	expect.Equal(t, "core counts on its room", scheduling.IsKnownEphemeralTaint(&a.node.Spec.Taints[0]), true)
	// What the controller needs from here on is on the pods and the node.
	a.controller = a.NewNodeController(testbed.NothingPlanned)
	for _, pod := range a.own {
		a.reconcile()
		expect.Equal(t, "it looks again", a.reconcile(), true)
		expect.Equal(t, "other pods that it takes", a.admitted(a.others), 0)
		a.Edit(pod, func() { pod.Spec.NodeName = a.node.Name })
	}
	a.reconcile()
	expect.Equal(t, "other pods that it takes in the end", a.admitted(a.others), 2)
	expect.Equal(t, "it looks again", a.reconcile(), false)
}

func TestAPodThatIsPlannedForTheNodeLaterGetsTheTolerationToo(t *testing.T) {
	a := twoPairs(t)
	a.register()
	a.own = append(a.own, a.others[0])
	a.reconcile()
	expect.Equal(t, "taints", len(a.node.Spec.Taints), 1)
	expect.Equal(t, "planned pods that it takes", a.admitted(a.own), 3)
}

func TestANodeWhosePlannedPodsDoNotComeIsSoonOpenToAll(t *testing.T) {
	for ready, wait := range map[corev1.ConditionStatus]time.Duration{corev1.ConditionTrue: 10 * time.Second, corev1.ConditionFalse: time.Minute} {
		a := twoPairs(t)
		a.register()
		a.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(a.Time.Now())}}
		a.Must(a.Kube.Status().Update(t.Context(), a.node))
		a.Time.Skip(wait / 2)
		a.reconcile()
		expect.Equal(t, fmt.Sprintf("taints after half of %s, with Ready %s", wait, ready), len(a.node.Spec.Taints), 1)
		a.Time.Skip(wait/2 + time.Second)
		a.reconcile()
		expect.Equal(t, fmt.Sprintf("taints after %s, with Ready %s", wait, ready), len(a.node.Spec.Taints), 0)
	}
}

// refusing stands in for an admission policy that refuses patches of one kind.
type refusing[T client.Object] struct{ client.Client }

func (c refusing[T]) Patch(ctx context.Context, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
	if _, refused := object.(T); refused {
		return errors.New("denied by a policy")
	}
	return c.Client.Patch(ctx, object, patch, opts...)
}

func TestANodeIsOpenToAllFromTheStart(t *testing.T) {
	pairs := []string{"a", "b"}
	for name, c := range map[string]struct {
		kind        string
		own, others []string
		edit        func(*arrival)
	}{
		"no other pod is pending":        {kind: "ReplicaSet", own: []string{"a", "a"}},
		"the others are single replicas": {kind: "ReplicaSet", own: []string{"a", "a"}, others: []string{"b", "c"}},
		"it is for one pod":              {kind: "ReplicaSet", own: []string{"a"}, others: []string{"a", "a"}},
		"the pods are an operator's":     {kind: "Cluster", own: pairs, others: pairs},
		"the others have no node coming": {"ReplicaSet", pairs, pairs, func(a *arrival) { a.othersClaim = "" }},
		"another pod has priority": {"ReplicaSet", pairs, pairs, func(a *arrival) {
			a.Edit(a.others[0], func() { a.others[0].Spec.Priority = new(int32(1)) })
		}},
		"it has a startup taint":          {"ReplicaSet", pairs, pairs, func(a *arrival) { a.claim.Spec.StartupTaints = []corev1.Taint{{Key: "starting"}} }},
		"it was registered before":        {"ReplicaSet", pairs, pairs, (*arrival).markRegistered},
		"a policy refuses the toleration": {"ReplicaSet", pairs, pairs, func(a *arrival) { a.controller.Planned.Kube = refusing[*corev1.Pod]{a.Kube} }},
		"a policy refuses the taint":      {"ReplicaSet", pairs, pairs, func(a *arrival) { a.controller.Planned.Kube = refusing[*corev1.Node]{a.Kube} }},
	} {
		t.Run(name, func(t *testing.T) {
			a := newArrival(t, c.kind, c.own, c.others)
			if c.edit != nil {
				c.edit(a)
			}
			a.register()
			expect.Equal(t, "taints", len(a.node.Spec.Taints), 0)
		})
	}
}
