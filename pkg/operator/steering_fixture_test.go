package operator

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

func (l *disruptionLoop) tier() *v1alpha1.DrainGroup {
	group := &v1alpha1.DrainGroup{}
	lo.Must0(l.kube.Get(l.ctx, client.ObjectKey{Name: "tier"}, group))
	return group
}

// steer lays a piece of YAML over the group "tier".
func (l *disruptionLoop) steer(overlay string) {
	group := l.tier()
	lo.Must0(yaml.UnmarshalStrict([]byte(overlay), group))
	lo.Must0(l.kube.Update(l.ctx, group))
}

// report lets time pass, runs the DrainGroup controller, and returns the status of "tier".
func (l *disruptionLoop) report(after time.Duration) v1alpha1.DrainGroupStatus {
	l.clock.Step(after)
	l.deps.Cluster.SetSynced(true)
	lo.Must(findController[*draingroupcontroller.Controller](l.all).Reconcile(l.ctx))
	return l.tier().Status
}

func (l *disruptionLoop) expectWaitingFor(want string) {
	l.t.Helper()
	if got := l.report(0).WaitingFor; got != want {
		l.t.Errorf("the group waits for %q, want %q", got, want)
	}
}

// expectCondition checks that the condition's message has the words, or that there is no such condition if they are empty.
func (l *disruptionLoop) expectCondition(conditionType, words string) {
	l.t.Helper()
	got := lo.FromPtr(meta.FindStatusCondition(l.report(0).Conditions, conditionType)).Message
	if !strings.Contains(got, words) || words == "" && got != "" {
		l.t.Errorf("%s says %q, want %q", conditionType, got, words)
	}
}

// enforce runs the deadline controller until the time has passed, and then for long enough to act on what it knows.
func (l *disruptionLoop) enforce(after time.Duration) {
	c := findController[*deadlines.Controller](l.all)
	c.HasPolled = func() bool { return true }
	l.deps.Cluster.SetSynced(true)
	for _, step := range []time.Duration{0, max(after, 3*time.Second)} {
		l.clock.Step(step)
		lo.Must0(c.Round(l.ctx))
	}
}

func (l *disruptionLoop) editClaim(name string, edit func(*karpv1.NodeClaim)) *karpv1.NodeClaim {
	claim := &karpv1.NodeClaim{}
	lo.Must0(l.kube.Get(l.ctx, client.ObjectKey{Name: name}, claim))
	edit(claim)
	lo.Must0(l.kube.Update(l.ctx, claim))
	l.deps.Cluster.UpdateNodeClaim(claim)
	return claim
}

func (l *disruptionLoop) evacuationOf(name string) drain.Record {
	record, _ := drain.Of(l.editClaim(name, func(*karpv1.NodeClaim) {}))
	return record
}

// drop removes a node that was being evacuated.
func (l *disruptionLoop) drop(name string) {
	l.deps.Cluster.DeleteNodeClaim(name)
	l.deps.Cluster.DeleteNode(name)
}

// readyReplica makes a pod one of the ReplicaSet that bears its name.
func readyReplica(pod *corev1.Pod) {
	ofAReplicaSet(pod)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Unix(1, 0)},
	}}
}

// replace finishes a node's command. Its pod gets a successor that is not Ready yet.
func (l *disruptionLoop) replace(name string) {
	l.report(0)
	successor := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "default", CreationTimestamp: metav1.NewTime(l.clock.Now())}}
	lo.Must0(l.kube.Delete(l.ctx, successor))
	readyReplica(successor)
	successor.Spec.NodeName, successor.Status.Conditions = "elsewhere", nil
	l.create(successor)
	l.finish(name)
	l.report(0)
}

func (l *disruptionLoop) setPodReady(name string, ready corev1.ConditionStatus) {
	pod := &corev1.Pod{}
	lo.Must0(l.kube.Get(l.ctx, client.ObjectKey{Namespace: "default", Name: name}, pod))
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.NewTime(l.clock.Now())}}
	lo.Must0(l.kube.Status().Update(l.ctx, pod))
}

func ofAReplicaSet(pod *corev1.Pod) {
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: pod.Name, UID: types.UID(pod.Name), Controller: new(true)}}
}
