// Package moves writes on a pod's successor why the pod had to leave its node, so that the answer outlasts the pod,
// the node and their events.
package moves

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
)

// Move is stored in an annotation of the successor. Users' clusters hold it, so fields can only be added.
type Move struct {
	// Pod is the one that left, and Node where it ran.
	Pod  string    `json:"pod"`
	Node string    `json:"node"`
	Time time.Time `json:"time"`
	// Reason is that of the node's evacuation, such as Preempted or ImageDrifted, or else the pod's own, such as Spreading.
	Reason string `json:"reason"`
}

// ByConsolidation reports whether the planner chose the move.
func (m Move) ByConsolidation() bool {
	return m.Reason == string(karpv1.DisruptionReasonUnderutilized) || m.Reason == drain.CauseSpreading || m.Reason == drain.CauseDaemonSet
}

// Of returns the move that made the pod, if one is recorded.
func Of(pod *corev1.Pod) (Move, bool) {
	var m Move
	err := json.Unmarshal([]byte(pod.Annotations[v1alpha1.AnnotationMoved]), &m)
	return m, err == nil && m.Reason != ""
}
