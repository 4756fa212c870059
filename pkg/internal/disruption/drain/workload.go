package drain

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// workload is the owner that replaces a pod once it is evicted. For a Deployment's pod it is the Deployment, so that
// the ReplicaSets of a rollout share one pace.
type workload struct {
	uid                   types.UID
	kind, namespace, name string
}

func (w workload) String() string { return fmt.Sprintf("%s %s/%s", w.kind, w.namespace, w.name) }

// owner is what is known of a pod's own controller.
type owner struct {
	workload workload
	// replicas is how many pods it should have. It is zero unless it is a ReplicaSet or a StatefulSet.
	replicas int
}

// workloads answers questions about pods' owners and budgets for one round, and reads each object once. It reads from
// the informers' cache, and the pods that it returns must not be changed.
type workloads struct {
	kube   client.Reader
	owners map[types.UID]owner
	// pods has, by namespace, the pods of each workload that have not finished.
	pods    map[string]map[workload][]*corev1.Pod
	budgets map[string][]*budget
}

// budget is a PodDisruptionBudget.
type budget struct {
	name     string
	selector labels.Selector
	// closed says that its status allows no eviction.
	closed bool
	// allowed is how many more pods it lets go now, and atOnce how many while all are healthy. A released pod
	// counts as gone already, although the budget's status takes it for healthy.
	allowed, atOnce int
}

func newWorkloads(kube client.Reader) *workloads {
	return &workloads{kube: kube, owners: map[types.UID]owner{}, pods: map[string]map[workload][]*corev1.Pod{}, budgets: map[string][]*budget{}}
}

// RunsOnce reports whether evicting the pod loses its work: nothing replaces a bare pod, and a Job's starts again.
func RunsOnce(pod *corev1.Pod) bool {
	ref := controllerOf(pod)
	return ref == nil || ref.Kind == "Job"
}

// IsLeftToFinish reports whether an evacuation that has a deadline leaves the pod alone for as long as it can.
func IsLeftToFinish(pod *corev1.Pod, clk clock.Clock) bool {
	return RunsOnce(pod) || podutils.IsDoNotDisruptActive(pod, clk, nil)
}

// ownerOf takes a pod that has no controller for a workload of its own. If the controller cannot be read, the workload
// is paced by the number of its pods.
func (w *workloads) ownerOf(ctx context.Context, pod *corev1.Pod) owner {
	ref := controllerOf(pod)
	if ref == nil {
		return owner{workload: workload{pod.UID, "Pod", pod.Namespace, pod.Name}}
	}
	if o, known := w.owners[ref.UID]; known {
		return o
	}
	o := owner{workload: workload{ref.UID, ref.Kind, pod.Namespace, ref.Name}}
	read := func(kind string, into client.Object) bool {
		return ref.APIVersion == appsv1.SchemeGroupVersion.String() && ref.Kind == kind &&
			w.kube.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: ref.Name}, into, client.UnsafeDisableDeepCopy) == nil
	}
	if set := (&appsv1.ReplicaSet{}); read("ReplicaSet", set) {
		o.replicas = int(lo.FromPtrOr(set.Spec.Replicas, 1))
		if parent := metav1.GetControllerOfNoCopy(set); parent != nil {
			o.workload = workload{parent.UID, parent.Kind, pod.Namespace, parent.Name}
		}
	} else if set := (&appsv1.StatefulSet{}); read("StatefulSet", set) {
		o.replicas = int(lo.FromPtrOr(set.Spec.Replicas, 1))
	}
	w.owners[ref.UID] = o
	return o
}

// members returns the workload's pods that have not finished, and how many its controllers say that it should have.
func (w *workloads) members(ctx context.Context, of workload) (pods []*corev1.Pod, replicas int, err error) {
	if w.pods[of.namespace] == nil {
		var list corev1.PodList
		if err := w.kube.List(ctx, &list, client.InNamespace(of.namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, 0, fmt.Errorf("listing the pods of namespace %s: %w", of.namespace, err)
		}
		owned := lo.Filter(lo.ToSlicePtr(list.Items), func(pod *corev1.Pod, _ int) bool { return controllerOf(pod) != nil && !podutils.IsTerminal(pod) })
		w.pods[of.namespace] = lo.GroupBy(owned, func(pod *corev1.Pod) workload { return w.ownerOf(ctx, pod).workload })
	}
	pods = w.pods[of.namespace][of]
	controllers := lo.SliceToMap(pods, func(pod *corev1.Pod) (types.UID, int) { return controllerOf(pod).UID, w.ownerOf(ctx, pod).replicas })
	return pods, lo.Sum(lo.Values(controllers)), nil
}

// siblings returns the active pods that have the pod's controller or were released from it, the pod included.
func (w *workloads) siblings(ctx context.Context, of *corev1.Pod) ([]*corev1.Pod, error) {
	members, _, err := w.members(ctx, w.ownerOf(ctx, of).workload)
	return lo.Filter(members, func(pod *corev1.Pod, _ int) bool {
		return podutils.IsActive(pod) && controllerOf(pod).UID == controllerOf(of).UID
	}), err
}

// budgetOf returns the PodDisruptionBudget that covers the pod, or nil.
func (w *workloads) budgetOf(ctx context.Context, pod *corev1.Pod) (*budget, error) {
	if _, known := w.budgets[pod.Namespace]; !known {
		var list policyv1.PodDisruptionBudgetList
		if err := w.kube.List(ctx, &list, client.InNamespace(pod.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing the PodDisruptionBudgets of namespace %s: %w", pod.Namespace, err)
		}
		var released corev1.PodList
		if err := w.kube.List(ctx, &released, client.InNamespace(pod.Namespace), client.MatchingFields{ReleasedIndex: "true"}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing released pods: %w", err)
		}
		w.budgets[pod.Namespace] = lo.FilterMap(list.Items, func(pdb policyv1.PodDisruptionBudget, _ int) (*budget, bool) {
			// The API server takes a selector that it cannot parse to match nothing.
			selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
			if err != nil {
				return nil, false
			}
			gone := lo.CountBy(released.Items, func(pod corev1.Pod) bool {
				return podutils.IsActive(&pod) && isReady(&pod) && selector.Matches(labels.Set(pod.Labels))
			})
			return &budget{
				name: pdb.Name, selector: selector, closed: pdb.Status.DisruptionsAllowed == 0,
				allowed: int(pdb.Status.DisruptionsAllowed) - gone, atOnce: int(pdb.Status.ExpectedPods - pdb.Status.DesiredHealthy),
			}, true
		})
	}
	found := lo.Filter(w.budgets[pod.Namespace], func(b *budget, _ int) bool { return b.selector.Matches(labels.Set(pod.Labels)) })
	if len(found) > 1 {
		// Kubernetes evicts no pod that has two budgets.
		return &budget{name: found[0].name + " together with " + found[1].name, closed: true}, nil
	}
	return lo.FirstOrEmpty(found), nil
}
