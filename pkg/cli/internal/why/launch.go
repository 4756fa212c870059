package why

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// whyLaunched says why the node has its shape, zone and capacity type.
func (n node) whyLaunched() Answer {
	own := offering{n.label(karpv1.CapacityTypeLabelKey), n.label(corev1.LabelInstanceTypeStable), []string{n.label(corev1.LabelTopologyZone)}}
	statement := fmt.Sprintf("%s is %s", n.title(), own)
	// A claim that was restored from its Node lacks the annotation, and the Node has core's copy of it.
	reasons, recorded := placement.ReasonsIn(lo.Assign(lo.FromPtr(n.Node).Annotations, n.claim.Annotations))
	if !recorded {
		return n.launchWithoutReasons(statement)
	}
	passed := lo.Map(reasons.PassedOver, func(o placement.PassedOver, _ int) placement.PassedOver { return n.withPodsRules(o) })
	causes := lo.UniqBy(lo.Map(decisive(passed, own), func(o placement.PassedOver, _ int) clause { return n.whyPassedOver(o) }), func(c clause) Cause { return c.cause })
	switch {
	case len(causes) > 0:
	case own.capacityType == karpv1.CapacityTypeReserved:
		causes = []clause{because(Reserved, "a capacity reservation had room for its pods, and that is paid for already")}
	default:
		causes = []clause{because(Cheapest, "nothing cheaper in NodePool %s had room for its pods", n.nodePoolName())}
	}
	a := answer(Launch, statement, causes[0], causes[1:]...)
	a.PassedOver, a.Details = passed, lo.Compact([]string{n.sizing(), n.whyZone(reasons.Zone), n.price()})
	if reasons.More > 0 {
		a.Details = append(a.Details, fmt.Sprintf("%d dearer offerings were passed over too, and are not recorded.", reasons.More))
	}
	return a
}

// decisive picks what settled the capacity type, and what settled the instance type. What went wrong comes before what
// the user asked for.
func decisive(passed []placement.PassedOver, own offering) []placement.PassedOver {
	otherCapacity, sameCapacity := lo.FilterReject(passed, func(o placement.PassedOver, _ int) bool { return o.CapacityType != own.capacityType })
	otherType := lo.Filter(sameCapacity, func(o placement.PassedOver, _ int) bool { return o.InstanceType != own.instanceType })
	// A requirement on the capacity type explains the most, since nothing else then mattered. One on another label explains the least.
	weight := func(o placement.PassedOver) int {
		return slices.Index([]string{"", karpv1.CapacityTypeLabelKey}, o.Label)
	}
	var picked []placement.PassedOver
	for _, group := range [][]placement.PassedOver{otherCapacity, otherType} {
		if len(group) > 0 {
			picked = append(picked, slices.MaxFunc(group, func(a, b placement.PassedOver) int { return cmp.Compare(weight(a), weight(b)) }))
		}
	}
	wentWrong, askedFor := lo.FilterReject(picked, func(o placement.PassedOver, _ int) bool { return o.Label == "" })
	return append(wentWrong, askedFor...)
}

// withPodsRules corrects a cause. Core rewrites a claim's instance types and capacity types, so the launch cannot tell that
// an unavailable offering was ruled out by a pod anyway.
func (n node) withPodsRules(o placement.PassedOver) placement.PassedOver {
	for _, label := range []lo.Entry[string, string]{{Key: karpv1.CapacityTypeLabelKey, Value: o.CapacityType}, {Key: corev1.LabelInstanceTypeStable, Value: o.InstanceType}} {
		rulesOut := func(r scheduling.Requirements) bool { return !r.Get(label.Key).Has(label.Value) }
		if o.Label == "" && n.firstPodWhose(rulesOut) != nil {
			o.Cause, o.Label, o.Message = placement.NodeClaimRequirement, label.Key, ""
		}
	}
	return o
}

// firstPodWhose looks, among the pods that the node may have been launched for, for one whose every alternative passes the test.
func (n node) firstPodWhose(test func(scheduling.Requirements) bool) *corev1.Pod {
	pod, _ := lo.Find(n.pods, func(pod *corev1.Pod) bool {
		return podutils.IsReschedulable(pod) && !pod.CreationTimestamp.After(n.claim.CreationTimestamp.Time) &&
			lo.EveryBy(podrules.Alternatives(pod.Spec.NodeSelector, podrules.RequiredTerms(pod.Spec.Affinity)), test)
	})
	return pod
}

