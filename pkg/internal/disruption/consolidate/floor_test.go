package consolidate_test

import (
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const quarterOnDemand = "spot: {minOnDemandReplicasPercent: 25}"

func (w *world) offSpot(a *app) int {
	nodes := lo.KeyBy(w.nodes(), (*corev1.Node).GetName)
	return lo.CountBy(w.podsOf(a), func(pod *corev1.Pod) bool {
		return nodes[pod.Spec.NodeName].Labels[karpv1.CapacityTypeLabelKey] != spot
	})
}

func TestTheFloorHoldsAfterRolloutsScalingAndConsolidation(t *testing.T) {
	for _, fit := range fits {
		w := newWorld(t, 3, fit, quarterOnDemand)
		large, pair, single := &app{name: "large", replicas: 14, cpu: "500m", memory: "128Mi"}, &app{name: "pair", replicas: 2, cpu: "250m", memory: "1Gi"}, tiny(1)
		w.deploy(large, pair, single)
		w.provision()
		expect := func(moment string, ofLarge int) {
			w.settle()
			w.check(w.offSpot(large) >= ofLarge && w.offSpot(pair) >= 1, "%s, %s: want %d and 1 pods on on-demand", fit, moment, ofLarge)
			w.check(w.offSpot(large) < large.replicas*3/4 && len(w.skewed()) == 0, "%s, %s: want the rest spread over spot", fit, moment)
			w.skip(time.Hour)
		}
		expect("at first", 4)
		w.rollOut(large)
		w.rollOut(pair)
		expect("after rollouts", 4)
		w.scale(large, 22)
		w.provision()
		expect("after a scale-up", 6)
		w.scale(large, 8)
		expect("after a scale-down", 2)
		w.expectEvent("Spreading", "to keep the on-demand floor of ReplicaSet default/large")
	}
}

func TestAReturnToSpotLeavesTheFloorOnDemand(t *testing.T) {
	w, a := newWorld(t, 1, exactFit, quarterOnDemand), &app{name: "app", replicas: 14, cpu: "1", memory: "128Mi"}
	w.exhaust(spot, e4, e5, e6)
	w.deploy(a)
	w.provision()
	w.replenish(spot, e4, e5, e6)
	w.afterPass = func() { w.check(w.offSpot(a) >= 4, "the workload went below its floor on the way") }
	w.settle()
	w.check(w.offSpot(a) <= 5 && w.repeated() == 0, "want all but the floor on spot")
	w.staysIdle()
}

func TestTheFloorSparesSingleReplicasAndPodsThatRequireSpot(t *testing.T) {
	w := newWorld(t, 3, exactFit, quarterOnDemand)
	w.deploy(tiny(1), &app{name: "pinned", replicas: 3, cpu: "1", memory: "128Mi", edit: func(pod *corev1.Pod) { pod.Spec.NodeSelector = onSpot }})
	w.provision()
	w.staysIdle()
}
