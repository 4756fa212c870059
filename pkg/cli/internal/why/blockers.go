package why

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	disruptionutils "sigs.k8s.io/karpenter/pkg/utils/disruption"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup/window"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/moves"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// Each method here is one rule that can keep a node. It returns nothing if the rule lets the node go.

func (n node) protectedNode() []clause {
	if n.Annotations[karpv1.DoNotDisruptAnnotationKey] != "true" {
		return nil
	}
	return []clause{because(DoNotDisrupt, "it has the annotation %s", karpv1.DoNotDisruptAnnotationKey).
		so("Remove it: `kubectl annotate node %s %s-`", n.Name, karpv1.DoNotDisruptAnnotationKey)}
}

func (n node) protectedPods() []clause {
	var found []clause
	annotated := lo.Reject(n.pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsDisruptable(pod, n.clock, nil) })
	if len(annotated) > 0 {
		names := podNames(annotated, podutils.IsActive)
		found = append(found, because(DoNotDisrupt, "%s %s the annotation %s", some(names), lo.Ternary(len(names) > 1, "have", "has"), karpv1.DoNotDisruptAnnotationKey).
			so("Let the pod finish, or remove the annotation: `kubectl -n %s annotate pod %s %s-`", annotated[0].Namespace, annotated[0].Name, karpv1.DoNotDisruptAnnotationKey))
	}
	for _, pod := range n.pods {
		keys, evictable := n.pdbs.CanEvictPods([]*corev1.Pod{pod}, n.clock, nil)
		names := lo.Map(keys, func(key client.ObjectKey, _ int) string { return key.String() })
		switch {
		case evictable:
		case len(keys) > 1:
			found = append(found, because(PodDisruptionBudget, "the PodDisruptionBudgets %s all cover pod %s, and Kubernetes evicts no pod that has several", some(names), nameOf(pod)).
				so("Change the selectors of %s so that they do not overlap.", some(names)))
		default:
			found = append(found, because(PodDisruptionBudget, "PodDisruptionBudget %s allows no eviction of pod %s", names[0], nameOf(pod)).
				so("Get more of its pods Ready, or loosen it: `kubectl -n %s describe pdb %s`", keys[0].Namespace, keys[0].Name))
		}
	}
	// One pod is named for each budget.
	return lo.UniqBy(found, func(c clause) string { return c.fix })
}

func (n node) cordon() []clause {
	reason := n.policies.CordonReason(n.claim)
	running := podNames(n.movable(), podutils.IsActive)
	if reason == "" || len(running) == 0 {
		return nil
	}
	field := lo.Ternary(reason == advisory.MaintenanceDue, "disruption.maintenance", "disruption.drift")
	return []clause{because(Cordoned, "%s is Cordon in OCINodeClass %s, which leaves %s to finish", field, n.claim.Spec.NodeClassRef.Name, some(running)).
		so("Wait, or set %s to Replace.", field)}
}

// awaitedCanaries finds a node that is out of date, and that does not drift until the change has made a working node.
func (n node) awaitedCanaries() []clause {
	if n.class == nil || advisory.DriftReason(n.claim) != "" {
		return nil
	}
	rollout, unproven := lo.Find(n.class.Status.Rollouts, func(r v1alpha1.Rollout) bool { return !r.Proven && !slices.Contains(r.Canaries, n.claim.Name) })
	record, launched := placement.RecordOf(n.claim)
	current := record.ClassHash == n.class.Hash() && slices.ContainsFunc(n.class.Status.Images, func(image v1alpha1.Resource) bool { return image.ID == record.ImageID })
	if !unproven || !launched || current {
		return nil
	}
	c := because(Canaries, "the change to OCINodeClass %s has yet to make a node that works", n.class.Name)
	if len(rollout.Canaries) == 0 {
		return []clause{c.so("See `kubectl describe ocinodeclass %s`.", n.class.Name)}
	}
	return []clause{c.so("Its canaries go first. Ask about one: `karpenter-oci why node/%s`", rollout.Canaries[0])}
}

func (n node) consolidationOff() []clause {
	switch {
	case n.pool == nil:
		return []clause{because(ConsolidationOff, "it belongs to no NodePool")}
	case n.pool.Spec.Replicas != nil:
		return []clause{because(ConsolidationOff, "NodePool %s is static", n.pool.Name).so("For fewer nodes, lower its replicas.")}
	case n.pool.Spec.Disruption.ConsolidateAfter.Duration == nil:
		return []clause{because(ConsolidationOff, "NodePool %s has consolidateAfter: Never", n.pool.Name).so("To allow it, set disruption.consolidateAfter to a time such as 1m.")}
	case n.pool.Spec.Disruption.ConsolidationPolicy == karpv1.ConsolidationPolicyWhenEmpty && len(n.movable()) > 0:
		return []clause{because(ConsolidationOff, "NodePool %s has consolidationPolicy: WhenEmpty, and it runs %s", n.pool.Name, some(podNames(n.movable(), podutils.IsReschedulable))).
			so("To let pods be moved, set the policy to WhenEmptyOrUnderutilized.")}
	default:
		return nil
	}
}

func (n node) recentChange() []clause {
	if !disruptionutils.IsUnderConsolidateAfter(n.pool, n.claim, n.clock) {
		return nil
	}
	since := lo.Ternary(n.claim.Status.LastPodEventTime.IsZero(), n.condition(karpv1.ConditionTypeInitialized).LastTransitionTime, n.claim.Status.LastPodEventTime)
	wait := *n.pool.Spec.Disruption.ConsolidateAfter.Duration
	return []clause{because(ConsolidateAfter, "its pods last changed less than %s ago, the consolidateAfter of NodePool %s", wait, n.pool.Name).
		so("Wait until %s, or shorten consolidateAfter.", when(since.Add(wait), n.clock.Now()))}
}

