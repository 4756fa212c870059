package rehearsal

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// diagnosis says why a workload has not recovered.
type diagnosis struct {
	text string
	// refused is true if Karpenter or the API server has turned the pods down, rather than not answered yet.
	refused bool
}

// diagnose explains each workload of the snapshot that has not recovered.
func (r *run) diagnose(ctx context.Context, s snapshot) ([]diagnosis, error) {
	var events corev1.EventList
	if err := r.lab.Client.List(ctx, &events); err != nil {
		return nil, fmt.Errorf("listing events: %w", err)
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return lo.FilterMap(s.workloads, func(w workloadState, _ int) (diagnosis, bool) {
		d := explain(w, events.Items)
		d.text = fmt.Sprintf("%s has %d of %d replicas serving. %s", w.Workload, w.serving, w.wanted, d.text)
		return d, !w.recovered()
	}), nil
}

// explain takes the cluster's events, newest first.
func explain(w workloadState, events []corev1.Event) diagnosis {
	if pod, found := lo.Find(w.pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" }); found {
		return explainUnscheduled(pod, events)
	}
	if w.threatened > 0 {
		return diagnosis{text: fmt.Sprintf("%d of them are still on affected nodes. Look for a PodDisruptionBudget, a do-not-disrupt "+
			"annotation, a NodePool's budget or an OCINodeClass's disruption policy that holds them there.", w.threatened)}
	}
	if event, found := lo.Find(events, func(e corev1.Event) bool { return e.Reason == "FailedCreate" && concerns(e, w.Workload) }); found {
		return diagnosis{text: "Its pods cannot be created: " + event.Message, refused: true}
	}
	if len(w.pods) == 0 {
		return diagnosis{text: "It has created no pod. Check that it is not paused."}
	}
	return diagnosis{text: "Its other pods are not Ready yet, or have yet to be replaced."}
}

func explainUnscheduled(pod corev1.Pod, events []corev1.Event) diagnosis {
	if name := pod.Spec.SchedulerName; name != corev1.DefaultSchedulerName {
		return diagnosis{text: fmt.Sprintf("Its pods ask for the scheduler %s, which the lab does not run. Remove schedulerName.", name), refused: true}
	}
	d := diagnosis{text: "Pod " + pod.Name + " has no node."}
	if event, found := lo.Find(events, func(e corev1.Event) bool {
		return e.InvolvedObject.UID == pod.UID && e.Reason == "FailedScheduling" && e.Source.Component == "karpenter"
	}); found {
		d.text, d.refused = d.text+"\n    Karpenter: "+event.Message, true
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			d.text += "\n    The scheduler: " + condition.Message
		}
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }) {
		d.text += "\n    The lab makes volumes only for StorageClasses of OKE's block volume driver, such as oci-bv. For another, give a PersistentVolume with -f."
	}
	return d
}

// concerns reports whether the event is about the StatefulSet, or about one of the Deployment's ReplicaSets.
func concerns(event corev1.Event, workload serving.Workload) bool {
	object := event.InvolvedObject
	if object.Namespace != workload.Namespace {
		return false
	}
	if workload.Kind == serving.StatefulSet {
		return object.Kind == string(serving.StatefulSet) && object.Name == workload.Name
	}
	hash, named := strings.CutPrefix(object.Name, workload.Name+"-")
	return object.Kind == "ReplicaSet" && named && !strings.Contains(hash, "-")
}
