package drain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

const (
	// newFor is how long after it became ready a node may have pods moved off it to spread a workload.
	newFor = 10 * time.Minute
	// findSkewsInterval is the pause between two looks at the new nodes.
	findSkewsInterval = 2 * time.Second
	// mostLaunches is how often nodes are launched for one skew. More than once allows for a shortage.
	mostLaunches = 3
)

// skewKey names a workload on a node. Each is thinned out once, and again only if the workload is scaled.
type skewKey struct {
	claim    types.UID
	workload workload
	replicas int
}

// skew is a workload that has more than half of its replicas on one new node.
//
// Only core's simulation knows of the default spread. kube-scheduler gives the first node to be ready all the pods
// that fit on it, and the pods of a StatefulSet, which are made one by one, may never be pending at all.
type skew struct {
	claim    *karpv1.NodeClaim
	workload workload
	// surplus has the pods beyond the node's fair share that have yet to move.
	surplus []*corev1.Pod
	// destinations has the provider IDs of the nodes that they are meant for.
	destinations sets.Set[string]
	// placed says that those nodes are all ready. From then on the surplus is only evicted.
	placed   bool
	launches int
}

// claimsIn returns the new nodes that would spread the surplus.
func (c *skew) claimsIn(view simulation) []*scheduling.NodeClaim {
	return view.claimsFor(lo.Filter(c.surplus, func(pod *corev1.Pod, _ int) bool { return view.spreads(pod) }))
}

// isNew reports whether the claim's node was launched with a spread group a short while ago, and is staying.
func (e *Mover) isNew(claim *karpv1.NodeClaim) bool {
	_, evacuating := Of(claim)
	return claim.Labels[v1alpha1.LabelSpreadGroup] != "" && claim.Annotations[v1alpha1.AnnotationSpreadSince] == "" &&
		!spread.Packs(claim.Labels) && !evacuating && claim.DeletionTimestamp.IsZero() && e.Clock.Since(initializedAt(claim)) < newFor
}

func (e *Mover) findSkews(ctx context.Context, claims []*karpv1.NodeClaim, owners *workloads) error {
	if e.Clock.Since(e.skewsSeen) < findSkewsInterval || !spread.Enabled(ctx) {
		return nil
	}
	e.skewsSeen = e.Clock.Now()
	claims = lo.Filter(claims, func(claim *karpv1.NodeClaim, _ int) bool { return e.isNew(claim) })
	uids := sets.New(lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) types.UID { return claim.UID })...)
	// A skew that has not been placed is worked out afresh, since its pods come and go while the other nodes boot.
	var errs []error
	before := maps.Clone(e.skews)
	maps.DeleteFunc(e.skews, func(key skewKey, c *skew) bool { return !uids.Has(key.claim) || !c.placed })
	for _, claim := range claims {
		found, err := e.skewsOn(ctx, claim, owners)
		if err != nil {
			return fmt.Errorf("looking for skewed workloads on NodeClaim %s: %w", claim.Name, err)
		}
		if len(found) == 0 && !lo.SomeBy(lo.Values(e.skews), func(c *skew) bool { return c.claim.UID == claim.UID && len(c.surplus) > 0 }) {
			continue
		}
		if allowed, err := e.MayDisrupt(ctx, claim); !allowed {
			maps.DeleteFunc(e.skews, func(key skewKey, _ *skew) bool { return key.claim == claim.UID })
			errs = append(errs, err)
			continue
		}
		for key, surplus := range found {
			if c := lo.CoalesceOrEmpty(before[key], &skew{claim: claim.DeepCopy(), workload: key.workload}); !c.placed {
				c.surplus, e.skews[key] = surplus, c
			}
		}
	}
	return errors.Join(errs...)
}

