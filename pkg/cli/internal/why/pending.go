package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// pendingPod is a pod that has no node, and all that bears on whether it gets one.
type pendingPod struct {
	*corev1.Pod
	now     time.Time
	volumes volumes
	// pools are this provider's, the heaviest first.
	pools  []nodePool
	claims []*karpv1.NodeClaim
	events []corev1.Event
	// overlaid are the resources that NodeOverlays add to instance types. The CLI does not apply those.
	overlaid []corev1.ResourceName
}

// volumes is what a pod's PersistentVolumeClaims ask of its node.
type volumes struct {
	// err says why the pod cannot be scheduled with them at all.
	err error
	// names are those of the claims that tie it down, and it must meet one of the alternatives.
	names        []string
	alternatives []scheduling.Requirements
}

func (p pendingPod) whyPending() Answer {
	statement := fmt.Sprintf("Pod %s is pending", nameOf(p.Pod))
	if c, found := p.notProvisioned(); found {
		return answer(Pending, statement, c)
	}
	if claim := p.nominatedClaim(); claim != nil {
		return answer(Pending, statement, waitsFor(claim, "its node"))
	}
	verdicts := p.verdicts()
	best := verdicts[0]
	if best.stage == launchableStage {
		return p.whyNotLaunched(statement, best.nodePool)
	}
	a := answer(Pending, statement, best.clause, best.also...)
	a.Details = append(best.details, otherNodePools(verdicts[1:])...)
	if best.stage == uncheckedStage {
		a.Details = append(a.Details, p.karpenterSaid()...)
	}
	return a
}

// otherNodePools describes only those that the pod could be meant for. The others are what makes core's event hard to read.
func otherNodePools(verdicts []verdict) []string {
	const mostDescribed = 3
	near := lo.Filter(verdicts, func(v verdict, _ int) bool { return v.stage > taintStage || v.onlyTaint })
	return lo.Map(lo.Slice(near, 0, mostDescribed), func(v verdict, _ int) string {
		return sentence(fmt.Sprintf("NodePool %s cannot take it either: %s", v.nodePool, v.text))
	})
}

// verdicts has one for each NodePool, first for the one with which the pod gets furthest.
func (p pendingPod) verdicts() []verdict {
	verdicts := lo.Map(p.pools, func(pool nodePool, _ int) verdict { return p.judge(pool) })
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return cmp.Compare(b.stage, a.stage) })
	return verdicts
}

