package standbynodes

import (
	"errors"
	"maps"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// A stopped instance costs the same in any size. So it is made larger than its need, and the pods can grow by that much
// before it must be replaced.
const headroomPercent = 50

// leastRoom is what a standby node has room for, if its NodePool allows, however few pods there are.
var leastRoom = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("3"), corev1.ResourceMemory: resource.MustParse("4Gi")}

var (
	errBilledWhileStopped = errors.New("the shapes that its pods can use are billed while stopped, or are bare metal: allow a standard or optimized VM")
	errUnavailable        = errors.New("no on-demand offering for its pods is available: see status.unavailableOfferings")
)

// smallBeside returns a need without pods for each large one, up to one for each spread group. Many claims are for
// a few pods only, as after a single preemption, and would otherwise start a node that costs five times as much.
func smallBeside(needs []need, pool *karpv1.NodePool, offered []*cloudprovider.InstanceType) []need {
	const smallVCPUs = 4
	return lo.Slice(lo.FilterMap(needs, func(large need, _ int) (need, bool) {
		if large.claim.Spec.Resources.Requests.Cpu().Value() <= 2*smallVCPUs {
			return need{}, false
		}
		small := anyClaimOf(pool)
		small.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")}
		small.Spec.Requirements = append(small.Spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{
			Key: v1alpha1.LabelInstanceCPU, Operator: corev1.NodeSelectorOpLt, Values: []string{strconv.Itoa(smallVCPUs + 1)},
		})
		small.Spec.Requirements = append(small.Spec.Requirements, lo.Filter(large.claim.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) bool {
			return r.Key == corev1.LabelArchStable
		})...)
		// The NodePool may allow no such size.
		_, err := claimToPrepare(need{claim: small}, pool, offered)
		return need{claim: small}, !errors.Is(err, errBilledWhileStopped)
	}), 0, len(spread.Groups))
}

// claimToPrepare returns the claim that launches a standby node for a need. It belongs to no NodePool, so that it counts
// neither towards limits nor as a static NodePool's node. The types are those that the NodePool offers.
func claimToPrepare(n need, pool *karpv1.NodePool, offered []*cloudprovider.InstanceType) (*karpv1.NodeClaim, error) {
	requirements := instancetype.Constraints{Requirements: n.claim.Spec.Requirements, Labels: n.claim.Labels}.All()
	maps.DeleteFunc(requirements, func(key string, _ *scheduling.Requirement) bool {
		return !karpv1.WellKnownLabels.Has(key) || key == karpv1.NodePoolLabelKey || key == v1alpha1.LabelSpreadGroup
	})
	requirements.Add(scheduling.NewRequirement(karpv1.CapacityTypeLabelKey, corev1.NodeSelectorOpIn, karpv1.CapacityTypeOnDemand))
	requests := n.claim.Spec.Resources.Requests
	types, err := standbyTypes(offered, requirements, requests)
	if err != nil {
		return nil, err
	}
	if pool.Spec.Replicas == nil {
		requests = withHeadroom(requests, types)
	}
	types = lo.Filter(types, func(t *cloudprovider.InstanceType, _ int) bool { return resources.Fits(requests, t.Allocatable()) })
	names := lo.Map(lo.Slice(types.OrderByPrice(requirements), 0, placement.ShortlistLength), func(t *cloudprovider.InstanceType, _ int) string { return t.Name })
	requirements[corev1.LabelInstanceTypeStable] = scheduling.NewRequirement(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, names...)

	class := pool.Spec.Template.Spec.NodeClassRef
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "standby-", Labels: map[string]string{v1alpha1.LabelNodeClass: class.Name},
			Annotations: map[string]string{v1alpha1.AnnotationStandbyFor: pool.Name},
		},
		Spec: karpv1.NodeClaimSpec{
			NodeClassRef: class.DeepCopy(), Resources: karpv1.ResourceRequirements{Requests: requests},
			Taints: []corev1.Taint{{Key: v1alpha1.TaintStandby, Effect: corev1.TaintEffectNoSchedule}},
			Requirements: lo.Map(requirements.NodeSelectorRequirements(), func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) karpv1.NodeSelectorRequirementWithMinValues {
				r.MinValues = nil
				return r
			}),
		},
	}, nil
}

// standbyTypes returns the types that meet a need, can be launched now, and are worth keeping stopped.
func standbyTypes(offered []*cloudprovider.InstanceType, requirements scheduling.Requirements, requests corev1.ResourceList) (cloudprovider.InstanceTypes, error) {
	types := lo.Filter(offered, func(t *cloudprovider.InstanceType, _ int) bool {
		return catalog.CanStandBy(t.Name) && t.Requirements.Intersects(requirements) == nil && resources.Fits(requests, t.Allocatable())
	})
	if len(types) == 0 {
		return nil, errBilledWhileStopped
	}
	types = lo.Filter(types, func(t *cloudprovider.InstanceType, _ int) bool {
		return t.Offerings.Available().HasCompatible(requirements)
	})
	if len(types) == 0 {
		return nil, errUnavailable
	}
	// Headroom is no reason to buy a GPU.
	return lo.CoalesceSliceOrEmpty(lo.Filter(types, func(t *cloudprovider.InstanceType, _ int) bool {
		return t.Requirements.Get(v1alpha1.LabelInstanceGPUCount).Operator() != corev1.NodeSelectorOpIn
	}), types), nil
}

// withHeadroom raises the requests as far towards their headroom as any of the types allows.
func withHeadroom(requests corev1.ResourceList, types []*cloudprovider.InstanceType) corev1.ResourceList {
	growing := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}
	amount := func(list corev1.ResourceList, name corev1.ResourceName) float64 {
		return new(list[name]).AsApproximateFloat64()
	}
	goal := func(name corev1.ResourceName) float64 {
		return max(amount(requests, name)*(100+headroomPercent)/100, amount(leastRoom, name), 1)
	}
	roomiest := lo.MaxBy(types, func(a, b *cloudprovider.InstanceType) bool {
		return lo.SumBy(growing, func(name corev1.ResourceName) float64 {
			return min(amount(a.Allocatable(), name)/goal(name), 1) - min(amount(b.Allocatable(), name)/goal(name), 1)
		}) > 0
	}).Allocatable()
	raised := lo.Assign(requests)
	for _, name := range growing {
		raised[name] = roomiest[name]
		if goal(name) < amount(roomiest, name) {
			raised[name] = *resource.NewMilliQuantity(int64(1000*goal(name)), resource.DecimalSI)
		}
	}
	return raised
}
