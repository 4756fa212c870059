package drain

import (
	"cmp"
	"context"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// Workload is a Deployment, a StatefulSet or another owner of pods, as it stands.
type Workload struct {
	// Name includes its kind and namespace.
	Name string
	UID  types.UID
	// Replicas is zero unless its pods belong to ReplicaSets or a StatefulSet.
	Replicas int
	// Pods are the active ones. They must not be changed.
	Pods []*corev1.Pod
}

// IsSteady reports whether it has just its replicas, all on nodes and of one revision.
func (w *Workload) IsSteady() bool {
	return len(w.Pods) == w.Replicas && lo.EveryBy(w.Pods, func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName != "" && !isReleased(pod) && controllerOf(pod).UID == controllerOf(w.Pods[0]).UID
	})
}

// Census tells a planner what the Mover knows of workloads. It reads each once, so it serves for one moment.
type Census struct {
	owners *workloads
	known  map[workload]*Workload
	spare  map[*Workload]bool
}

// NewCensus expects kube to read from a cache.
func NewCensus(kube client.Reader) *Census {
	return &Census{owners: newWorkloads(kube), known: map[workload]*Workload{}, spare: map[*Workload]bool{}}
}

// Of returns the pod's workload, and whether that has enough replicas serving for the pod's move to begin. Otherwise a
// replacement would be launched and then wait, empty, for it to recover. A PodDisruptionBudget takes the place of that rule.
func (c *Census) Of(ctx context.Context, pod *corev1.Pod) (w *Workload, canSpare bool, err error) {
	owner := c.owners.ownerOf(ctx, pod).workload
	if w = c.known[owner]; w == nil {
		members, replicas, err := c.owners.members(ctx, owner)
		if err != nil {
			return nil, false, err
		}
		w = &Workload{Name: owner.String(), UID: owner.uid, Replicas: replicas, Pods: lo.Filter(members, func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) })}
		c.known[owner], c.spare[w] = w, pace{replicas: cmp.Or(replicas, len(w.Pods)), serving: lo.CountBy(w.Pods, isReady)}.spare() > 0
	}
	if c.spare[w] || !isReady(pod) || RunsOnce(pod) {
		return w, true, nil
	}
	b, err := c.owners.budgetOf(ctx, pod)
	return w, b != nil, err
}
