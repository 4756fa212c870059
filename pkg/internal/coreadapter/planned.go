package coreadapter

import (
	"context"
	"iter"
	"math"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// Core notes the NodeClaim that it planned each pod for, but every round packs the waiting pods afresh, by another rule
// than the round that sized their nodes. What is then left over gets a second node. So the copies of the pods that its
// scheduler reads are made to prefer the nodes that they were planned for.

// KeepingPlans is a client for core's provisioner, which then plans each waiting pod for the same node as before if it
// still fits there.
type KeepingPlans struct {
	client.Client
	Cluster *state.Cluster

	// Only the provisioner's one goroutine uses these. Each of its rounds starts with the list of pending pods.
	plans plans
	going sets.Set[string]
}

// List implements client.Reader.
func (c *KeepingPlans) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	err := c.Client.List(ctx, list, opts...)
	pods, ok := list.(*corev1.PodList)
	if err != nil || !ok || injection.GetControllerName(ctx) != new(provisioning.Provisioner).Name() {
		return err
	}
	// It lists the pods to schedule by their node, and those that it only counts by their labels.
	byNode := new(client.ListOptions).ApplyOptions(opts).FieldSelector
	if byNode == nil {
		return nil
	}
	if node, _ := byNode.RequiresExactMatch("spec.nodeName"); node == "" {
		c.startRound(lo.ToSlicePtr(pods.Items))
	}
	c.plans.keep(lo.ToSlicePtr(pods.Items))
	return nil
}

func (c *KeepingPlans) startRound(pending []*corev1.Pod) {
	wereGoing := c.going
	c.plans, c.going = plansFor(c.Cluster, c.Cluster.Nodes()), sets.New[string]()
	for n := range c.Cluster.Nodes() {
		if n.MarkedForDeletion() {
			c.going.Insert(n.ProviderID())
		}
	}
	for _, pod := range pending {
		if podutils.IsProvisionable(pod) && c.Cluster.PodSchedulingDecisionTime(client.ObjectKeyFromObject(pod)).IsZero() {
			c.plans.aheadFrom = max(c.plans.aheadFrom, milliCPU(pod)+1)
		}
	}
	// The pods of a node that has just begun to go are new too, but are not listed yet.
	if !wereGoing.IsSuperset(c.going) {
		c.plans.aheadFrom = math.MaxInt64
	}
}

// plans are the nodes that pods may have been planned for.
type plans struct {
	cluster *state.Cluster
	// byClaim has the nodes that stay, by the names of their NodeClaims.
	byClaim map[string]destination
	// aheadFrom is the least CPU, in thousandths, with which core places a pod ahead of all that are new to this round.
	aheadFrom int64
}

type destination struct {
	// hostnames are those by which core's scheduler knows the node before and after it has registered.
	hostnames []string
	created   time.Time
}

func plansFor(cluster *state.Cluster, nodes iter.Seq[*state.StateNode]) plans {
	p := plans{cluster: cluster, byClaim: map[string]destination{}}
	for n := range nodes {
		if n.NodeClaim != nil && !n.MarkedForDeletion() {
			p.byClaim[n.NodeClaim.Name] = destination{[]string{n.NodeClaim.Name, n.HostName()}, n.NodeClaim.CreationTimestamp.Time}
		}
	}
	return p
}

// keep changes those of the pods that have a node coming.
func (p plans) keep(pods []*corev1.Pod) {
	for _, pod := range pods {
		node, planned := p.byClaim[p.cluster.PodNodeClaimMapping(client.ObjectKeyFromObject(pod))]
		// Core's note outlasts the pod's wait. One that names a claim from before the pod was bound is not about moving it.
		if !planned || podutils.IsScheduled(pod) && !node.created.After(boundAt(pod)) {
			continue
		}
		// A new pod may take the room of one that comes after it, which then needs all of its preferences for its next node.
		ahead := milliCPU(pod) >= p.aheadFrom
		if ahead {
			dropSoftSpread(pod)
		}
		// Core gives up a pod's first terms of node affinity, and then its preferences about other pods, before this one.
		if !hasSeveralNodeTerms(pod) && (ahead || !hasPodPreferences(pod)) {
			prefer(pod, node)
		}
	}
}

func milliCPU(pod *corev1.Pod) int64 {
	requests := resources.RequestsForPods(pod)
	return requests.Cpu().MilliValue()
}

func boundAt(pod *corev1.Pod) time.Time {
	scheduled, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	return scheduled.LastTransitionTime.Time
}

func hasSeveralNodeTerms(pod *corev1.Pod) bool {
	required := lo.FromPtr(lo.FromPtr(pod.Spec.Affinity).NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution
	return required != nil && len(required.NodeSelectorTerms) > 1
}

func hasPodPreferences(pod *corev1.Pod) bool {
	affinity := lo.FromPtr(pod.Spec.Affinity)
	return len(lo.FromPtr(affinity.PodAffinity).PreferredDuringSchedulingIgnoredDuringExecution) > 0 ||
		len(lo.FromPtr(affinity.PodAntiAffinity).PreferredDuringSchedulingIgnoredDuringExecution) > 0
}

// prefer gives the node more weight than a user can give anything, since core tries only the heaviest preference.
func prefer(pod *corev1.Pod, node destination) {
	pod.Spec.Affinity = lo.CoalesceOrEmpty(pod.Spec.Affinity, &corev1.Affinity{})
	affinity := lo.CoalesceOrEmpty(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = append(affinity.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{
		Weight: 101, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: node.hostnames},
		}},
	})
	pod.Spec.Affinity.NodeAffinity = affinity
}

// dropSoftSpread keeps core from launching a node only to even out pods that kube-scheduler has placed otherwise, or
// that the cache does not yet show in their domains.
func dropSoftSpread(pod *corev1.Pod) {
	hard := lo.Reject(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint, _ int) bool {
		return c.WhenUnsatisfiable == corev1.ScheduleAnyway
	})
	pod.Spec.TopologySpreadConstraints = append(hard, NoSpread())
}

// NoSpread counts no pod and always holds. It keeps core from giving a pod its default constraints.
func NoSpread() corev1.TopologySpreadConstraint {
	return corev1.TopologySpreadConstraint{
		TopologyKey: corev1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"karpenter.k8s.oci/no-pod": ""}},
	}
}
