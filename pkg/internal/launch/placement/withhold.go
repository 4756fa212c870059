package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// withhold flags the claim's fitting types that are special hardware which nobody needs or asks for.
func (p *Plan) withhold(snapshot *instancetype.Snapshot) {
	if !slices.ContainsFunc(p.fits, func(f fit) bool { return hardwareOf(snapshot.Entries[f.index]) != ordinary }) {
		return
	}
	wanted := p.wanted()
	n, _ := p.chooser.needOf(snapshot, p.nodePool, p.pool, wanted, p.requests)
	for i, f := range p.fits {
		e := snapshot.Entries[f.index]
		p.fits[i].withheld = !n.covers(snapshot, e) && !AsksFor(wanted, e.Requirements)
	}
}

// wanted returns the claim's requirements as they would be if everything were available. Core narrows a claim's
// instance types and capacity types to those that are. In a shortage that can leave only GPUs, so for those two keys
// it is the NodePool that shows what was wanted.
func (p *Plan) wanted() scheduling.Requirements {
	wanted, pool := maps.Clone(p.requirements), p.pool.All()
	for _, key := range []string{corev1.LabelInstanceTypeStable, karpv1.CapacityTypeLabelKey} {
		delete(wanted, key)
		if pool.Has(key) {
			wanted[key] = pool[key]
		}
	}
	return wanted
}

// releaseNamedTypes lets the claim use the withheld types that its pods have named. The claim itself does not
// show that, because core replaces the pods' list of instance types with its own.
func (p *Plan) releaseNamedTypes(ctx context.Context, snapshot *instancetype.Snapshot) error {
	var pods corev1.PodList
	if err := p.chooser.kube.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing pods: %w", err)
	}
	for _, pod := range podrules.Distinct(pods.Items, p.mayBeFor) {
		named := podRequirements(pod).Get(corev1.LabelInstanceTypeStable)
		// If the claim lists a type that the pod rules out, it is not for this pod.
		if !lo.EveryBy(p.fits, func(f fit) bool { return named.Has(snapshot.Entries[f.index].Name) }) {
			continue
		}
		for i, f := range p.fits {
			if f.withheld && podAsksFor(pod, snapshot.Entries[f.index]) {
				p.fits[i].withheld = false
			}
		}
	}
	return nil
}

// mayBeFor takes in running pods, since a claim may be for the replacement of their node.
func (p *Plan) mayBeFor(pod *corev1.Pod) bool {
	return (len(pod.Spec.NodeSelector) > 0 || pod.Spec.Affinity != nil) && !podutils.IsTerminal(pod) && !podutils.IsOwnedByDaemonSet(pod) &&
		resources.Fits(resources.RequestsForPods(pod), p.requests)
}

// withoutUnneededHardware shows a NodePool's special hardware as unavailable once Create has refused to fall back to
// it. Otherwise core would make that claim again and again, and never reach a lighter NodePool. A type stays available
// if the NodePool asks for it, or if a pod that is pending or whose node is going needs it or asks for it.
func (c *Chooser) withoutUnneededHardware(ctx context.Context, pool *karpv1.NodePool, snapshot *instancetype.Snapshot, offered []*cloudprovider.InstanceType) ([]*cloudprovider.InstanceType, error) {
	static := pool.Spec.Replicas != nil
	if _, refused := snapshot.View.ResourceObstacle(unavailable.SpecialHardware(pool.Name)); !refused && !static {
		return offered, nil
	}
	constraints := instancetype.ConstraintsOf(pool)
	requirements := constraints.All()
	requirements.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, pool.Name))
	withheld := lo.Filter(snapshot.Entries, func(e *instancetype.Entry, _ int) bool { return hardwareOf(e) != ordinary })
	release := func(requirements scheduling.Requirements, requests corev1.ResourceList, asks func(*instancetype.Entry) bool) {
		n, found := c.needOf(snapshot, pool.Name, constraints, requirements, requests)
		withheld = slices.DeleteFunc(withheld, func(e *instancetype.Entry) bool { return found && (n.covers(snapshot, e) || asks(e)) })
	}
	release(requirements, nil, func(e *instancetype.Entry) bool { return AsksFor(requirements, e.Requirements) })

	// A static NodePool launches nothing for pods.
	if !static {
		pods, err := c.podsThatMayNeedANode(ctx)
		if err != nil {
			return nil, err
		}
		for _, pod := range podrules.Distinct(pods, func(*corev1.Pod) bool { return true }) {
			both := scheduling.NewStrictPodRequirements(pod)
			if both.Intersects(requirements) == nil {
				both.Add(requirements.Values()...)
				release(both, resources.RequestsForPods(pod), func(e *instancetype.Entry) bool { return podAsksFor(pod, e) })
			}
		}
	}
	names := lo.KeyBy(withheld, func(e *instancetype.Entry) string { return e.Name })
	return instancetype.Without(offered, func(t *cloudprovider.InstanceType, o *cloudprovider.Offering) bool {
		return lo.HasKey(names, t.Name) && o.CapacityType() != karpv1.CapacityTypeReserved
	}), nil
}

// podsThatMayNeedANode returns the pending pods, and those of nodes that are being evacuated, deleted or replaced.
func (c *Chooser) podsThatMayNeedANode(ctx context.Context) ([]corev1.Pod, error) {
	var claims karpv1.NodeClaimList
	if err := c.kube.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	// The empty name is that of the pending pods' node.
	nodes := sets.New("")
	for i := range claims.Items {
		claim := &claims.Items[i]
		drifted := claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeDrifted)
		if drifted || !claim.DeletionTimestamp.IsZero() || metav1.HasAnnotation(claim.ObjectMeta, v1alpha1.AnnotationEvacuation) {
			nodes.Insert(claim.Status.NodeName)
		}
	}
	var all []corev1.Pod
	for node := range nodes {
		var pods corev1.PodList
		if err := c.kube.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing pods: %w", err)
		}
		all = append(all, pods.Items...)
	}
	return lo.Filter(all, func(pod corev1.Pod, _ int) bool {
		return podutils.IsProvisionable(&pod) || podutils.IsScheduled(&pod) && podutils.IsReschedulable(&pod)
	}), nil
}

// podRequirements are those that core first tries to meet. It works on a copy, since core sorts the pod's preferences.
func podRequirements(pod *corev1.Pod) scheduling.Requirements {
	return scheduling.NewPodRequirements(&corev1.Pod{Spec: corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity.DeepCopy()}})
}
