package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
)

// replace completes a report that has its drifted nodes, by moving their pods.
//
// Core leaves a drifted node running while one of its pods has nowhere to go, unless its NodePool is static. Such a node
// is still billed, and counts against limits, so the others are then tried again without it.
func (p *planner) replace(ctx context.Context, r *Report) error {
	waiting, err := p.podsWithoutANodePool(ctx)
	if err != nil {
		return err
	}
	for {
		replaced := lo.Filter(lo.ToSlicePtr(r.Nodes), func(n *Node, _ int) bool { return n.Action == Replace })
		going := lo.SliceToMap(replaced, func(n *Node) (string, bool) { return n.NodeClaim, true })
		byName := lo.OmitByKeys(lo.KeyBy(replaced, func(n *Node) string { return n.Name }), []string{""})
		moving, err := nodeutils.ReschedulablePods(ctx, &view{live: p.Kube}, slices.Sorted(maps.Keys(byName))...)
		if err != nil {
			return err
		}
		s, err := p.newSimulation(ctx, p.edited, going)
		if err != nil {
			return err
		}
		surplus, notes, err := s.fillStaticPools(ctx)
		if err != nil {
			return err
		}
		unplaced, err := s.place(ctx, slices.Concat(moving, waiting))
		if err != nil {
			return err
		}
		if errors.Is(errors.Join(lo.Values(unplaced)...), context.DeadlineExceeded) {
			r.Notes = append(r.Notes, fmt.Sprintf("The scheduler ran out of time for %d pods, so where they would go and the bill are not known. Plan one NodePool at a time.", len(moving)+len(waiting)))
			return nil
		}
		settled, explainer := true, s.explainer(ctx, p.cloud)
		for _, pod := range lo.Filter(moving, func(pod *corev1.Pod, _ int) bool { return unplaced[pod.UID] != nil }) {
			// Core's own words are long, and do not always name the cause, but only they cover the rules between pods.
			reason := cmp.Or(explainer.NoNodeFor(ctx, pod), lo.Ellipsis(unplaced[pod.UID].Error(), 300))
			r.StrandedPods = append(r.StrandedPods, StrandedPod{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, Reason: reason})
			if node := byName[pod.Spec.NodeName]; lo.FromPtr(p.edited.pools[node.NodePool]).Spec.Replicas == nil {
				node.Action, settled = Blocked, false
			}
		}
		if !settled {
			continue
		}
		if n := lo.CountBy(waiting, func(pod *corev1.Pod) bool { return unplaced[pod.UID] == nil }); n > 0 {
			notes = append(notes, fmt.Sprintf("Pending pods that would now get a node: %d.", n))
		}
		r.StrandedPods = lo.UniqBy(r.StrandedPods, func(pod StrandedPod) [2]string { return [2]string{pod.Namespace, pod.Name} })
		slices.SortFunc(r.StrandedPods, func(a, b StrandedPod) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
		})
		r.NewNodes, r.Notes = append(r.NewNodes, s.launched...), append(r.Notes, notes...)
		return p.bill(ctx, r, going, moving, surplus)
	}
}

// podsWithoutANodePool returns the pending pods for which nothing can be launched today. The others get a node with or
// without the edit, so they are no part of its bill.
func (p *planner) podsWithoutANodePool(ctx context.Context) ([]*corev1.Pod, error) {
	pending, err := nodeutils.GetProvisionablePods(ctx, &view{live: p.Kube})
	if err != nil || len(pending) == 0 {
		return nil, err
	}
	s, err := p.newSimulation(ctx, p.live, nil)
	if err != nil {
		return nil, err
	}
	pending = lo.Filter(pending, func(pod *corev1.Pod, _ int) bool { return s.Provisioner.Validate(ctx, pod) == nil })
	unplaced, err := s.place(ctx, pending)
	return lo.Filter(pending, func(pod *corev1.Pod, _ int) bool { return unplaced[pod.UID] != nil }), err
}

// fillStaticPools launches the nodes that static NodePools would lack. It returns how many each would have too many.
func (s *simulation) fillStaticPools(ctx context.Context) (surplus map[string]int, notes []string, _ error) {
	surplus = map[string]int{}
	has := lo.CountValuesBy(s.kube.staying(), poolOf)
	for _, name := range slices.Sorted(maps.Keys(s.kube.pools)) {
		pool := s.kube.pools[name]
		if pool.Spec.Replicas == nil || !pool.StatusConditions().Root().IsTrue() || !options.FromContext(ctx).FeatureGates.StaticCapacity {
			continue
		}
		wanted := int(*pool.Spec.Replicas)
		if limit, limited := pool.Spec.Limits["nodes"]; limited {
			wanted = min(wanted, max(int(limit.Value()), has[name]))
		}
		if surplus[name] = max(has[name]-wanted, 0); surplus[name] > 0 {
			notes = append(notes, fmt.Sprintf("NodePool %s would remove %d of its nodes. The bill counts them at its average price, and their pods are not checked.", name, surplus[name]))
		}
		if wanted-has[name] > mostStaticNodes {
			return nil, nil, fmt.Errorf("NodePool %s would launch %d nodes, and plan takes at most %d: check its replicas", name, wanted-has[name], mostStaticNodes)
		}
		for range wanted - has[name] {
			if err := s.launch(ctx, scheduling.NewNodeClaimTemplate(pool)); errors.Is(err, errNoOffering) {
				notes = append(notes, fmt.Sprintf("NodePool %s could not launch all of its replicas: `karpenter-oci doctor -f` checks its requirements.", name))
				break
			} else if err != nil {
				return nil, nil, err
			}
		}
	}
	return surplus, notes, nil
}

// mostStaticNodes is the most nodes that Kubernetes supports in a cluster.
const mostStaticNodes = 5000
