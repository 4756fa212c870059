package plan

import (
	"context"
	"fmt"
	"math"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/fleet"
)

// bill prices a report that has its new nodes. The surplus is that of static NodePools.
//
// A simulation packs all pods at once and knows no on-demand floor, so its nodes tend to cost less than a real fleet's.
// That is no effect of the edit. So the new nodes are compared with those that the same pods would get without the edit.
func (p *planner) bill(ctx context.Context, r *Report, going map[string]bool, moving []*corev1.Pod, surplus map[string]int) error {
	replaced, kept := lo.FilterReject(p.live.staying(), func(c *karpv1.NodeClaim, _ int) bool { return going[c.Name] })
	unedited, err := p.priceWithoutTheEdit(ctx, replaced, moving)
	if err != nil {
		return err
	}
	after := max(priceOfRunning(replaced)+priceOfNew(r.NewNodes)-unedited, 0)
	for pool, claims := range lo.GroupBy(kept, poolOf) {
		after += priceOfRunning(claims) * (1 - float64(surplus[pool])/float64(len(claims)))
	}
	before := rounded(priceOfRunning(p.live.staying()))
	r.HourlyBill = &Bill{Before: before, After: rounded(after), Change: rounded(rounded(after) - before)}
	if repacking := rounded(unedited - priceOfRunning(replaced)); repacking != 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("Packing these pods afresh would change the bill by %+.4f even without the edit. That is not counted.", repacking))
	}
	if lo.SomeBy(nodesOf(p.live.staying()), func(n fleet.Node) bool { return n.Price == nil }) || lo.SomeBy(r.NewNodes, func(n NewNode) bool { return n.HourlyPrice == nil }) {
		r.Notes = append(r.Notes, "The bill leaves out nodes whose shape has no known price.")
	}
	return nil
}

// priceWithoutTheEdit is what replacing the nodes would cost as things are. Where that cannot be simulated, and for a
// static NodePool, it is what they cost now.
func (p *planner) priceWithoutTheEdit(ctx context.Context, replaced []*karpv1.NodeClaim, moving []*corev1.Pod) (float64, error) {
	static, dynamic := lo.FilterReject(replaced, func(c *karpv1.NodeClaim, _ int) bool { return lo.FromPtr(p.live.pools[poolOf(c)]).Spec.Replicas != nil })
	if len(dynamic) == 0 {
		return priceOfRunning(static), nil
	}
	s, err := p.newSimulation(ctx, p.live, lo.SliceToMap(dynamic, func(c *karpv1.NodeClaim) (string, bool) { return c.Name, true }))
	if err != nil {
		return 0, err
	}
	byNode := lo.KeyBy(dynamic, func(c *karpv1.NodeClaim) string { return c.Status.NodeName })
	unplaced, err := s.place(ctx, lo.Filter(moving, func(pod *corev1.Pod, _ int) bool { return byNode[pod.Spec.NodeName] != nil }))
	return priceOfRunning(static) + lo.Ternary(len(unplaced) == 0, priceOfNew(s.launched), priceOfRunning(dynamic)), err
}

func nodesOf(claims []*karpv1.NodeClaim) []fleet.Node {
	return fleet.NodesOf(lo.FromSlicePtr(claims), nil)
}

func priceOfRunning(claims []*karpv1.NodeClaim) float64 {
	return lo.SumBy(nodesOf(claims), func(n fleet.Node) float64 { return lo.FromPtr(n.Price) })
}

func priceOfNew(nodes []NewNode) float64 {
	return lo.SumBy(nodes, func(n NewNode) float64 { return lo.FromPtr(n.HourlyPrice) })
}

// rounded hides the error of adding up prices.
func rounded(usd float64) float64 { return math.Round(usd*1e6) / 1e6 }
