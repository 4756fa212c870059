package rehearsal

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// workloadState is where one workload stands at a moment.
type workloadState struct {
	serving.Workload
	wanted int
	// pods are all of the workload's, whether they serve or not.
	pods []corev1.Pod
	// serving counts the replicas that serve, and threatened those of them whose node's event is still to come.
	serving, threatened int
	// rollingOut is true while Kubernetes has yet to replace the pods of an earlier version.
	rollingOut bool
}

func (w workloadState) recovered() bool { return w.serving-w.threatened >= w.wanted && !w.rollingOut }

// snapshot is where the rehearsal stands at a moment.
type snapshot struct {
	workloads []workloadState
	// hosts are the nodes on which replicas serve.
	hosts sets.Set[string]
	// launching is true while a node for pods is on its way.
	launching bool
	// stopping is true while a pod of the workloads is shutting down, and starting while one is warming up.
	stopping, starting bool
}

func (s snapshot) recovered() bool { return lo.EveryBy(s.workloads, workloadState.recovered) }

// busy reports whether something is under way that may change the counts without anyone's help.
func (s snapshot) busy() bool {
	return s.launching || s.starting || s.stopping || lo.SomeBy(s.workloads, func(w workloadState) bool { return w.threatened > 0 })
}

// String gives the counts as one line of progress.
func (s snapshot) String() string {
	return strings.Join(lo.Map(s.workloads, func(w workloadState, _ int) string {
		counts := fmt.Sprintf("%s %d/%d serving", w.Name, w.serving, w.wanted)
		if w.threatened > 0 {
			counts += fmt.Sprintf(" (%d on affected nodes)", w.threatened)
		}
		return counts
	}), ", ")
}

func (r *run) observe(ctx context.Context) (snapshot, error) {
	var pods corev1.PodList
	var claims karpv1.NodeClaimList
	for _, list := range []client.ObjectList{&pods, &claims} {
		if err := r.lab.Client.List(ctx, list); err != nil {
			return snapshot{}, fmt.Errorf("reading the lab's cluster: %w", err)
		}
	}
	s := snapshot{hosts: sets.New[string](), launching: lo.SomeBy(claims.Items, func(claim karpv1.NodeClaim) bool {
		return claim.DeletionTimestamp == nil && !preparesStandby(claim) && !claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
	})}
	live, threatened := serving.LiveNodes(r.lab.Sim), r.threatenedNodes()
	for _, workload := range slices.SortedFunc(maps.Keys(r.replicas), serving.Workload.Compare) {
		rollingOut, err := r.rollingOut(ctx, workload)
		if err != nil {
			return snapshot{}, fmt.Errorf("reading %s: %w", workload, err)
		}
		state := workloadState{Workload: workload, wanted: r.replicas[workload], rollingOut: rollingOut}
		state.pods = lo.Filter(pods.Items, func(pod corev1.Pod, _ int) bool { return workload.Owns(&pod) })
		for _, pod := range state.pods {
			s.stopping = s.stopping || pod.DeletionTimestamp != nil
			s.starting = s.starting || live.Has(pod.Spec.NodeName) && lab.Starting(&pod)
			if serving.Serves(&pod, live) {
				s.hosts.Insert(pod.Spec.NodeName)
				state.serving++
				state.threatened += lo.Ternary(threatened.Has(pod.Spec.NodeName), 1, 0)
			}
		}
		s.workloads = append(s.workloads, state)
	}
	return s, nil
}

// rollingOut matters in a lab that already ran another version of the workload.
func (r *run) rollingOut(ctx context.Context, workload serving.Workload) (bool, error) {
	key := client.ObjectKey{Namespace: workload.Namespace, Name: workload.Name}
	if workload.Kind == serving.StatefulSet {
		var set appsv1.StatefulSet
		err := r.lab.Client.Get(ctx, key, &set)
		update := set.Spec.UpdateStrategy
		replacesAll := update.Type == appsv1.RollingUpdateStatefulSetStrategyType && lo.FromPtr(lo.FromPtr(update.RollingUpdate).Partition) == 0
		return set.Status.ObservedGeneration < set.Generation || replacesAll && set.Status.UpdatedReplicas < set.Status.Replicas, err
	}
	var deployment appsv1.Deployment
	err := r.lab.Client.Get(ctx, key, &deployment)
	return deployment.Status.ObservedGeneration < deployment.Generation || deployment.Status.UpdatedReplicas < deployment.Status.Replicas, err
}
