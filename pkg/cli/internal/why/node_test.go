package why

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
)

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

// working returns a node that runs one pod, and that nothing keeps.
func working(name string) node {
	labels := map[string]string{
		karpv1.NodePoolLabelKey: "default", karpv1.NodeInitializedLabelKey: "true", karpv1.NodeRegisteredLabelKey: "true",
		karpv1.CapacityTypeLabelKey: "on-demand", corev1.LabelInstanceTypeStable: e4 + "-1-4", corev1.LabelTopologyZone: "PHX-AD-1",
	}
	n := node{
		fleet: fleet{clock: clocktesting.NewFakeClock(noon), restAfterMove: 15 * time.Minute},
		Node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		},
		pool: testbed.NodePool(), pods: []*corev1.Pod{testbed.Pod("web", "1", "1Gi")},
	}
	n.pool.Spec.Disruption = karpv1.Disruption{ConsolidateAfter: karpv1.MustParseNillableDuration("1m"), Budgets: []karpv1.Budget{{Nodes: "1"}}}
	n.claim = &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: "claim-" + name, Labels: labels, Annotations: map[string]string{}},
		Spec:       karpv1.NodeClaimSpec{NodeClassRef: n.pool.Spec.Template.Spec.NodeClassRef},
		Status:     karpv1.NodeClaimStatus{ProviderID: name, NodeName: name, LastPodEventTime: metav1.NewTime(noon.Add(-time.Hour))},
	}
	n.claim.StatusConditions().SetTrue(karpv1.ConditionTypeInitialized)
	n.all = []*state.StateNode{{Node: n.Node, NodeClaim: n.claim}}
	return n
}

func TestANodeIsKeptByTheRulesThatApplyToItsKindOfDisruption(t *testing.T) {
	drift := func(n *node) {
		n.claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "ImageDrifted", "")
	}
	protect := func(n *node) { n.pods[0].Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"} }
	evacuate := func(n *node, record string) { n.claim.Annotations[v1alpha1.AnnotationEvacuation] = record }
	evacuateAnother := func(n *node) {
		other := working("other")
		evacuate(&other, `{"reason":"Underutilized"}`)
		n.all = append(n.all, other.all...)
	}
	group := func(n *node, spec v1alpha1.DrainGroupSpec) {
		n.groups = []v1alpha1.DrainGroup{{ObjectMeta: metav1.ObjectMeta{Name: "tier"}, Spec: spec}}
	}
	for name, c := range map[string]struct {
		edit  func(*node)
		cause Cause
		words []string
	}{
		"nothing":            {func(*node) {}, NotBlocked, []string{"save enough"}},
		"its own annotation": {func(n *node) { n.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"} }, DoNotDisrupt, []string{"annotate node own"}},
		"WhenEmpty":          {func(n *node) { n.pool.Spec.Disruption.ConsolidationPolicy = "WhenEmpty" }, ConsolidationOff, []string{"default/web"}},
		"WhenEmpty, and is":  {func(n *node) { n.pool.Spec.Disruption.ConsolidationPolicy, n.pods = "WhenEmpty", nil }, NotBlocked, []string{"is empty"}},
		"a recent pod":       {func(n *node) { n.claim.Status.LastPodEventTime.Time = noon }, ConsolidateAfter, []string{"12:01:00Z"}},
		"drift ignores that": {func(n *node) { drift(n); n.claim.Status.LastPodEventTime.Time = noon }, NotBlocked, []string{"ImageDrifted"}},
		"a spent budget":     {evacuateAnother, NodePoolBudget, []string{"used up"}},
		"a budget for drift": {func(n *node) {
			n.pool.Spec.Disruption.Budgets[0] = karpv1.Budget{Nodes: "0", Reasons: []karpv1.DisruptionReason{"Drifted"}}
		}, NotBlocked, nil},
		"a paused group":      {func(n *node) { group(n, v1alpha1.DrainGroupSpec{Paused: true}) }, DrainGroup, []string{"tier is paused"}},
		"a group with a slot": {func(n *node) { group(n, v1alpha1.DrainGroupSpec{}) }, NotBlocked, nil},
		"a full group and a spent budget": {
			func(n *node) { group(n, v1alpha1.DrainGroupSpec{}); evacuateAnother(n) }, DrainGroup, []string{"waits for other", "Also, budgets[0]"},
		},
		"a budget in working hours": {func(n *node) {
			n.pool.Spec.Disruption.Budgets = append(n.pool.Spec.Disruption.Budgets, karpv1.Budget{Nodes: "0", Schedule: new("0 9 * * *"), Duration: &metav1.Duration{Duration: 8 * time.Hour}})
		}, NodePoolBudget, []string{"budgets[1]", "0 9 * * *"}},
		"a pod that has just moved": {func(n *node) {
			n.pods[0].Annotations = map[string]string{v1alpha1.AnnotationMoved: `{"reason":"Underutilized","time":"2026-06-01T11:55:00Z"}`}
		}, Resting, []string{"default/web"}},
		"drift and a protected pod": {func(n *node) { drift(n); protect(n) }, DoNotDisrupt, []string{"default/web"}},
		"a grace period overrides that": {func(n *node) {
			drift(n)
			protect(n)
			n.claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Hour}
		}, NotBlocked, nil},
		"the Cordon policy": {func(n *node) {
			drift(n)
			n.policies = advisory.Policies{"default": {Drift: v1alpha1.PolicyCordon}}
		}, Cordoned, []string{"disruption.drift"}},
		"canaries": {func(n *node) {
			n.claim.Annotations[v1alpha1.AnnotationLaunch] = placement.Record{InstanceType: e4, ClassHash: "earlier"}.Annotation()
			n.class = &v1alpha1.OCINodeClass{Status: v1alpha1.OCINodeClassStatus{Rollouts: []v1alpha1.Rollout{{Canaries: []string{"first"}}}}}
		}, Canaries, []string{"why node/first"}},
		"a drain with a deadline": {func(n *node) {
			protect(n)
			evacuate(n, `{"reason":"Preempted","deadline":"2026-06-01T12:02:00Z"}`)
		}, DoNotDisrupt, []string{"being drained (Preempted)", "stopped by 2026-06-01T12:02:00Z"}},
		"a drain whose replacement boots": {func(n *node) {
			evacuate(n, `{"reason":"Underutilized","id":"plan"}`)
			n.all = append(n.all, &state.StateNode{NodeClaim: &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: "next", Annotations: map[string]string{v1alpha1.AnnotationReplacementFor: "plan"}}}})
		}, PodsMoving, []string{"why node/next"}},
	} {
		t.Run(name, func(t *testing.T) {
			n := working("own")
			c.edit(&n)
			answers := n.answers()
			if answers[0].Question == Launch {
				answers = answers[1:]
			}
			want(t, answers[0], c.cause, c.words...)
		})
	}
}

