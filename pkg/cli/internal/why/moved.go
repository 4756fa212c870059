package why

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drift"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

const paceIt = "To choose when and how fast nodes are replaced, give them a DrainGroup."

// departures has the words for each reason for which pods leave a node.
var departures = map[string]struct{ text, fix string }{
	instance.ReasonPreempted: {"OCI preempted the spot instance", "To keep a workload off spot, give its pods the nodeSelector " + karpv1.CapacityTypeLabelKey + ": on-demand."},
	string(karpv1.DisruptionReasonUnderutilized): {
		"consolidation chose to empty the node", "To keep a pod where it is, give it the annotation " + karpv1.DoNotDisruptAnnotationKey + `: "true".`,
	},
	string(karpv1.DisruptionReasonEmpty):     {"the node was empty", ""},
	string(karpv1.DisruptionReasonUnhealthy): {"the node was unhealthy", ""},
	string(karpv1.DisruptionReasonDrifted):   {"the node had drifted", paceIt},
	string(drift.NodeClassDrifted):           {"the node's OCINodeClass was edited", paceIt},
	string(drift.ImageDrifted):               {"the node's image is no longer the selected one", paceIt},
	"NodePoolDrifted":                        {"the template of the node's NodePool was edited", paceIt},
	"RequirementsDrifted":                    {"the node no longer met its NodePool's requirements", paceIt},
	string(advisory.MaintenanceDue):          {"OCI scheduled maintenance of the instance", ""},
	string(advisory.ExpiryDue):               {"the node neared its expireAfter", "To keep nodes for longer, raise expireAfter in the NodePool."},
	"Expired":                                {"the node reached its expireAfter", "To keep nodes for longer, raise expireAfter in the NodePool."},
	"Deleted":                                {"the node, its NodeClaim or its NodePool was deleted, or its instance ended", ""},
	drain.CauseSpreading:                     {"too many of its workload's pods were on one node, in one capacity pool or on spot", ""},
	drain.CauseDaemonSet:                     {"a DaemonSet's pod needed its room", ""},
}

func departure(reason string) clause {
	if words, known := departures[reason]; known {
		return clause{Cause(reason), words.text, words.fix}
	}
	return because(Cause(reason), "the node had to be replaced (%s)", reason)
}

// whyMoved says what made a pod that has a node.
func whyMoved(pod *corev1.Pod, now time.Time) Answer {
	m, recorded := moves.Of(pod)
	if !recorded {
		return Answer{Question: Move, Reason: Reason{
			Cause: NotRecorded, Message: fmt.Sprintf("Pod %s is on node %s, and no move by Karpenter is recorded for it.", nameOf(pod), pod.Spec.NodeName),
		}, Details: []string{"Rollouts and other programs' evictions are not recorded. Nor are moves by an earlier release, or those under way when the controller restarted."}}
	}
	a := answer(Move, fmt.Sprintf("Pod %s moved from node %s to %s", nameOf(pod), m.Node, pod.Spec.NodeName), departure(m.Reason))
	a.Details = []string{fmt.Sprintf("It took the place of pod %s, which began to leave at %s.", m.Pod, when(m.Time, now))}
	return a
}

// whyGone says what became of a pod that no longer exists.
func whyGone(successor *corev1.Pod, now time.Time) Answer {
	m, _ := moves.Of(successor)
	a := answer(Move, fmt.Sprintf("Pod %s/%s left node %s", successor.Namespace, m.Pod, m.Node), departure(m.Reason))
	a.Details = []string{fmt.Sprintf("That was at %s. Its successor is pod %s, on node %s.", when(m.Time, now), successor.Name, successor.Spec.NodeName)}
	return a
}

// whyLeaving is for a pod whose node is going.
func whyLeaving(pod *corev1.Pod, reason string) Answer {
	c := departure(reason).so("`karpenter-oci why node/%s` says what the drain waits for.", pod.Spec.NodeName)
	return answer(Move, fmt.Sprintf("Pod %s has to leave node %s", nameOf(pod), pod.Spec.NodeName), c)
}
