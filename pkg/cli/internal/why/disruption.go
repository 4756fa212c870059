package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
)

// fleet is what bears on the disruption of any node.
type fleet struct {
	clock clock.Clock
	// all has every node and claim, each paired with the other if that exists.
	all      []*state.StateNode
	groups   []v1alpha1.DrainGroup
	policies advisory.Policies
	pdbs     pdb.Limits
	// restAfterMove and spotToSpot are the controller's settings.
	restAfterMove time.Duration
	spotToSpot    bool
}

// node is one of Karpenter's. Its Node is nil until it has joined, and pool and class are nil if they do not exist.
type node struct {
	fleet
	*corev1.Node
	claim  *karpv1.NodeClaim
	pool   *karpv1.NodePool
	class  *v1alpha1.OCINodeClass
	pods   []*corev1.Pod
	events []corev1.Event
}

func (n node) label(key string) string { return n.claim.Labels[key] }
func (n node) nodePoolName() string    { return cmp.Or(n.label(karpv1.NodePoolLabelKey), "(none)") }

func (n node) title() string {
	if n.Node == nil {
		return "NodeClaim " + n.claim.Name
	}
	return "Node " + n.Name
}

func (n node) condition(conditionType string) *status.Condition {
	return n.claim.StatusConditions(status.WithObservedOnly()).Get(conditionType)
}