func TestALaunchIsExplainedByWhatSettledItsCapacityTypeAndShape(t *testing.T) {
	shortSpot := placement.PassedOver{InstanceType: e4 + "-1-4", CapacityType: "spot", Zones: []string{"PHX-AD-1"}, Cause: "OutOfCapacity"}
	noSpot := placement.PassedOver{InstanceType: e4 + "-1-4", CapacityType: "spot", Cause: placement.NodePoolRequirement, Label: karpv1.CapacityTypeLabelKey}
	limited := placement.PassedOver{InstanceType: "VM.Standard.A1.Flex-1-4", CapacityType: "on-demand", Cause: "ServiceLimit", Message: "a1-core-count"}
	launched := func(passed ...placement.PassedOver) node {
		n := working("own")
		n.claim.Annotations[v1alpha1.AnnotationLaunchReasons] = placement.Reasons{Zone: placement.ZoneBalanced, PassedOver: passed}.Annotation()
		return n
	}
	want(t, launched().whyLaunched(), Cheapest, "to spread")
	want(t, launched(noSpot, limited).whyLaunched(), "ServiceLimit", "a1-core-count", "Also, NodePool default did not allow spot")

	n := launched(shortSpot)
	want(t, n.whyLaunched(), "OutOfCapacity")
	n.pods[0].Spec.NodeSelector = map[string]string{karpv1.CapacityTypeLabelKey: "on-demand"}
	want(t, n.whyLaunched(), "NodeClaimRequirement", "pod default/web selects")
	// A pod that came later had no say.
	n.pods[0].CreationTimestamp = metav1.NewTime(noon)
	want(t, n.whyLaunched(), "OutOfCapacity")

	n.claim.Annotations = map[string]string{v1alpha1.AnnotationLaunchReasons: "{", v1alpha1.AnnotationFallbackFrom: "0.02"}
	want(t, n.whyLaunched(), NotRecorded, "fallback from spot")
}
