package draingroup

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

type fixture struct {
	*Controller
	t      *testing.T
	events chan string
	group  *v1alpha1.DrainGroup
}

func newFixture(t *testing.T, key string) *fixture {
	recorder := record.NewFakeRecorder(1000)
	group := &v1alpha1.DrainGroup{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: v1alpha1.DrainGroupSpec{
		NodeSelector: v1alpha1.NodeSelector{MatchLabels: map[string]v1alpha1.LabelValue{key: "db"}}, GroupBy: []v1alpha1.LabelKey{"shard"},
	}}
	kube := fake.NewClientBuilder().WithObjects(group).WithStatusSubresource(group).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(client.Object) []string { return nil }).Build()
	clock := clocktesting.NewFakeClock(time.Now())
	cluster := state.NewCluster(clock, kube, nil)
	cluster.SetSynced(true)
	return &fixture{t: t, events: recorder.Events, group: group, Controller: &Controller{
		Kube: kube, Cluster: cluster, Clock: clock, Recorder: events.NewRecorder(recorder), Timing: settings.Defaults().Timing,
	}}
}

// add makes a member with a condition, which is the reason too.
func (f *fixture) add(name, shard, condition string, initialized bool) *karpv1.NodeClaim {
	labels := map[string]string{"tier": "db", "shard": shard, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: fmt.Sprint(initialized)}
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(f.Clock.Now())}, Status: karpv1.NodeClaimStatus{ProviderID: name}}
	claim.Spec.ExpireAfter = karpv1.MustParseNillableDuration("720h")
	claim.StatusConditions().SetTrue(condition)
	lo.Must0(f.Kube.Create(f.t.Context(), claim))
	f.Cluster.UpdateNodeClaim(claim)
	lo.Must0(f.Cluster.UpdateNode(f.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}, Spec: corev1.NodeSpec{ProviderID: name},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: lo.Ternary(initialized, corev1.ConditionTrue, corev1.ConditionFalse)}}},
	}))
	return claim
}

func (f *fixture) status() v1alpha1.DrainGroupStatus {
	lo.Must0(f.Report(f.t.Context()))
	lo.Must0(f.Kube.Get(f.t.Context(), client.ObjectKeyFromObject(f.group), f.group))
	return f.group.Status
}

func TestStatusAndEventsSayWhoWaitsForWhom(t *testing.T) {
	f := newFixture(t, "tier")
	f.add("going", "x", karpv1.ConditionTypeDrifted, true)
	f.add("booting", "y", karpv1.ConditionTypeLaunched, false)
	f.add("queued", "x", karpv1.ConditionTypeDrifted, true)
	f.add("next", "y", karpv1.ConditionTypeConsolidatable, true)
	f.add("content", "x", karpv1.ConditionTypeLaunched, true)
	f.Cluster.MarkForDeletion("going")

	got := f.status()
	want := v1alpha1.DrainGroupStatus{
		Members: 4, Down: 1, Waiting: 2, Progress: "0/3", WaitingFor: "Node next to start: see its events", Conditions: got.Conditions,
		DownNodes: []v1alpha1.DrainGroupNode{{Name: "going", Bucket: "shard=x", Reason: "Disrupting", Since: stamp(f.Clock.Now())}},
		WaitingNodes: []v1alpha1.DrainGroupNode{
			{Name: "next", Bucket: "shard=y", Reason: "Empty"},
			{Name: "queued", Bucket: "shard=x", Reason: "Drifted", WaitsFor: []string{"going"}},
		},
	}
	if !equality.Semantic.DeepEqual(got, want) || !meta.IsStatusConditionTrue(got.Conditions, "Ready") {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
	if len(f.events) == 0 || !strings.HasSuffix(<-f.events, "Node queued (Drifted) of DrainGroup db waits for going") {
		t.Error("no event says who waits")
	}
	version := f.group.ResourceVersion
	if f.status(); f.group.ResourceVersion != version {
		t.Error("the status was written again without a change")
	}
	lo.Must0(f.Kube.Delete(t.Context(), f.group))
	lo.Must0(f.Report(t.Context()))
	if membersGauge.DeleteLabelValues("db") {
		t.Error("a deleted group keeps its gauges")
	}
}

func TestLargeGroupHasASmallStatusAndFewEvents(t *testing.T) {
	f := newFixture(t, "tier")
	for i := range 200 {
		f.add(fmt.Sprint("node", i), "x", karpv1.ConditionTypeDrifted, true)
	}
	f.Cluster.MarkForDeletion("node0")
	if got := f.status(); got.Waiting != 199 || len(got.WaitingNodes) != listedNodes || len(f.events) > 3*announced {
		t.Errorf("%d wait, %d are listed, with %d events", got.Waiting, len(got.WaitingNodes), len(f.events))
	}
}

func TestGroupThatEscapedValidationIsNotReady(t *testing.T) {
	if ready := meta.FindStatusCondition(newFixture(t, "not a key").status().Conditions, "Ready"); ready.Status != metav1.ConditionFalse || !strings.Contains(ready.Message, "not a key") {
		t.Errorf("got %+v", ready)
	}
}

func TestMemberIsAnnotatedAsItNearsExpiry(t *testing.T) {
	f := newFixture(t, "tier")
	claim := f.add("old", "x", karpv1.ConditionTypeLaunched, true)
	expect := func(want bool) {
		t.Helper()
		lo.Must0(f.Report(t.Context()))
		lo.Must0(f.Kube.Get(t.Context(), client.ObjectKeyFromObject(claim), claim))
		f.Cluster.UpdateNodeClaim(claim.DeepCopy())
		if metav1.HasAnnotation(claim.ObjectMeta, v1alpha1.AnnotationExpiresAt) != want {
			t.Fatalf("want annotated %t, got %v", want, claim.Annotations)
		}
	}
	expect(false)
	f.Clock.Sleep(715 * time.Hour)
	expect(true)
	lo.Must0(f.Kube.Delete(t.Context(), f.group))
	expect(false)
}
