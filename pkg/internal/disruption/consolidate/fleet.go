package consolidate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/consolidate/savings"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/methods"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
)

// fleet is the cluster at one moment. The objects in it are the cache's own.
type fleet struct {
	view      *methods.View
	budgets   map[string]int
	nodePools map[string]*nodePool
	// nodes are in the order of their names.
	nodes  []*node
	byName map[string]*node
	pods   map[types.UID]*pod
	// present also has the pods that are on their way out.
	present sets.Set[types.UID]
	// unscheduled has the pods that have no node.
	unscheduled []*corev1.Pod
}

type nodePool struct {
	*karpv1.NodePool
	class  *v1alpha1.OCINodeClassSpec
	limits savings.NodePool
	nodes  []*node
	timing
}

type node struct {
	// Candidate has a copy of core's state of the node. Only one that core offered has all of its fields.
	*disruption.Candidate
	name string
	// nodePool is nil if the node is in none, or in a static one.
	nodePool     *nodePool
	capacityPool unavailable.Key
	rank         placement.ShapeRank
	// pods are those that would need another node, the youngest first.
	pods    []*pod
	leaving bool
	// open says that its budget, groups and annotations let pods be moved off it now, and mayGo that all of them may.
	open, mayGo bool
}

type pod struct {
	*corev1.Pod
	node     *node
	workload *drain.Workload
	requests corev1.ResourceList
	// protected says that its annotation, its PodDisruptionBudget or its workload's health keeps it where it is for now.
	protected bool
	// displaced says that its node is going, and that core makes room for it.
	displaced bool
	// movedFor is the reason of the move that made it, if any, and rests says that the Planner made that a short while ago.
	movedFor string
	rests    bool
}

// size puts resources on one scale, at roughly the ratio of their prices.
func size(r corev1.ResourceList) float64 {
	return r.Cpu().AsApproximateFloat64() + r.Memory().AsApproximateFloat64()/(8<<30)
}

func (n *node) isDrifted() bool {
	return n.Managed() && n.NodeClaim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)
}

// isStopgap reports whether it is a standby node that was started in place of spot. Such a node is far larger and
// dearer than its pods need, and any that moved there would rest, and keep it.
func (n *node) isStopgap() bool {
	if !n.Managed() || n.NodeClaim.Annotations[v1alpha1.AnnotationFallbackFrom] == "" {
		return false
	}
	record, _ := placement.RecordOf(n.NodeClaim)
	return record.Started
}

// runsAJob reports whether emptying the node would lose work.
func (n *node) runsAJob() bool {
	return slices.ContainsFunc(n.pods, func(p *pod) bool { return drain.RunsOnce(p.Pod) })
}

func (n *node) resting() int { return lo.CountBy(n.pods, func(p *pod) bool { return p.rests }) }

func (n *node) used() float64 {
	return lo.SumBy(n.pods, func(p *pod) float64 { return size(p.requests) })
}

