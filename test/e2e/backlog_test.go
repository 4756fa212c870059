package e2e

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// addBacklog adds pending pods that no instance type can hold, so that every scheduling simulation tries them all.
// They name no running scheduler, which spares the lab's own the work.
func (s *scenario) addBacklog(pods int) {
	s.t.Helper()
	var creating errgroup.Group
	creating.SetLimit(8)
	for i := range pods {
		creating.Go(func() error {
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("backlog-", i), Namespace: metav1.NamespaceDefault},
				Spec: corev1.PodSpec{SchedulerName: "batch", Containers: []corev1.Container{{
					Name: "main", Image: "pause", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1000")}},
				}}},
			}
			if err := s.Client.Create(s.ctx, pod); err != nil {
				return err
			}
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
			return s.Client.Status().Update(s.ctx, pod)
		})
	}
	s.must(creating.Wait())
}

func TestPodsAreEvictedByTheirDeadlineBehindABacklogOfPendingPods(t *testing.T) {
	onlyAtFullSize(t)
	const notice = time.Minute
	s := start(t, lab.Config{Env: []string{"PREEMPTION_NOTICE=" + notice.String()}})
	// With every shape and many sizes, a simulation of the backlog takes longer than the margin of an eviction deadline.
	s.nodeClass("default", "flex: {ocpus: [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 24, 32], memoryPerVCPU: [1, 2, 3, 4, 5, 6, 7, 8]}")
	s.nodePool(pool{shapes: anyShape})
	workloads := []ordinary{{name: "plain"}, {name: "protected", replicas: 4, annotations: doNotDisrupt}}
	s.runOrdinary(workloads...)
	s.addBacklog(2000)

	timelines := s.record(workloads...)
	s.storm(notice, time.Hour)
	s.eventually(func() error {
		return expect(timelines()["plain"].Fewest()+timelines()["protected"].Fewest() == 0, "pods still serve on the preempted nodes")
	})
	for name, timeline := range timelines() {
		_, lastGone := whileShort(timeline)
		t.Logf("%s: the last pod was evicted %.1f s after the notice", name, lastGone.Seconds())
		s.check(lastGone <= notice-defaultGrace, "a pod of %s did not get its whole grace period", name)
	}
}
