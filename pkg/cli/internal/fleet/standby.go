package fleet

import (
	"math"
	"slices"
	"strconv"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Standby is the standby nodes, and what their volumes cost in USD an hour.
type Standby struct {
	Nodes      []StandbyNode `json:"nodes"`
	HourlyCost float64       `json:"hourlyCost"`
}

// StandbyNode is one of them.
type StandbyNode struct {
	InstanceID   string                `json:"instanceID"`
	NodePool     string                `json:"nodePool"`
	InstanceType string                `json:"instanceType"`
	Zone         string                `json:"zone"`
	State        v1alpha1.StandbyState `json:"state"`
	HourlyCost   float64               `json:"hourlyCost"`
}

// StandbyOf returns the standby nodes of the named NodePools, or all.
func StandbyOf(classes []v1alpha1.OCINodeClass, nodePools []string) Standby {
	standby := Standby{Nodes: []StandbyNode{}}
	for _, class := range classes {
		for _, node := range class.Status.StandbyNodes {
			if len(nodePools) > 0 && !slices.Contains(nodePools, node.NodePool) {
				continue
			}
			price, _ := parsePrice(node.HourlyPrice)
			standby.Nodes = append(standby.Nodes, StandbyNode{node.InstanceID, node.NodePool, node.InstanceType, node.Zone, node.State, price})
			standby.HourlyCost = math.Round((standby.HourlyCost+price)*1e6) / 1e6
		}
	}
	return standby
}

// parsePrice reports false, with a price of 0, for anything but a finite number that is not negative.
func parsePrice(text string) (float64, bool) {
	if price, err := strconv.ParseFloat(text, 64); err == nil && price >= 0 && !math.IsInf(price, 0) {
		return price, true
	}
	return 0, false
}
