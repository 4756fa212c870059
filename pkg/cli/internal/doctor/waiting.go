package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/why"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
)

const (
	// mostExplained bounds the workloads, and the drains, that are looked into, since each takes calls to the API server.
	// The oldest come first.
	mostExplained = 20
	// slowDrain is how long a drain may take before it counts as stalled although nothing protects its pods.
	slowDrain = 10 * time.Minute
)

// checkWaiting names the pods that get no node, and the nodes whose drain gets no further.
func (d *doctor) checkWaiting(ctx context.Context, reachesOCI bool) {
	explainer := why.New(ctx, d.in, func() (*remote.Lookups, error) {
		return d.cloud, lo.Ternary(reachesOCI, nil, errors.New("see the failure above"))
	})
	// Before the chart is installed there is no such kind as NodeClaim.
	if _, err := explainer.Claims(); meta.IsNoMatchError(err) {
		return
	}
	if err := d.checkPendingPods(ctx, explainer); err != nil {
		d.on("pending-pods", "").say(Unchecked, "%v", err)
	}
	if err := d.checkDrains(ctx, explainer); err != nil {
		d.on("drains", "").say(Unchecked, "%v", err)
	}
}

func (d *doctor) checkPendingPods(ctx context.Context, explainer *why.Explainer) error {
	var list corev1.PodList
	if err := d.in.Kube.List(ctx, &list, client.MatchingFields{"spec.nodeName": ""}); err != nil {
		return fmt.Errorf("listing the pending pods of all namespaces: %w", err)
	}
	pending := lo.Filter(lo.ToSlicePtr(list.Items), func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) && podutils.FailedToSchedule(pod) })
	slices.SortStableFunc(pending, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	workloads := lo.PartitionBy(pending, func(pod *corev1.Pod) types.UID {
		return cmp.Or(lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID, pod.UID)
	})
	var stuck bool
	for _, pods := range lo.Slice(workloads, 0, mostExplained) {
		answers, err := explainer.Pod(ctx, pods[0])
		if err != nil {
			return err
		}
		if answers[0].Cause != why.NodeComing {
			stuck = true
			d.on("pending-pods", "").say(Warning, "%s %sRun `karpenter-oci why -n %s pod/%s`", answers[0].Message,
				lo.Ternary(len(pods) > 1, fmt.Sprintf("Its workload has %d pending pods. ", len(pods)), ""), pods[0].Namespace, pods[0].Name)
		}
	}
	switch rest := lo.Drop(workloads, mostExplained); {
	case len(rest) > 0:
		names := lo.Map(rest, func(pods []*corev1.Pod, _ int) string { return pods[0].Namespace + "/" + pods[0].Name })
		d.on("pending-pods", "").say(Unchecked, "these pods are pending too, so ask `karpenter-oci why` about them: %s", some(names))
	case !stuck:
		d.on("pending-pods", "").say(OK, "no pod is pending without a node on its way")
	}
	return nil
}

func (d *doctor) checkDrains(ctx context.Context, explainer *why.Explainer) error {
	claims, err := explainer.Claims()
	if err != nil {
		return err
	}
	leaving := lo.Filter(claims, func(claim *karpv1.NodeClaim, _ int) bool { return drain.IsLeaving(claim) })
	slices.SortStableFunc(leaving, func(a, b *karpv1.NodeClaim) int { return drainBegan(a).Compare(drainBegan(b)) })
	var stalled bool
	for _, claim := range lo.Slice(leaving, 0, mostExplained) {
		answers, err := explainer.Node(ctx, claim.Name)
		if err != nil {
			return err
		}
		blocked := slices.Contains([]why.Cause{why.PodDisruptionBudget, why.DoNotDisrupt, why.TerminationDenied}, answers[0].Cause)
		if blocked || time.Since(drainBegan(claim)) >= slowDrain {
			stalled = true
			d.on("drains", "").say(Warning, "%s Run `karpenter-oci why node/%s`", answers[0].Message, nodeNameOf(claim))
		}
	}
	switch rest := lo.Drop(leaving, mostExplained); {
	case len(rest) > 0:
		names := lo.Map(rest, func(claim *karpv1.NodeClaim, _ int) string { return nodeNameOf(claim) })
		d.on("drains", "").say(Unchecked, "these nodes are being drained too, so ask `karpenter-oci why` about them: %s", some(names))
	case !stalled:
		d.on("drains", "").say(OK, "no drain is stalled")
	}
	return nil
}

func drainBegan(claim *karpv1.NodeClaim) time.Time {
	record, _ := drain.Departure(claim)
	return record.Since
}

func nodeNameOf(claim *karpv1.NodeClaim) string { return cmp.Or(claim.Status.NodeName, claim.Name) }