func (n node) failedMove() []clause {
	if !drain.IsResting(n.claim, n.clock.Now()) {
		return nil
	}
	until, _ := time.Parse(time.RFC3339, n.claim.Annotations[v1alpha1.AnnotationRetryAfter])
	return []clause{because(Resting, "its pods could not be moved at the last try, and the next is not before %s", when(until, n.clock.Now())).
		so("Check that their successors become Ready within settings.timing.podReadyTimeout.")}
}

// restingPods finds the pods that consolidation has moved lately.
func (n node) restingPods() []clause {
	resting := podNames(n.movable(), func(pod *corev1.Pod) bool {
		m, _ := moves.Of(pod)
		return m.ByConsolidation() && n.clock.Since(m.Time) < n.restAfterMove
	})
	if len(resting) == 0 {
		return nil
	}
	return []clause{because(Resting, "consolidation moved %s less than %s ago", some(resting), n.restAfterMove).so("Wait, or shorten settings.timing.restAfterMove.")}
}

func (n node) spentBudget(reason karpv1.DisruptionReason) []clause {
	if n.pool == nil {
		return nil
	}
	nodes, disrupted := disruption.NodePoolStatsFromNodes(n.all, reason)
	// Core marks an evacuated node only in its memory.
	going := disrupted[n.pool.Name] + lo.CountBy(n.all, func(other *state.StateNode) bool {
		return other.Managed() && other.Labels()[karpv1.NodePoolLabelKey] == n.pool.Name && !other.MarkedForDeletion() &&
			(drain.IsLeaving(other.NodeClaim) || other.NodeClaim.StatusConditions().IsTrue(karpv1.ConditionTypeDisruptionReason))
	})
	return lo.FilterMap(n.pool.Spec.Disruption.Budgets, func(b karpv1.Budget, i int) (clause, bool) {
		allowed, _ := b.GetAllowedDisruptions(n.clock, nodes[n.pool.Name])
		name := fmt.Sprintf("budgets[%d] of NodePool %s (nodes: %s)", i, n.pool.Name, b.Nodes)
		if b.Schedule != nil {
			name = fmt.Sprintf("budgets[%d] of NodePool %s (nodes: %s for %s from %q in UTC)", i, n.pool.Name, b.Nodes, lo.FromPtr(b.Duration).Duration, *b.Schedule)
		}
		c := because(NodePoolBudget, "%s allows no disruption for the reason %s", name, reason).so("%s that budget.", lo.Ternary(b.Schedule == nil, "Raise", "Wait for its time to end, or raise"))
		if allowed > 0 {
			c = because(NodePoolBudget, "%s is used up by nodes that are going or not ready (%d)", name, going).so("Wait for those, or raise that budget.")
		}
		return c, allowed <= going && (b.Reasons == nil || slices.Contains(b.Reasons, reason))
	})
}

func (n node) closedGroups() []clause {
	nodes := lo.FilterMap(n.all, func(other *state.StateNode, _ int) (draingroup.Node, bool) { return draingroup.NodeFrom(other) })
	return lo.FilterMap(n.groups, func(object v1alpha1.DrainGroup, _ int) (clause, bool) {
		group, err := draingroup.Compile(&object)
		if err != nil {
			return because(DrainGroup, "%v", err), true
		}
		if !group.Contains(n.Labels) {
			return clause{}, false
		}
		return heldBy(&object, group, draingroup.Node{Name: n.Name, Labels: n.Labels}, nodes, n.clock.Now())
	})
}

func heldBy(object *v1alpha1.DrainGroup, group draingroup.Group, member draingroup.Node, nodes []draingroup.Node, now time.Time) (clause, bool) {
	windows, _ := window.Parse(object.Spec.Windows)
	holders := draingroup.CountSlots(draingroup.Groups{group}, nodes, false).Holders(member)
	// Which slots are kept for members with a deadline is known only to the controller.
	order := draingroup.NewAdmission(draingroup.Groups{group}, nodes, now, func(draingroup.Group, draingroup.Node) bool { return false }).WaitsFor(member)
	switch {
	case group.Halted():
		return because(DrainGroup, "DrainGroup %s has halted (%s)", group.Name, object.Status.LastFailure).
			so("Fix that, and resume: `kubectl annotate --overwrite draingroup %s %s=$(date +%%s)`", group.Name, v1alpha1.AnnotationResume), true
	case object.Spec.Paused:
		return because(DrainGroup, "DrainGroup %s is paused", group.Name).so("Set its spec.paused to false."), true
	case group.WindowsErr != nil:
		return because(DrainGroup, "DrainGroup %s has an invalid window", group.Name).so("Correct it: %v.", group.WindowsErr), true
	case !windows.Open(now):
		return because(WindowClosed, "the window of DrainGroup %s is closed until %s", group.Name, when(windows.Next(now), now)).so("Wait, or add a window to the group."), true
	case len(holders) > 0:
		return because(DrainGroup, "DrainGroup %s has no free slot while it waits for %s", group.Name, some(holders)).
			so("Ask `karpenter-oci why node/%s`, or raise maxConcurrent.", holders[0]), true
	default:
		return because(DrainGroup, "DrainGroup %s first finishes another bucket (%s)", group.Name, order).so("Wait, or change its bucketOrder."), order != ""
	}
}
