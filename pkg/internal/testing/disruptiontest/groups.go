package disruptiontest

import (
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/deadlines"
	draingroupcontroller "github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
)

// Tier returns the group "tier".
func (l *Loop) Tier() *v1alpha1.DrainGroup {
	group := &v1alpha1.DrainGroup{}
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Name: "tier"}, group))
	return group
}

// Steer lays a piece of YAML over the group "tier".
func (l *Loop) Steer(overlay string) {
	group := l.Tier()
	lo.Must0(yaml.UnmarshalStrict([]byte(overlay), group))
	lo.Must0(l.Kube.Update(l.Ctx, group))
}

// Report lets time pass, runs the DrainGroup controller, and returns the status of "tier".
func (l *Loop) Report(after time.Duration) v1alpha1.DrainGroupStatus {
	l.Clock.Step(after)
	l.Deps.Cluster.SetSynced(true)
	lo.Must0(Find[*draingroupcontroller.Controller](l.All).Report(l.Ctx))
	return l.Tier().Status
}

// ExpectWaitingFor checks what the group says that it waits for.
func (l *Loop) ExpectWaitingFor(want string) {
	l.T.Helper()
	if got := l.Report(0).WaitingFor; got != want {
		l.T.Errorf("the group waits for %q, want %q", got, want)
	}
}

// ExpectCondition checks that the condition's message has the words, or that there is no such condition if they are empty.
func (l *Loop) ExpectCondition(conditionType, words string) {
	l.T.Helper()
	got := lo.FromPtr(meta.FindStatusCondition(l.Report(0).Conditions, conditionType)).Message
	if !strings.Contains(got, words) || words == "" && got != "" {
		l.T.Errorf("%s says %q, want %q", conditionType, got, words)
	}
}

// Enforce runs the deadline controller until the time has passed, and then for long enough to act on what it knows.
func (l *Loop) Enforce(after time.Duration) {
	c := Find[*deadlines.Controller](l.All)
	c.HasPolled = func() bool { return true }
	l.Deps.Cluster.SetSynced(true)
	for _, step := range []time.Duration{0, max(after, 3*time.Second)} {
		l.Clock.Step(step)
		lo.Must0(c.Round(l.Ctx))
	}
}

// EditClaim changes a stored claim, and returns it.
func (l *Loop) EditClaim(name string, edit func(*karpv1.NodeClaim)) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{}
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Name: name}, claim))
	edit(claim)
	lo.Must0(l.Kube.Update(l.Ctx, claim))
	l.Deps.Cluster.UpdateNodeClaim(claim)
	return claim
}

// EvacuationOf returns a node's evacuation, which is zero if it has none.
func (l *Loop) EvacuationOf(name string) drain.Record {
	record, _ := drain.Of(l.EditClaim(name, func(*karpv1.NodeClaim) {}))
	return record
}

// Drop removes a node that was being evacuated.
func (l *Loop) Drop(name string) {
	l.Deps.Cluster.DeleteNodeClaim(name)
	l.Deps.Cluster.DeleteNode(name)
}

// ReadyReplica makes a pod one of the ReplicaSet that bears its name.
func ReadyReplica(pod *corev1.Pod) {
	OfAReplicaSet(pod)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(1, 0)},
	}}
}

// Replace finishes a node's command. Its pod gets a successor that is not Ready yet.
func (l *Loop) Replace(name string) {
	l.Report(0)
	successor := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default", CreationTimestamp: metav1.NewTime(l.Clock.Now())}}
	lo.Must0(l.Kube.Delete(l.Ctx, successor))
	ReadyReplica(successor)
	successor.Spec.NodeName, successor.Status.Conditions = "elsewhere", nil
	l.Create(successor)
	l.Finish(name)
	l.Report(0)
}

// SetPodReady sets a pod's Ready condition as of now.
func (l *Loop) SetPodReady(name string, ready corev1.ConditionStatus) {
	pod := &corev1.Pod{}
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Namespace: "default", Name: name}, pod))
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(l.Clock.Now())}}
	lo.Must0(l.Kube.Status().Update(l.Ctx, pod))
}

// OfAReplicaSet gives a pod a ReplicaSet of its own name as its owner.
func OfAReplicaSet(pod *corev1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: pod.Name, UID: types.UID(pod.Name), Controller: new(true)}}
}
