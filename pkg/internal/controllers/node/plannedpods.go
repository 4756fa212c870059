package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

const (
	// The taint stays for at most holdOnceReady on a node that is registered and Ready. It stays for at most holdInAll on
	// any, since a node may be waiting for a network plugin that does not tolerate it.
	holdOnceReady, holdInAll = 10 * time.Second, time.Minute
	// recheckAfter is the pause between two looks at whether the planned pods have been scheduled. None can be while the node is not Ready.
	recheckAfter, recheckUnreadyAfter = 200 * time.Millisecond, 5 * time.Second
	// patchTimeout keeps a slow admission webhook from holding up the node's registration.
	patchTimeout = 5 * time.Second
)

// PlannedPods lets the pods that core planned for a new node onto it before any others.
//
// Nodes that were launched together join one by one. kube-scheduler gives the first all the pods that fit, in the order
// in which they were made, so it gets every replica of a few workloads. Each of those would later take a move to spread.
type PlannedPods struct {
	// Kube reads from the informers' cache.
	Kube  client.Client
	Clock clock.PassiveClock
	// ClaimOf returns the name of the NodeClaim that core planned a pod for, or "".
	ClaimOf func(pod types.NamespacedName) string
}

// Name implements cloudprovider.NodeLifecycleHook.
func (PlannedPods) Name() string { return "planned-pods" }

// Registered implements cloudprovider.NodeLifecycleHook. It gives the planned pods a toleration, and the node its taint.
// Core's own patch of the node then meets a conflict, and core starts again.
func (p PlannedPods) Registered(ctx context.Context, claim *karpv1.NodeClaim) (done cloudprovider.NodeLifecycleHookResult, err error) {
	stored, err := nodeclaimutils.NodeForNodeClaim(ctx, p.Kube, claim)
	// A node that has been adopted is registered a second time. What removes a startup taint may not tolerate this one.
	if err != nil || slices.ContainsFunc(stored.Spec.Taints, isPlannedPodsTaint) || isRegistered(stored) || len(claim.Spec.StartupTaints) > 0 {
		return done, err
	}
	own, others, err := p.pending(ctx, claim)
	if !contested(own, others) || !p.tolerate(ctx, own, tolerationFor(claim)) {
		return done, err
	}
	node := stored.DeepCopy()
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: v1alpha1.TaintPlannedPods, Value: string(claim.UID), Effect: corev1.TaintEffectNoSchedule})
	if err := p.Kube.Patch(ctx, node, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil && !apierrors.IsConflict(err) {
		log.FromContext(ctx).Info("the node is open to all pods, because it could not be tainted for its planned ones", "cause", err.Error())
	}
	return done, nil
}

// contested reports whether the node is for several replicas, and others that are meant to be apart could take their room.
// If a pod of higher priority is waiting, it must come first, or it would preempt them.
func contested(own, others []*corev1.Pod) bool {
	priority := func(pod *corev1.Pod, _ int) int32 { return lo.FromPtr(pod.Spec.Priority) }
	replicas := lo.CountValuesBy(slices.Concat(own, others), replicaOf)
	return len(own) > 1 && lo.Max(lo.Map(others, priority)) <= lo.Min(lo.Map(own, priority)) &&
		slices.ContainsFunc(others, func(pod *corev1.Pod) bool { return replicaOf(pod) != "" && replicas[replicaOf(pod)] > 1 })
}

// open takes the taint off a registered node whose planned pods have been scheduled, or are waited for no longer. If the
// taint stays, it returns when to look again. The caller stores the node.
func (p PlannedPods) open(ctx context.Context, node *corev1.Node, claim *karpv1.NodeClaim) (again time.Duration, err error) {
	if !slices.ContainsFunc(node.Spec.Taints, isPlannedPodsTaint) || !isRegistered(node) {
		return 0, nil
	}
	own, _, err := p.pending(ctx, claim)
	// Core may have planned further pods for the node since it registered.
	if err != nil || !p.isOverdue(node, claim) && p.tolerate(ctx, own, tolerationFor(claim)) {
		return lo.Ternary(nodeutils.GetCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue, recheckAfter, recheckUnreadyAfter), err
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isPlannedPodsTaint)
	return 0, nil
}

func isRegistered(node *corev1.Node) bool { return node.Labels[karpv1.NodeRegisteredLabelKey] != "" }

func (p PlannedPods) isOverdue(node *corev1.Node, claim *karpv1.NodeClaim) bool {
	ready, registered := nodeutils.GetCondition(node, corev1.NodeReady), claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeRegistered)
	return p.Clock.Since(node.CreationTimestamp.Time) > holdInAll || ready.Status == corev1.ConditionTrue && registered.IsTrue() &&
		p.Clock.Since(lo.Latest(ready.LastTransitionTime.Time, registered.LastTransitionTime.Time)) > holdOnceReady
}

func isPlannedPodsTaint(t corev1.Taint) bool { return t.Key == v1alpha1.TaintPlannedPods }

func tolerationFor(claim *karpv1.NodeClaim) corev1.Toleration {
	return corev1.Toleration{Key: v1alpha1.TaintPlannedPods, Operator: corev1.TolerationOpEqual, Value: string(claim.UID), Effect: corev1.TaintEffectNoSchedule}
}

// pending returns the replicas without a node that were planned for the claim, and the pods that were planned for others.
// Core forgets its plans in a restart, and the cache shows a toleration late, so either counts.
func (p PlannedPods) pending(ctx context.Context, claim *karpv1.NodeClaim) (own, others []*corev1.Pod, err error) {
	var list corev1.PodList
	if err := p.Kube.List(ctx, &list, client.MatchingFields{"spec.nodeName": ""}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, nil, fmt.Errorf("listing pending pods: %w", err)
	}
	for _, pod := range lo.ToSlicePtr(list.Items) {
		switch planned := p.ClaimOf(client.ObjectKeyFromObject(pod)); {
		case !podutils.IsActive(pod):
		case planned == claim.Name && replicaOf(pod) != "", slices.Contains(pod.Spec.Tolerations, tolerationFor(claim)):
			own = append(own, pod)
		case planned != claim.Name && planned != "":
			others = append(others, pod)
		}
	}
	return own, others, nil
}

// replicaOf returns the UID of the pod's ReplicaSet or StatefulSet, or "". Other owners may take a new toleration for
// a reason to replace the pod.
func replicaOf(pod *corev1.Pod) types.UID {
	owner := lo.FromPtr(metav1.GetControllerOfNoCopy(pod))
	return lo.Ternary(owner.APIVersion == "apps/v1" && (owner.Kind == "ReplicaSet" || owner.Kind == "StatefulSet"), owner.UID, "")
}

// tolerate reports whether any of the pods now has the toleration. One that cannot be given it just waits with the others.
func (p PlannedPods) tolerate(ctx context.Context, pods []*corev1.Pod, toleration corev1.Toleration) bool {
	errs := loop.InParallel(ctx, patchTimeout, pods, func(ctx context.Context, stored *corev1.Pod) error {
		if slices.Contains(stored.Spec.Tolerations, toleration) {
			return nil
		}
		pod := stored.DeepCopy()
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		return p.Kube.Patch(ctx, pod, client.MergeFrom(stored))
	})
	if err := cmp.Or(errs...); err != nil {
		log.FromContext(ctx).Info("some pods could not be given the toleration that lets them onto their node first", "cause", err.Error())
	}
	return slices.Contains(errs, nil)
}
