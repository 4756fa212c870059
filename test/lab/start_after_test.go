package lab_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// schedulePod creates a pod and waits until its node has started it, which may be long before it is Ready.
func schedulePod(t *testing.T, l *lab.Lab, name, annotations string) {
	t.Helper()
	must(t, l.Apply(t.Context(), fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {%s}},
  spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}`, name, annotations)))
	eventually(t, name+" started", func() bool { return pod(t, l, name).Status.StartTime != nil })
}

func TestAPodBecomesReadyAfterItsStartTime(t *testing.T) {
	l := acquire(t, lab.Config{})
	launch(t, l, nil)
	schedulePod(t, l, "slow", lab.StartAfter+": 1h")
	schedulePod(t, l, "batch", lab.StartAfter+": 2s, "+lab.RunFor+": 3s")
	runPod(t, l, "brief", lab.StartAfter+": 3s", 30)

	brief := pod(t, l, "brief").Status
	for _, c := range brief.Conditions {
		if c.Type == corev1.PodReady && c.LastTransitionTime.Sub(brief.StartTime.Time) < 3*time.Second {
			t.Errorf("the pod started at %s, and claims to be Ready since %s", brief.StartTime, c.LastTransitionTime)
		}
	}
	if !brief.ContainerStatuses[0].Ready {
		t.Error("the container of a Ready pod is not ready")
	}
	eventually(t, "the batch pod done", func() bool { return pod(t, l, "batch").Status.Phase == corev1.PodSucceeded })
	if podReady(pod(t, l, "slow")) {
		t.Error("a pod that needs an hour to start is Ready")
	}
	must(t, l.Client.Delete(t.Context(), pod(t, l, "slow")))
	eventually(t, "the starting pod gone", func() bool { return pod(t, l, "slow").Name == "" })
}

func TestAStartingPodOfADeadInstanceNeverBecomesReady(t *testing.T) {
	l := acquire(t, lab.Config{})
	doomed := launch(t, l, nil)
	schedulePod(t, l, "stranded", lab.StartAfter+": 6s")
	must(t, l.Sim.Kill(doomed.ID))
	eventually(t, "the node lost", nodeReady(t, l, doomed, corev1.ConditionUnknown))

	// A later pod with the same start time shows that the first one's time has passed.
	launch(t, l, nil)
	runPod(t, l, "later", lab.StartAfter+": 6s", 30)
	if podReady(pod(t, l, "stranded")) {
		t.Error("a pod became Ready on a dead node")
	}
}
