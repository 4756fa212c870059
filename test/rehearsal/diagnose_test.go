package rehearsal

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestDiagnosisQuotesWhoeverTurnedThePodsDown(t *testing.T) {
	pending := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web-1", UID: "pending"},
		Spec:       corev1.PodSpec{SchedulerName: corev1.DefaultSchedulerName},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Message: "no nodes available"}}},
	}
	foreign := corev1.Pod{Spec: corev1.PodSpec{SchedulerName: "volcano"}}
	tooLarge := corev1.Event{
		InvolvedObject: corev1.ObjectReference{UID: "pending"}, Source: corev1.EventSource{Component: "karpenter"},
		Reason: "FailedScheduling", Message: "no instance type has enough resources",
	}
	failedCreate := func(replicaSet string) []corev1.Event {
		return []corev1.Event{{
			InvolvedObject: corev1.ObjectReference{Kind: "ReplicaSet", Namespace: "default", Name: replicaSet},
			Reason:         "FailedCreate", Message: "no PriorityClass",
		}}
	}
	for _, c := range []struct {
		state   workloadState
		events  []corev1.Event
		want    string
		refused bool
	}{
		{workloadState{pods: []corev1.Pod{pending}}, []corev1.Event{tooLarge}, "Karpenter: no instance type has enough resources", true},
		{workloadState{pods: []corev1.Pod{pending}}, nil, "The scheduler: no nodes available", false},
		{workloadState{pods: []corev1.Pod{foreign}}, nil, "the scheduler volcano", true},
		{workloadState{}, failedCreate("web-5d8f"), "cannot be created: no PriorityClass", true},
		{workloadState{}, failedCreate("web-canary-5d8f"), "has created no pod", false},
		{workloadState{threatened: 2}, nil, "2 of them are still on affected nodes", false},
	} {
		c.state.Workload = web
		if got := explain(c.state, c.events); !strings.Contains(got.text, c.want) || got.refused != c.refused {
			t.Errorf("got %+v, want %q and refused %t", got, c.want, c.refused)
		}
	}
}
