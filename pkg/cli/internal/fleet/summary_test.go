package fleet_test

import (
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/fleet"
)

func TestSpotIsCountedByVCPUsAndUnpricedNodesCostNothing(t *testing.T) {
	report := fleet.Summarize([]fleet.Node{
		{NodePool: "web", Spot: true, Price: new(0.1), Paid: fleet.Resources{VCPUs: 6}, Requested: fleet.Resources{VCPUs: 2}},
		{NodePool: "web", Paid: fleet.Resources{VCPUs: 2}, Requested: fleet.Resources{VCPUs: 3}},
		{NodePool: "batch", Price: new(0.2)},
	})
	want := fleet.Summary{
		Nodes: 2, UnpricedNodes: 1, HourlyCost: 0.1, SpotNodes: 1, SpotShare: 0.75, SpotSaving: 0.1,
		Paid: fleet.Resources{VCPUs: 8}, Unrequested: fleet.Resources{VCPUs: 4},
	}
	if got := report.NodePools[0].Summary; got != want || report.Total.HourlyCost != 0.3 {
		t.Errorf("got %+v and a total of %v, want %+v and 0.3", got, report.Total.HourlyCost, want)
	}
}