func (p *Planner) look(ctx context.Context, budgets map[string]int, candidates []*disruption.Candidate) (*fleet, error) {
	view, viewErr := p.Look(ctx)
	pdbs, err := pdb.NewLimits(ctx, p.Kube)
	pools, classes, pods := &karpv1.NodePoolList{}, &v1alpha1.OCINodeClassList{}, &corev1.PodList{}
	for _, list := range []client.ObjectList{pools, classes, pods} {
		err = errors.Join(err, p.Kube.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	if err := errors.Join(viewErr, err); err != nil {
		return nil, fmt.Errorf("reading the cluster: %w", err)
	}
	f := &fleet{view: view, budgets: budgets, nodePools: map[string]*nodePool{}, byName: map[string]*node{}, pods: map[types.UID]*pod{}}
	claims := lo.Compact(lo.Values(view.Claims))
	for _, pool := range lo.ToSlicePtr(pools.Items) {
		class, _ := lo.Find(classes.Items, func(c v1alpha1.OCINodeClass) bool { return c.Name == pool.Spec.Template.Spec.NodeClassRef.Name })
		if spec := class.Spec.WithDefaults(); pool.Spec.Replicas == nil {
			f.nodePools[pool.Name] = &nodePool{NodePool: pool, class: spec, limits: savings.NodePool{
				Shares: placement.SharesOf(spec.Spot, instancetype.ConstraintsOf(pool)), Fleet: placement.FleetOf(pool.Name, claims), TolerancePercent: int(*spec.Spot.PriceTolerancePercent),
			}}
		}
	}

	byNode, census := lo.GroupBy(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod) string { return pod.Spec.NodeName }), drain.NewCensus(p.Kube)
	f.unscheduled, f.present = byNode[""], sets.New(lo.Map(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod, _ int) types.UID { return pod.UID })...)
	offered := lo.KeyBy(candidates, (*disruption.Candidate).ProviderID)
	for _, state := range p.Cluster.DeepCopyNodes() {
		c := lo.FromPtr(offered[state.ProviderID()])
		// OCI's cloud controller manager briefly labels a new node with its shape alone as the instance type. Core finds no
		// price for that, so the node is treated as one that core did not offer.
		if c.StateNode != nil && c.Labels()[corev1.LabelInstanceTypeStable] != c.NodeClaim.Labels[corev1.LabelInstanceTypeStable] {
			c = disruption.Candidate{}
		}
		c.StateNode = state
		n := p.addNode(f, &c)
		for _, object := range lo.Ternary(state.Node == nil, nil, byNode[state.Name()]) {
			_, evictable := pdbs.CanEvictPods([]*corev1.Pod{object}, p.Clock, nil)
			protected := !evictable || !podutils.IsDisruptable(object, p.Clock, nil)
			if podutils.IsReschedulable(object) {
				w, canSpare, err := census.Of(ctx, object)
				if err != nil {
					return nil, err
				}
				protected = protected || !canSpare
				move := cmp.Or(p.stayed[object.UID], p.Moves.MadeBy(object))
				f.pods[object.UID] = &pod{
					Pod: object, node: n, workload: w, requests: resources.RequestsForPods(object), protected: protected,
					displaced: n.leaving && pdbs.IsCurrentlyReschedulable(object, p.Clock, nil),
					movedFor:  move.Reason, rests: move.ByConsolidation() && p.Clock.Since(move.Time) < p.Timing.RestAfterMove,
				}
				n.pods = append(n.pods, f.pods[object.UID])
			}
			n.mayGo = n.mayGo && !protected
		}
		slices.SortFunc(n.pods, func(a, b *pod) int {
			return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
		})
	}
	slices.SortFunc(f.nodes, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	return f, nil
}

func (p *Planner) addNode(f *fleet, c *disruption.Candidate) *node {
	n := &node{Candidate: c, name: drain.NameOf(c.StateNode), leaving: c.MarkedForDeletion() || c.Managed() && drain.IsLeaving(c.NodeClaim)}
	f.nodes, f.byName[n.name] = append(f.nodes, n), n
	if c.Node != nil {
		c.Node.Spec.Taints = lo.Without(c.Node.Spec.Taints, drain.AvoidTaint)
	}
	if n.nodePool = f.nodePools[c.Labels()[karpv1.NodePoolLabelKey]]; n.nodePool == nil || !c.Managed() {
		n.nodePool = nil
		return n
	}
	n.nodePool.nodes = append(n.nodePool.nodes, n)
	n.capacityPool, n.rank = unavailable.PoolOf(c.NodeClaim), placement.ShapeRankOf(c.Labels(), n.nodePool.NodePool, n.nodePool.class.ShapePreference.Order)
	n.open = c.Initialized() && !n.leaving && !c.RebootInProgress() && c.Annotations()[karpv1.DoNotDisruptAnnotationKey] != "true" &&
		f.budgets[n.nodePool.Name] > 0 && !f.view.Cordoned(c) && !drain.IsResting(c.NodeClaim, p.Clock.Now()) && !p.Clock.Now().Before(p.failed[n.name])
	n.open = n.open && (!f.view.Member(c) || len(f.view.WithRoom([]*disruption.Candidate{c}, false)) > 0)
	if n.mayGo = n.open && c.NodePool != nil && !c.Nominated(p.Clock); c.NodePool == nil {
		c.Price, _ = strconv.ParseFloat(c.NodeClaim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
	}
	return n
}

// admit returns nodes that could all go now, favouring the first.
func (f *fleet) admit(nodes []*node) []*node { return f.withinGroups(nodes, methods.Spend(f.budgets)) }

func (f *fleet) withinGroups(nodes []*node, allowed func(*disruption.Candidate) bool) []*node {
	admitted := f.view.Admit(candidatesOf(nodes), allowed)
	return lo.Filter(nodes, func(n *node, _ int) bool { return slices.Contains(admitted, n.Candidate) })
}

func candidatesOf(nodes []*node) []*disruption.Candidate {
	return lo.Map(nodes, func(n *node, _ int) *disruption.Candidate { return n.Candidate })
}

func podsOn(nodes []*node) []*pod {
	return lo.FlatMap(nodes, func(n *node, _ int) []*pod { return n.pods })
}

func priceOf(nodes []*node) float64 { return lo.SumBy(nodes, func(n *node) float64 { return n.Price }) }