// movable returns the pods that would need another node.
func (n node) movable() []*corev1.Pod {
	return lo.Filter(n.pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
}

// answers puts first what the user most likely asks about: why a node that should be coming or going has not.
func (n node) answers() []Answer {
	if n.claim.Status.ProviderID == "" {
		return []Answer{n.whyNotReady()}
	}
	switch launch := n.whyLaunched(); {
	case drain.IsLeaving(n.claim):
		return []Answer{n.whyDraining(), launch}
	case n.Node == nil || !n.condition(karpv1.ConditionTypeInitialized).IsTrue():
		return []Answer{n.whyNotReady(), launch}
	case advisory.DriftReason(n.claim) != "" || n.policies.CordonReason(n.claim) != "" || len(n.awaitedCanaries()) > 0:
		return []Answer{n.whyNotReplaced(), launch}
	case len(n.movable()) == 0:
		return []Answer{n.whyNotConsolidated(), launch}
	default:
		return []Answer{launch, n.whyNotConsolidated()}
	}
}

func (n node) whyNotReady() Answer {
	c := because(Booting, "%s", progressOf(n.claim)).so("Wait. If it takes over ten minutes, run `karpenter-oci doctor`.")
	a := answer(Disruption, n.title()+" is not ready for pods", c)
	a.Details = []string{fmt.Sprintf("Its NodeClaim was made at %s.", when(n.claim.CreationTimestamp.Time, n.clock.Now()))}
	return a
}

// progressOf says how far a claim that is not initialized has got.
func progressOf(claim *karpv1.NodeClaim) string {
	switch conditions := claim.StatusConditions(); {
	case !conditions.IsTrue(karpv1.ConditionTypeLaunched):
		return "its instance is yet to be launched" + aside(conditions.Get(karpv1.ConditionTypeLaunched))
	case !conditions.IsTrue(karpv1.ConditionTypeRegistered):
		return "its instance is booting, and has not joined the cluster"
	default:
		return "it has joined, and is not initialized" + aside(conditions.Get(karpv1.ConditionTypeInitialized))
	}
}

func aside(c *status.Condition) string {
	if c == nil || c.Message == "" || c.Reason == "AwaitingReconciliation" {
		return ""
	}
	return " (" + c.Message + ")"
}

// whyNotReplaced is for a node that has drifted, or that is due for maintenance or expiry.
func (n node) whyNotReplaced() Answer {
	reason := cmp.Or(n.policies.CordonReason(n.claim), advisory.DriftReason(n.claim))
	blockers := slices.Concat(n.awaitedCanaries(), n.cordon(), n.protectedNode())
	// With a grace period, core begins to replace a drifted node whatever protects its pods.
	if n.claim.Spec.TerminationGracePeriod == nil || reason == advisory.MaintenanceDue || reason == advisory.ExpiryDue {
		blockers = append(blockers, n.protectedPods()...)
	}
	blockers = slices.Concat(blockers, n.closedGroups(), n.spentBudget(karpv1.DisruptionReasonDrifted), n.failedMove())
	due := fmt.Sprintf("%s is due to be replaced (%s)", n.title(), cmp.Or(string(reason), "Drifted"))
	a := Answer{Question: Disruption, Reason: Reason{Cause: NotBlocked, Message: due + ", and nothing forbids that.", Fix: "Wait. Karpenter looks for such nodes every ten seconds, and begins with one at a time."}}
	if len(blockers) == 0 {
		blockers = n.noReplacement()
	}
	if len(blockers) > 0 {
		a = answer(Disruption, due+", and stays", blockers[0], blockers[1:]...)
	}
	if d := deadline.Of(n.claim, n.policies.Of(n.claim)); !d.DrainAt.IsZero() {
		a.Details = []string{fmt.Sprintf("From %s it waits for nothing but a DrainGroup's slot (%s).", when(d.DrainAt, n.clock.Now()), d.Reason)}
	}
	return a
}

// noReplacement goes by core's event, since only a simulation could tell.
func (n node) noReplacement() []clause {
	said := lastSaid(n.events, events.DisruptionBlocked, "would schedule")
	if said == "" || len(n.movable()) == 0 {
		return nil
	}
	return []clause{because(NoReplacement, "Karpenter found no other node for its pods when it last tried (%s)", said).
		so("`karpenter-oci offerings %s` shows what can be launched. Check the NodePool's limits too.", n.nodePoolName())}
}

func (n node) whyNotConsolidated() Answer {
	empty := len(n.movable()) == 0
	budget := lo.Ternary(empty, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized)
	blockers := slices.Concat(n.consolidationOff(), n.protectedNode(), n.protectedPods(), n.closedGroups(), n.spentBudget(budget), n.recentChange())
	if !empty {
		blockers = slices.Concat(blockers, n.failedMove(), n.restingPods())
	}
	if len(blockers) > 0 {
		return answer(Disruption, n.title()+lo.Ternary(empty, " is empty, and stays", " is not consolidated"), blockers[0], blockers[1:]...)
	}
	a := Answer{Question: Disruption, Reason: Reason{Cause: NotBlocked}}
	if empty {
		a.Message, a.Fix = n.title()+" is empty, and nothing forbids its removal.", "Wait half a minute. It stays only if pending pods or a CapacityBuffer are to use it."
		return a
	}
	a.Message = n.title() + " may be consolidated, and stays until moving its pods would save enough."
	a.Details = []string{"That takes a third of its price, or a bill well above a fresh plan's, without crowding a workload. It also waits while other nodes come or go, and for workloads that are down."}
	if !n.spotToSpot && n.label(karpv1.CapacityTypeLabelKey) == karpv1.CapacityTypeSpot {
		a.Fix = "To let smaller or cheaper spot replace it, set settings.featureGates.spotToSpotConsolidation."
	}
	return a
}

// whyDraining is for a node that is being evacuated or deleted.
func (n node) whyDraining() Answer {
	record, _ := drain.Departure(n.claim)
	waits := lo.CoalesceSliceOrEmpty(n.protectedPods(), []clause{n.drainStep(record)})
	a := answer(Disruption, fmt.Sprintf("%s is being drained (%s), and is still there", n.title(), moves.ReasonOf(n.claim)), waits[0], waits[1:]...)
	a.Details = []string{sentence(fmt.Sprintf("The drain began at %s, because %s", when(record.Since, n.clock.Now()), departure(moves.ReasonOf(n.claim)).text))}
	switch {
	case record.Forces():
		a.Details = append(a.Details, fmt.Sprintf("Whatever protects them, its pods are stopped by %s.", when(record.Deadline, n.clock.Now())))
	case record.Voluntary() && n.claim.DeletionTimestamp.IsZero():
		a.Details = append(a.Details, "If its pods cannot move, the drain is cancelled and the node stays.")
	case record.Voluntary():
		a.Details = append(a.Details, "It has no deadline. A terminationGracePeriod in the NodePool gives future nodes one.")
	}
	return a
}

// drainStep says how far a drain has got.
func (n node) drainStep(record drain.Record) clause {
	booting, isBooting := lo.Find(n.all, func(other *state.StateNode) bool {
		return other.Managed() && record.ID != "" && other.NodeClaim.Annotations[v1alpha1.AnnotationReplacementFor] == record.ID && !other.Initialized()
	})
	released := podNames(n.pods, func(pod *corev1.Pod) bool {
		return podutils.IsActive(pod) && metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.AnnotationReleased)
	})
	stopping := podNames(n.pods, func(pod *corev1.Pod) bool { return podutils.IsTerminating(pod) && !podutils.IsTerminal(pod) })
	running := podNames(n.movable(), podutils.IsActive)
	denied := lastSaid(n.events, "TerminationDenied", "")
	switch {
	case isBooting:
		return because(PodsMoving, "its replacement is not ready").so("`karpenter-oci why node/%s` says how far that has got.", booting.NodeClaim.Name)
	case len(released) > 0:
		return because(PodsMoving, "it keeps %s until a successor is Ready", some(released)).so("If that takes long, ask `karpenter-oci why` about the successor.")
	case len(running) > 0:
		return because(PodsMoving, "it keeps %s until there is room elsewhere, and enough other replicas serve", some(running)).
			so("If that takes long, look for replicas that are pending or not Ready, and at `karpenter-oci offerings %s`.", n.nodePoolName())
	case len(stopping) > 0:
		return because(PodsMoving, "it waits for %s to stop", some(stopping)).so("If that takes long, look at the pod's finalizers and terminationGracePeriodSeconds.")
	case denied != "":
		return because(TerminationDenied, "OCI refused to terminate its instance (%s)", denied).so("Grant the permission. `karpenter-oci policy` prints the statements.")
	default:
		return because(PodsMoving, "its pods have left, and it waits for its volumes to detach and its instance to end")
	}
}

func podNames(pods []*corev1.Pod, wanted func(*corev1.Pod) bool) []string {
	return lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (string, bool) { return "pod " + nameOf(pod), wanted(pod) })
}

func nameOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
