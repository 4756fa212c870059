package serving_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

var web = serving.Workload{Kind: serving.Deployment, Namespace: "shop", Name: "web"}

// readyPod returns a Ready replica of web.
func readyPod(name, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{"pod-template-hash": "5d8f"},
			OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: "web-5d8f", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

// releasedFrom leaves a pod as the provider does when it starts the pod's successor.
func releasedFrom(replicaSet string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Labels, p.OwnerReferences = nil, nil
		p.Annotations = map[string]string{"karpenter.k8s.oci/released": `{"replicaSet": "` + replicaSet + `", "hash": "5d8f"}`}
	}
}

func TestOnlyAWorkloadsOwnReadyPodsOnLiveNodesServe(t *testing.T) {
	for name, c := range map[string]struct {
		edit         func(*corev1.Pod)
		owns, serves bool
	}{
		"ordinary":          {func(*corev1.Pod) {}, true, true},
		"not ready":         {func(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionFalse }, true, false},
		"being deleted":     {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, true, false},
		"on a dead node":    {func(p *corev1.Pod) { p.Spec.NodeName = "dead" }, true, false},
		"another namespace": {func(p *corev1.Pod) { p.Namespace = "default" }, false, true},
		"a canary":          {func(p *corev1.Pod) { p.OwnerReferences[0].Name = "web-canary-5d8f" }, false, true},
		"released":          {releasedFrom("web-5d8f"), true, true},
		"released, and not yet disowned": {func(p *corev1.Pod) {
			owners := p.OwnerReferences
			releasedFrom("web-5d8f")(p)
			p.OwnerReferences = owners
		}, true, true},
		"a released canary": {releasedFrom("web-canary-5d8f"), false, true},
		"no owner":          {func(p *corev1.Pod) { p.OwnerReferences = nil }, false, true},
	} {
		pod := readyPod("a", "live")
		c.edit(pod)
		if owns, serves := web.Owns(pod), serving.Serves(pod, sets.New("live")); owns != c.owns || serves != c.serves {
			t.Errorf("%s: owned %t and serving %t, want %t and %t", name, owns, serves, c.owns, c.serves)
		}
	}

	member := readyPod("web-0", "live")
	member.OwnerReferences[0].Kind, member.OwnerReferences[0].Name = "StatefulSet", "web"
	if set := (serving.Workload{Kind: serving.StatefulSet, Namespace: "shop", Name: "web"}); !set.Owns(member) || web.Owns(member) {
		t.Error("a StatefulSet's pod must belong to it, and not to a Deployment of the same name")
	}
}

func TestRecorderSeesAnInstantDipAndADeadInstance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		kube := fake.NewClientset(readyPod("a", "first"), readyPod("b", "second"))
		var live atomic.Value
		live.Store(sets.New("first", "second"))
		recorder, err := serving.Record(ctx, kube, func() sets.Set[string] { return live.Load().(sets.Set[string]) }, map[serving.Workload]int{web: 2})
		if err != nil {
			t.Fatal(err)
		}

		// The clock is synctest's, so the replacement takes no time at all.
		time.Sleep(time.Second)
		if err := kube.CoreV1().Pods("shop").Delete(ctx, "a", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		if _, err := kube.CoreV1().Pods("shop").Create(ctx, readyPod("c", "second"), metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(950 * time.Millisecond)
		live.Store(sets.New("first"))
		time.Sleep(3050 * time.Millisecond)

		got := recorder.Timelines()[0]
		want := []serving.Change{at(0, 2), at(1, 1), at(1, 2), at(2, 0)}
		if !slices.Equal(got.Changes, want) || got.Length != 5*time.Second {
			t.Errorf("recorded %v over %s, want %v over 5s", got.Changes, got.Length, want)
		}
	})
}
