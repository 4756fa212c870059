package gauges

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

var (
	stormSurvivable = describe("storm_survivable", "1 if an OCINodeClass's pods would keep serving through the preemption of all spot, and 0 if not.", "nodeclass")
	bootSeconds     = describe("node_boot_seconds", "The median time from a launch to a working node, of the latest five.", "nodeclass")
	startSeconds    = describe("node_start_seconds", "The same from the start of a standby node.", "nodeclass")
	standbyNodes    = describe("standby_nodes", "Entries in an OCINodeClass's status.standbyNodes.", "nodeclass", "nodepool", "state")
)

func collectStandby(class *v1alpha1.OCINodeClass, gauge func(*prometheus.Desc, float64, ...string)) {
	if storm := class.Status.Storm; storm != nil {
		gauge(stormSurvivable, lo.Ternary(storm.Survivable, 1.0, 0), class.Name)
		for desc, seconds := range map[*prometheus.Desc]int32{bootSeconds: storm.BootSeconds, startSeconds: storm.StartSeconds} {
			if seconds > 0 {
				gauge(desc, float64(seconds), class.Name)
			}
		}
	}
	type labels struct{ nodePool, state string }
	for l, n := range lo.CountValuesBy(class.Status.StandbyNodes, func(node v1alpha1.StandbyNode) labels { return labels{node.NodePool, string(node.State)} }) {
		gauge(standbyNodes, float64(n), class.Name, l.nodePool, l.state)
	}
}