// skewsOn returns the surplus of each workload that is skewed onto the claim's node.
func (e *Mover) skewsOn(ctx context.Context, claim *karpv1.NodeClaim, owners *workloads) (map[skewKey][]*corev1.Pod, error) {
	node, pods, err := podsOn(ctx, e.Kube, claim)
	// A node that core is replacing or that was cordoned will be rid of its pods anyway.
	if err != nil || node == nil || node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == karpv1.DisruptedTaintKey || t.Key == v1alpha1.TaintCordoned
	}) {
		return nil, err
	}
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) && podutils.IsReschedulable(pod) })
	found := map[skewKey][]*corev1.Pod{}
	for o, here := range lo.GroupBy(pods, func(pod *corev1.Pod) owner { return owners.ownerOf(ctx, pod) }) {
		if o.replicas < 2 || 2*len(here) <= o.replicas {
			continue
		}
		members, replicas, err := owners.members(ctx, o.workload)
		if err != nil {
			return nil, err
		}
		// A rollout or a scale-down is still deciding which pods there are.
		if replicas != o.replicas || lo.CountBy(members, podutils.IsActive) > replicas {
			continue
		}
		budgets, err := pdb.NewLimits(ctx, e.Kube)
		if err != nil {
			return nil, err
		}
		movable := lo.Filter(here, func(pod *corev1.Pod, _ int) bool {
			return len(pod.Spec.TopologySpreadConstraints) == 0 && budgets.IsCurrentlyReschedulable(pod, e.Clock, nil)
		})
		// Pods that are not serving yet go first, and then the youngest.
		slices.SortFunc(movable, func(a, b *corev1.Pod) int {
			return cmp.Or(cmp.Compare(lo.Ternary(isReady(a), 1, 0), lo.Ternary(isReady(b), 1, 0)),
				b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
		})
		fairShare := (replicas + len(spread.Groups) - 1) / len(spread.Groups)
		if surplus := lo.Slice(movable, 0, len(here)-fairShare); len(surplus) > 0 {
			found[skewKey{claim.UID, o.workload, replicas}] = surplus
		}
	}
	return found, nil
}

func (e *Mover) unplacedSurplus() []*corev1.Pod {
	return lo.FlatMap(lo.Values(e.skews), func(c *skew, _ int) []*corev1.Pod { return lo.Ternary(c.placed, nil, c.surplus) })
}

// placeSurplus lets a skew begin to move once every node that it is meant for is ready. Pods that have no other node
// to go to, because of a NodePool's limits for example, stay where they are.
func (e *Mover) placeSurplus(view simulation) {
	for _, c := range e.skews {
		if c.placed {
			continue
		}
		leaving := lo.Filter(c.surplus, func(pod *corev1.Pod, _ int) bool {
			return view.spreads(pod) && view.nodes[pod.UID] != nil && view.nodes[pod.UID].ProviderID() != c.claim.Status.ProviderID
		})
		c.destinations = sets.New(lo.Map(leaving, func(pod *corev1.Pod, _ int) string { return view.nodes[pod.UID].ProviderID() })...)
		stillLaunching := slices.ContainsFunc(leaving, view.waits) || c.launches < mostLaunches && len(c.claimsIn(view)) > 0
		if len(leaving) > 0 && !stillLaunching {
			c.surplus, c.placed = leaving, true
			e.publish(c.claim, corev1.EventTypeNormal, "Spreading", fmt.Sprintf("More than half of %s is on this node, so %d of its pods move to others", c.workload, len(leaving)))
		}
	}
}

// claimsForSurplus returns the nodes to launch for the skews, and counts the launch against each.
func (e *Mover) claimsForSurplus(view simulation) []*scheduling.NodeClaim {
	var claims []*scheduling.NodeClaim
	for _, c := range e.skews {
		if own := c.claimsIn(view); len(own) > 0 && !c.placed && c.launches < mostLaunches {
			c.launches++
			claims = append(claims, own...)
		}
	}
	return lo.Uniq(claims)
}

// surplusMoves returns the pods of the skews that are ready to move. Until a skew has gone, it also keeps core from
// removing the empty nodes that are meant for it.
func (e *Mover) surplusMoves(ctx context.Context) []move {
	var moves []move
	for _, c := range e.skews {
		if c.placed {
			c.surplus = lo.FilterMap(c.surplus, func(old *corev1.Pod, _ int) (*corev1.Pod, bool) {
				pod := &corev1.Pod{}
				err := e.Kube.Get(ctx, client.ObjectKeyFromObject(old), pod)
				return pod, err == nil && pod.UID == old.UID && podutils.IsActive(pod) && !isReleased(pod) && e.evicted[pod.UID].IsZero() && podutils.IsDisruptable(pod, e.Clock, nil)
			})
		}
		if len(c.surplus) == 0 || len(c.destinations) == 0 {
			continue
		}
		for id := range c.destinations {
			e.Cluster.NominateNodeForPod(ctx, id)
		}
		e.Cluster.NominateNodeForPod(ctx, c.claim.Status.ProviderID)
		if c.placed && e.sources[c.claim.Status.ProviderID] == nil {
			moves = append(moves, lo.Map(c.surplus, func(pod *corev1.Pod, _ int) move { return move{pod: pod, workload: c.workload} })...)
		}
	}
	return moves
}