// notProvisioned finds what keeps Karpenter from planning for the pod at all.
func (p pendingPod) notProvisioned() (clause, bool) {
	scheduled, _ := lo.Find(p.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	shunsKarpenter := lo.EveryBy(podrules.Alternatives(p.Spec.NodeSelector, podrules.RequiredTerms(p.Spec.Affinity)), func(r scheduling.Requirements) bool {
		return r.Get(karpv1.NodePoolLabelKey).Operator() == corev1.NodeSelectorOpDoesNotExist
	})
	switch {
	case len(p.Spec.SchedulingGates) > 0:
		return because(NotForKarpenter, "it has the scheduling gate %s", p.Spec.SchedulingGates[0].Name).so("Whatever set the gate must remove it."), true
	case podutils.IsOwnedByDaemonSet(p.Pod):
		return because(NotForKarpenter, "it belongs to a DaemonSet, and its own node cannot take it (%s)", scheduled.Message).
			so("Give the DaemonSet a priorityClassName, so that it can displace other pods."), true
	case podutils.IsPreempting(p.Pod):
		return because(NotForKarpenter, "pods of a lower priority are being stopped to make room for it on node %s", p.Status.NominatedNodeName).so("Wait for those to stop."), true
	case slices.ContainsFunc(podrules.RequiredTerms(p.Spec.Affinity), func(t corev1.NodeSelectorTerm) bool { return t.MatchFields != nil }):
		return because(NotForKarpenter, "its node affinity has matchFields, and Karpenter launches no node for such a pod").so("Make room on the node that it names, or select by labels."), true
	case podutils.HasDRARequirements(p.Pod):
		return because(NotForKarpenter, "it has resourceClaims, and Karpenter launches no node for such a pod").so("Add a node that has the devices, as with a static NodePool."), true
	case p.volumes.err != nil:
		return because(VolumeNotReady, "one of its volumes cannot be used (%v)", p.volumes.err).so("Create or repair the PersistentVolumeClaim: `kubectl -n %s describe pvc`", p.Namespace), true
	case !podutils.FailedToSchedule(p.Pod):
		return because(NotForKarpenter, "the scheduler %s has not found it unschedulable, which Karpenter waits for", p.Spec.SchedulerName).
			so("Ask again in a moment. If this lasts, check that the scheduler runs."), true
	case shunsKarpenter:
		return because(NotForKarpenter, "it must run on a node that Karpenter does not manage, and none takes it (%s)", scheduled.Message).so("Add such a node, as in an OKE node pool."), true
	case len(p.pools) == 0:
		return because(NoNodePool, "no NodePool refers to an OCINodeClass").so("Apply an OCINodeClass and a NodePool, such as examples/resilient-spot.yaml."), true
	default:
		return clause{}, false
	}
}

func isComing(claim *karpv1.NodeClaim) bool {
	return !drain.IsLeaving(claim) && !claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
}

// nominatedClaim returns the claim that core's event names for the pod, if that is still to come.
func (p pendingPod) nominatedClaim() *karpv1.NodeClaim {
	named := strings.FieldsFunc(lastSaid(p.events, events.Nominated, ""), func(r rune) bool { return r == ' ' || r == ',' })
	claim, _ := lo.Find(p.claims, func(claim *karpv1.NodeClaim) bool {
		return isComing(claim) && slices.Contains(named, "nodeclaim/"+claim.Name)
	})
	return claim
}

func waitsFor(claim *karpv1.NodeClaim, role string) clause {
	return because(NodeComing, "%s, NodeClaim %s, is not ready: %s", role, claim.Name, progressOf(claim)).
		so("Wait. `karpenter-oci why node/%s` says more.", claim.Name)
}

// whyNotLaunched is for a pod that a NodePool could launch a node for, were there no other pods.
func (p pendingPod) whyNotLaunched(statement, nodePool string) Answer {
	// Core gives only a few pods a second the event that names their claim.
	claim, coming := lo.Find(p.claims, func(claim *karpv1.NodeClaim) bool { return isComing(claim) && p.suits(claim) })
	rules := p.topologyRules()
	a := Answer{Question: Pending, Reason: Reason{
		Cause: NotKnown, Message: fmt.Sprintf("%s although NodePool %s can launch a node for it.", statement, nodePool),
		Fix: "Ask again in a few seconds. If this lasts, run `karpenter-oci doctor`, which checks that the controller runs.",
	}}
	switch {
	case len(rules) > 0 && lastSaid(p.events, events.FailedScheduling, "topology constraint") != "":
		a = answer(Pending, statement, because(Topology, "no node that Karpenter can launch would meet its %s", some(rules)).
			so("Loosen that, or let NodePool %s launch in more places.", nodePool))
	case coming:
		return answer(Pending, statement, waitsFor(claim, "a node that suits it"))
	case len(rules) > 0:
		a.Details = []string{fmt.Sprintf("Its %s may rule that node out.", some(rules))}
	}
	a.Details = append(a.Details, p.karpenterSaid()...)
	return a
}

func (p pendingPod) suits(claim *karpv1.NodeClaim) bool {
	offered := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	offered.Add(scheduling.NewLabelRequirements(claim.Labels).Values()...)
	return podrules.Tolerates(p.Pod, claim.Spec.Taints) && resources.Fits(resources.RequestsForPods(p.Pod), claim.Spec.Resources.Requests) &&
		slices.ContainsFunc(p.choices(), func(c choice) bool { return offered.IsCompatible(c.all(), scheduling.AllowUndefinedWellKnownLabels) })
}

// topologyRules names the pod's rules that depend on where other pods are.
func (p pendingPod) topologyRules() []string {
	var rules []string
	for _, c := range p.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == corev1.DoNotSchedule {
			rules = append(rules, "spread constraint on "+c.TopologyKey)
		}
	}
	affinity := lo.FromPtr(p.Spec.Affinity)
	for _, term := range lo.FromPtr(affinity.PodAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
		rules = append(rules, "pod affinity on "+term.TopologyKey)
	}
	for _, term := range lo.FromPtr(affinity.PodAntiAffinity).RequiredDuringSchedulingIgnoredDuringExecution {
		rules = append(rules, "pod anti-affinity on "+term.TopologyKey)
	}
	return rules
}

func (p pendingPod) karpenterSaid() []string {
	said := lastSaid(p.events, events.FailedScheduling, "")
	return lo.Ternary(said == "", nil, []string{sentence("Karpenter last said: " + said)})
}

// lastSaid returns the message of Karpenter's latest event with the reason, if that has the words. It is shortened, and
// has nothing about taints, which is usually most of it.
func lastSaid(all []corev1.Event, reason, words string) string {
	const longest = 400
	own := lo.Filter(all, func(e corev1.Event, _ int) bool { return e.Reason == reason && e.Source.Component == "karpenter" })
	last := lo.MaxBy(own, func(a, b corev1.Event) bool { return !a.LastTimestamp.Before(&b.LastTimestamp) })
	if !strings.Contains(last.Message, words) {
		return ""
	}
	parts := strings.Split(last.Message, "; ")
	telling := lo.Reject(parts, func(part string, _ int) bool { return strings.Contains(part, "did not tolerate") })
	return lo.Ellipsis(strings.Join(lo.CoalesceSliceOrEmpty(telling, parts), "; "), longest)
}

// whyNotStarted is for a pod that has a node, and does not run yet.
func whyNotStarted(pod *corev1.Pod, node *corev1.Node) Answer {
	c := because(NotForKarpenter, "its containers have not started on node %s", pod.Spec.NodeName).
		so("That is the kubelet's work. Its events say more: `kubectl -n %s describe pod %s`", pod.Namespace, pod.Name)
	for _, s := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if s.State.Waiting != nil && s.State.Waiting.Reason != "" {
			c.text += fmt.Sprintf(" (%s: %s)", s.Name, s.State.Waiting.Reason)
			break
		}
	}
	if node != nil && nodeutils.GetCondition(node, corev1.NodeReady).Status != corev1.ConditionTrue {
		c = because(NotForKarpenter, "its node, %s, is not Ready", node.Name).so("See `kubectl describe node %s`.", node.Name)
	}
	return answer(Pending, fmt.Sprintf("Pod %s is pending", nameOf(pod)), c)
}