func (n node) whyPassedOver(o placement.PassedOver) clause {
	other := offering{o.CapacityType, o.InstanceType, o.Zones}
	switch o.Cause {
	case placement.NodePoolRequirement:
		return because(Cause(o.Cause), "NodePool %s did not allow %s", n.nodePoolName(), o.CapacityType).
			so("If its pods can use %[1]s, add %[1]s to the NodePool's requirement %s.", o.CapacityType, karpv1.CapacityTypeLabelKey)
	case placement.NodeClaimRequirement:
		if pod := n.firstPodWhose(func(r scheduling.Requirements) bool { return r.Has(o.Label) }); pod != nil {
			return because(Cause(o.Cause), "pod %s selects its node by %s, which ruled out %s", nameOf(pod), o.Label, other).
				so("If the pod can do without that, loosen its nodeSelector or node affinity.")
		}
		if n.claim.Annotations[v1alpha1.AnnotationReplacementFor] != "" {
			return because(Cause(o.Cause), "it was planned for pods that had to move, with a requirement on %s that ruled out %s", o.Label, other)
		}
		return because(Cause(o.Cause), "its NodeClaim's requirement on %s ruled out %s", o.Label, other).
			so("Look at the selectors, volumes and spread constraints of its first pods, and at the limits of NodePool %s.", n.nodePoolName())
	}
	c := other.notLaunched(o.Cause, o.Message, n.nodePoolName(), n.claim.Spec.NodeClassRef.Name)
	if n.claim.Annotations[v1alpha1.AnnotationFallbackFrom] != "" && o.CapacityType == karpv1.CapacityTypeSpot && len(n.consolidationOff()) == 0 {
		c.fix = lo.Ternary(o.Cause.IsLimit(), c.fix+" ", "Nothing. ") + "Consolidation moves its pods to spot once that can be had."
	}
	return c
}

func (n node) launchWithoutReasons(statement string) Answer {
	a := Answer{Question: Launch, Reason: Reason{Cause: NotRecorded, Message: statement + ". The reasons are not known, because earlier releases did not record them."}}
	a.Fix = fmt.Sprintf("`karpenter-oci offerings %s` shows what could be launched now.", n.nodePoolName())
	if price := n.claim.Annotations[v1alpha1.AnnotationFallbackFrom]; price != "" {
		a.Details = []string{fmt.Sprintf("It is a fallback from spot, which would have cost $%s an hour.", price)}
	}
	a.Details = lo.Compact(append(a.Details, n.sizing(), n.price()))
	return a
}

func (n node) sizing() string {
	requests := n.claim.Spec.Resources.Requests
	if requests.Cpu().IsZero() && requests.Memory().IsZero() {
		return ""
	}
	return fmt.Sprintf("It was sized for requests of %s CPU and %s of memory, those of DaemonSets included.", requests.Cpu(), amount(corev1.ResourceMemory, *requests.Memory()))
}

func (n node) price() string {
	price := n.claim.Annotations[v1alpha1.AnnotationHourlyPrice]
	return lo.Ternary(price == "", "", fmt.Sprintf("Its list price is $%s an hour.", price))
}

func (n node) whyZone(choice placement.ZoneChoice) string {
	if pod := n.firstPodWhose(func(r scheduling.Requirements) bool { return r.Has(corev1.LabelTopologyZone) }); pod != nil && choice == placement.ZoneRequired {
		return fmt.Sprintf("Its zone is the one that pod %s selects.", nameOf(pod))
	}
	return map[placement.ZoneChoice]string{
		placement.ZoneOnlyOffered:   "Its zone is the only one in which its NodePool had this offering.",
		placement.ZoneRequired:      "Its zone is the one that its pods needed, for a volume, a selector or their spread.",
		placement.ZoneOnlyAvailable: "Its zone is the only one in which this offering was available.",
		placement.ZoneBalanced:      "Its zone was chosen to spread its NodePool's nodes.",
	}[choice]
}
