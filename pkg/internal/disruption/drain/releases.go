package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// deleteAfter is how long a PodDisruptionBudget may refuse the eviction of a released pod that is no longer needed.
// That gives its status time to count the successor. After a scale-down it may never agree, and the pod is then
// deleted as its ReplicaSet would have deleted it.
const deleteAfter = 10 * time.Second

// Releases ends each release: it evicts the pod once its ReplicaSet can do without it, or else puts it back. It runs in
// a loop of its own, also with surge turned off, and goes by the pods alone. So no restart leaves a stray pod.
type Releases struct {
	Core
	// unneeded has when each released pod was first found to be no longer needed, and removed those that have been
	// evicted, which the cache may still show as serving.
	unneeded map[types.UID]time.Time
	removed  sets.Set[types.UID]
}

// NewReleases returns a Releases. Only one goroutine may call its Round.
func NewReleases(core Core) *Releases { return &Releases{Core: core} }

// Round looks at every released pod once.
func (e *Releases) Round(ctx context.Context) error {
	var list corev1.PodList
	if err := e.Kube.List(ctx, &list, client.MatchingFields{ReleasedIndex: "true"}); err != nil {
		return fmt.Errorf("listing released pods: %w", err)
	}
	all := lo.ToSlicePtr(list.Items)
	e.removed = e.removed.Intersection(sets.New(lo.Map(all, uidOf)...))
	pods := lo.Filter(all, func(pod *corev1.Pod, _ int) bool { return !podutils.IsTerminating(pod) && !e.removed.Has(pod.UID) })
	e.measure(pods)

	var errs []error
	var unneeded []*corev1.Pod
	owners := newWorkloads(e.Kube)
	for _, siblings := range lo.GroupBy(pods, func(pod *corev1.Pod) types.UID { return controllerOf(pod).UID }) {
		found, err := e.review(ctx, siblings, owners)
		unneeded, errs = append(unneeded, found...), append(errs, err)
	}
	e.unneeded = lo.SliceToMap(unneeded, func(pod *corev1.Pod) (types.UID, time.Time) {
		return pod.UID, cmp.Or(e.unneeded[pod.UID], e.Clock.Now())
	})
	for i, err := range loop.InParallel(ctx, callTimeout, unneeded, e.remove) {
		switch pod := unneeded[i]; {
		case err == nil:
			r, _ := releaseOf(pod)
			e.removed.Insert(pod.UID)
			metrics.PodsMoved.WithLabelValues(r.Cause, "surge").Inc()
		case !apierrors.IsNotFound(err) && !apierrors.IsTooManyRequests(err):
			errs = append(errs, fmt.Errorf("removing the released pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	return errors.Join(errs...)
}

func (e *Releases) measure(pods []*corev1.Pod) {
	var oldest time.Duration
	for _, pod := range pods {
		r, _ := releaseOf(pod)
		oldest = max(oldest, e.Clock.Since(r.Since))
	}
	metrics.ReleasedPods.Set(float64(len(pods)))
	metrics.ReleasedPodAge.Set(oldest.Seconds())
}

// review takes the released pods of one ReplicaSet. It keeps only as many as that lacks available ones, and returns the
// rest. That one rule also covers a rollout, a scale-down and a deleted Deployment.
func (e *Releases) review(ctx context.Context, released []*corev1.Pod, owners *workloads) (unneeded []*corev1.Pod, err error) {
	set, ref := &appsv1.ReplicaSet{}, controllerOf(released[0])
	err = e.Kube.Get(ctx, client.ObjectKey{Namespace: released[0].Namespace, Name: ref.Name}, set, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading ReplicaSet %s: %w", ref.Name, err)
	}
	if set.UID != ref.UID || !set.DeletionTimestamp.IsZero() {
		return released, nil
	}
	own, err := owners.siblings(ctx, released[0])
	if err != nil {
		return nil, err
	}
	// The cache may have seen one of the released pods put back since it listed them.
	uids := sets.New(lo.Map(released, uidOf)...)
	own = lo.Reject(own, func(pod *corev1.Pod, _ int) bool { return isReleased(pod) || uids.Has(pod.UID) })
	available := lo.CountBy(own, func(pod *corev1.Pod) bool {
		return isReady(pod) && (set.Spec.MinReadySeconds == 0 || e.Clock.Since(ReadySince(pod)) >= time.Duration(set.Spec.MinReadySeconds)*time.Second)
	})
	replicas := int(lo.FromPtrOr(set.Spec.Replicas, 1))
	servedBefore := lo.Max(lo.Map(released, func(pod *corev1.Pod, _ int) int { r, _ := releaseOf(pod); return r.Serving }))

	// The pods to keep are those that serve, and of them the last to be released, since the most urgent went first.
	slices.SortFunc(released, func(a, b *corev1.Pod) int {
		first, _ := releaseOf(a)
		second, _ := releaseOf(b)
		return cmp.Or(cmp.Compare(lo.Ternary(isReady(a), 0, 1), lo.Ternary(isReady(b), 0, 1)), second.Since.Compare(first.Since), cmp.Compare(b.Name, a.Name))
	})
	needed := lo.Clamp(min(replicas, servedBefore)-available, 0, len(released))
	refusal, _ := lo.Find(set.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool {
		return c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && strings.Contains(c.Message, "exceeded quota")
	})
	var errs []error
	for i, pod := range released[:needed] {
		// Evicting the pod frees its part of a quota. After any other refusal, there would be no successor either way.
		errs = append(errs, e.putBackIfOver(ctx, pod, lo.Ternary(i < replicas-len(own), refusal.Message, "")))
	}
	return released[needed:], errors.Join(errs...)
}

// putBackIfOver puts a pod back if its successor was refused, or if its node is staying after all.
func (e *Releases) putBackIfOver(ctx context.Context, pod *corev1.Pod, refusal string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	leaving, err := e.isLeaving(ctx, pod.Spec.NodeName)
	r, _ := releaseOf(pod)
	nodeStays := (r.Cause == CauseSpreading || r.Cause == CauseDaemonSet) && e.Clock.Since(r.Since) <= e.PodReadyTimeout
	if err == nil && (refusal != "" || !leaving && !nodeStays) {
		err = putBack(ctx, e.Kube, pod, refusal)
	}
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("putting pod %s/%s back into its ReplicaSet: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

func (e *Releases) isLeaving(ctx context.Context, nodeName string) (bool, error) {
	node := &corev1.Node{}
	if err := e.Kube.Get(ctx, client.ObjectKey{Name: nodeName}, node, client.UnsafeDisableDeepCopy); err != nil {
		return false, err
	}
	claims, err := nodeutils.GetNodeClaims(ctx, e.Kube, node)
	return slices.ContainsFunc(claims, IsLeaving), err
}

func (e *Releases) remove(ctx context.Context, pod *corev1.Pod) error {
	if e.Clock.Since(e.unneeded[pod.UID]) < deleteAfter {
		return evict(ctx, e.Kube, pod, nil)
	}
	return e.Kube.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
}
