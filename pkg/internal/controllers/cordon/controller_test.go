package cordon

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

var theirs = corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}

// cordoned returns a controller that has seen maintenance on a node which a person had cordoned before.
func cordoned(t *testing.T, pods ...client.Object) (*Controller, *karpv1.NodeClaim) {
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "claim"},
		Spec:       karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Name: "class"}},
		Status:     karpv1.NodeClaimStatus{NodeName: "node"},
	}
	notice.Maintenance{EventID: "event"}.Annotate(claim)
	c := &Controller{
		Clock: clocktesting.NewFakeClock(time.Now()), Recorder: events.NewRecorder(&record.FakeRecorder{}),
		Kube: fake.NewClientBuilder().WithObjects(pods...).WithObjects(claim,
			&v1alpha1.OCINodeClass{ObjectMeta: metav1.ObjectMeta{Name: "class"}, Spec: v1alpha1.OCINodeClassSpec{Disruption: v1alpha1.Disruption{Maintenance: v1alpha1.PolicyCordon}}},
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: corev1.NodeSpec{Unschedulable: true, Taints: []corev1.Taint{theirs}}},
		).WithIndex(&corev1.Pod{}, "spec.nodeName", func(client.Object) []string { return []string{"node"} }).Build(),
	}
	lo.Must(c.Reconcile(t.Context(), claim))
	return c, claim
}

func TestCancellationLiftsOnlyOurTaint(t *testing.T) {
	c, claim := cordoned(t)
	expect := func(want ...corev1.Taint) {
		t.Helper()
		var node corev1.Node
		lo.Must0(c.Kube.Get(t.Context(), client.ObjectKey{Name: "node"}, &node))
		if !slices.Equal(node.Spec.Taints, want) || !node.Spec.Unschedulable {
			t.Errorf("got %+v, want the taints %v on an unschedulable node", node.Spec, want)
		}
	}
	expect(theirs, taint)
	notice.Maintenance{}.Annotate(claim)
	lo.Must0(c.Kube.Update(t.Context(), claim))
	lo.Must(c.Reconcile(t.Context(), claim))
	expect(theirs)
	if len(claim.Annotations) != 0 {
		t.Errorf("the claim keeps %v", claim.Annotations)
	}
}

func TestAnotherProvidersNodeIsLeftAlone(t *testing.T) {
	c, claim := cordoned(t)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	lo.Must0(c.Kube.Create(t.Context(), node))
	claim.Spec.NodeClassRef.Group, claim.Status.NodeName = "oci.oraclecloud.com", node.Name
	lo.Must(c.Reconcile(t.Context(), claim))
	if lo.Must0(c.Kube.Get(t.Context(), client.ObjectKeyFromObject(node), node)); len(node.Spec.Taints) > 0 {
		t.Errorf("it got %v", node.Spec.Taints)
	}
}

func TestNodeIsEmptyOnceNoPodWorks(t *testing.T) {
	terminating := func(ago time.Duration) metav1.ObjectMeta {
		return metav1.ObjectMeta{DeletionTimestamp: new(metav1.NewTime(time.Now().Add(-ago))), Finalizers: []string{"example.com/hold"}}
	}
	for name, c := range map[string]struct {
		pod   corev1.Pod
		empty bool
	}{
		"bare":          {},
		"shutting down": {pod: corev1.Pod{ObjectMeta: terminating(-time.Hour)}},
		"stuck":         {corev1.Pod{ObjectMeta: terminating(time.Hour)}, true},
		"finished":      {corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodSucceeded}}, true},
		"daemon":        {corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet"}}}}, true},
		"static":        {corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node"}}}}, true},
	} {
		c.pod.Name = "pod"
		if _, claim := cordoned(t, &c.pod); metav1.HasAnnotation(claim.ObjectMeta, v1alpha1.AnnotationEmptySince) != c.empty {
			t.Errorf("%s: want empty %t, got %v", name, c.empty, claim.Annotations)
		}
	}
}

func TestPodThatArrivesRestartsTheWait(t *testing.T) {
	c, claim := cordoned(t)
	since := claim.Annotations[v1alpha1.AnnotationEmptySince]
	c.Clock.Sleep(time.Minute)
	lo.Must(c.Reconcile(t.Context(), claim))
	if got := claim.Annotations[v1alpha1.AnnotationEmptySince]; got != since {
		t.Errorf("the time moved from %s to %s by itself", since, got)
	}
	lo.Must0(c.Kube.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "tolerant"}}))
	lo.Must(c.Reconcile(t.Context(), claim))
	if metav1.HasAnnotation(claim.ObjectMeta, v1alpha1.AnnotationEmptySince) {
		t.Error("the node still counts as empty")
	}
}
