package draingroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// successors returns the pods that stand in for those that moved. Kubernetes does not link the two, so these are the
// owners' pods that were made during the replacement, or else the first that were made after it.
func (c *Controller) successors(ctx context.Context, r *v1alpha1.DrainGroupReplacement) ([]*corev1.Pod, error) {
	var all []*corev1.Pod
	for namespace, owners := range lo.GroupBy(r.Pods, func(m v1alpha1.MovedPods) string { return m.Namespace }) {
		var list corev1.PodList
		if err := c.Kube.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing the pods of namespace %s: %w", namespace, err)
		}
		for _, moved := range owners {
			newer := lo.Filter(lo.ToSlicePtr(list.Items), func(pod *corev1.Pod, _ int) bool {
				return ownedBy(pod, moved.Owner) && podutils.IsActive(pod) && !pod.CreationTimestamp.Before(&r.StartedAt)
			})
			slices.SortFunc(newer, func(a, b *corev1.Pod) int {
				return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
			})
			all = append(all, lo.Filter(newer, func(pod *corev1.Pod, i int) bool {
				return i < int(moved.Count) || r.GoneAt == nil || pod.CreationTimestamp.Sub(r.GoneAt.Time) <= successorsWithin
			})...)
		}
	}
	return all, nil
}

func ownedBy(pod *corev1.Pod, uid types.UID) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.UID == uid
}

// ownerThatIsShort names a workload that has yet to make successors for the pods of a node that has gone, or returns "".
// A StatefulSet makes none while an earlier pod is not Ready, and a quota can refuse them. An owner that was scaled down
// or deleted owes none.
func (c *Controller) ownerThatIsShort(ctx context.Context, r *v1alpha1.DrainGroupReplacement, successors []*corev1.Pod) (string, error) {
	for _, moved := range lo.Ternary(r.GoneAt == nil, nil, r.Pods) {
		owned := func(pod *corev1.Pod) bool { return ownedBy(pod, moved.Owner) && podutils.IsActive(pod) }
		if lo.CountBy(successors, owned) >= int(moved.Count) {
			continue
		}
		var pods corev1.PodList
		var replicaSets appsv1.ReplicaSetList
		var statefulSets appsv1.StatefulSetList
		list := func(into client.ObjectList) error {
			return c.Kube.List(ctx, into, client.InNamespace(moved.Namespace), client.UnsafeDisableDeepCopy)
		}
		if err := errors.Join(list(&pods), list(&replicaSets), list(&statefulSets)); err != nil {
			return "", fmt.Errorf("listing the workloads of namespace %s: %w", moved.Namespace, err)
		}
		has := int32(lo.CountBy(lo.ToSlicePtr(pods.Items), owned))
		for _, set := range replicaSets.Items {
			if set.UID == moved.Owner && has < lo.FromPtrOr(set.Spec.Replicas, 1) {
				return fmt.Sprintf("ReplicaSet %s/%s", set.Namespace, set.Name), nil
			}
		}
		for _, set := range statefulSets.Items {
			if set.UID == moved.Owner && has < lo.FromPtrOr(set.Spec.Replicas, 1) {
				return fmt.Sprintf("StatefulSet %s/%s", set.Namespace, set.Name), nil
			}
		}
	}
	return "", nil
}
