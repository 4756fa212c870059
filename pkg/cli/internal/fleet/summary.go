package fleet

import (
	"math"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// Report is the output of the fleet command.
type Report struct {
	NodePools []NodePool `json:"nodePools"`
	Total     Summary    `json:"total"`
	Standby   Standby    `json:"standby"`
}

// NodePool is the Summary of one NodePool. The name is empty for the nodes that belong to none.
type NodePool struct {
	Name string `json:"nodePool"`
	Summary
}

// Summary adds up some nodes. Costs are in USD an hour.
type Summary struct {
	Nodes int `json:"nodes"`
	// UnpricedNodes are left out of the costs.
	UnpricedNodes int     `json:"unpricedNodes"`
	HourlyCost    float64 `json:"hourlyCost"`
	SpotNodes     int     `json:"spotNodes"`
	// SpotShare is the share of the vCPUs that is spot, from 0 to 1.
	SpotShare float64 `json:"spotShare"`
	// SpotSaving is how much more the spot nodes would cost on demand.
	SpotSaving      float64   `json:"spotSaving"`
	Paid            Resources `json:"paid"`
	Unrequested     Resources `json:"unrequested"`
	UnrequestedCost float64   `json:"unrequestedCost"`
}

// Summarize groups the nodes by NodePool, in the order in which they come.
func Summarize(nodes []Node) Report {
	groups := lo.PartitionBy(nodes, func(n Node) string { return n.NodePool })
	return Report{
		NodePools: lo.Map(groups, func(group []Node, _ int) NodePool { return NodePool{group[0].NodePool, sum(group)} }),
		Total:     sum(nodes),
	}
}

func sum(nodes []Node) Summary {
	s, spotVCPUs := Summary{Nodes: len(nodes)}, 0.0
	for _, n := range nodes {
		if n.Price == nil {
			s.UnpricedNodes++
		}
		if n.Spot {
			s.SpotNodes, spotVCPUs = s.SpotNodes+1, spotVCPUs+n.Paid.VCPUs
			s.SpotSaving += catalog.SpotSaving(lo.FromPtr(n.Price))
		}
		s.HourlyCost, s.UnrequestedCost = s.HourlyCost+lo.FromPtr(n.Price), s.UnrequestedCost+n.unrequestedCost()
		s.Paid, s.Unrequested = s.Paid.plus(n.Paid), s.Unrequested.plus(n.unrequested())
	}
	s.SpotShare = ratio(spotVCPUs, s.Paid.VCPUs)
	// Sums of decimal fractions end in noise, which JSON would show.
	for _, figure := range []*float64{&s.HourlyCost, &s.SpotShare, &s.SpotSaving, &s.UnrequestedCost, &s.Unrequested.VCPUs, &s.Unrequested.MemoryGB} {
		*figure = math.Round(*figure*1e6) / 1e6
	}
	return s
}
