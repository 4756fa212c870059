package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// settlingPass outlasts a consolidateAfter of 5s, and the passes in which core would then find and begin a move.
const settlingPass = 5*time.Second + consolidationPass

type spreadCase struct {
	ordinary
	ads int
}

func spreadCases() []spreadCase {
	if !*fullSize {
		return []spreadCase{{ordinary{kind: serving.Deployment, replicas: 14, cpu: "100m"}, 3}, {ordinary{kind: serving.StatefulSet, replicas: 14, cpu: "100m"}, 1}}
	}
	var cases []spreadCase
	for _, replicas := range []int{100, 30, 14} {
		for _, kind := range []serving.Kind{serving.Deployment, serving.StatefulSet} {
			for _, cpu := range []string{"100m", "500m"} {
				o := ordinary{kind: kind, replicas: replicas, cpu: cpu}
				cases = append(cases, spreadCase{o, 3}, spreadCase{o, 1})
			}
		}
	}
	return cases
}

func TestOrdinaryWorkloadStaysSpreadThroughAStormAndTheReturnToSpot(t *testing.T) {
	t.Parallel()
	for _, c := range spreadCases() {
		t.Run(fmt.Sprintf("%s-%dx%s-%dAD", c.kind, c.replicas, c.cpu, c.ads), func(t *testing.T) {
			short := []string{"UNAVAILABLE_TTL=10s", "UNAVAILABLE_MAX_TTL=10s", "SPOT_HOLD=10s", "STORM_HOLD=10s", "STORM_MAX_HOLD=10s"}
			notice, setting := stormNotice()
			s := start(t, lab.Config{ADs: c.ads, Env: slices.Concat(readmeInstall, short, []string{setting})})
			spread := s.isSpread(c.ordinary, c.ads > 1)
			s.example("spot-with-fallback.yaml")
			s.consolidateAfter("5s")
			s.deployOrdinary(c.ordinary)
			// A StatefulSet makes its pods one by one and may wait for many nodes in turn, so each ten get their own patience.
			for n := 10; n < c.replicas; n += 10 {
				s.eventually(func() error { return expect(len(s.workingNodes("app")) >= n, "fewer than %d replicas serve", n) })
			}
			s.eventually(spread)
			s.logFleet("launched")
			s.awaitQuiet(settlingPass)
			s.must(spread())
			s.logFleet("settled")

			timelines := s.record(c.ordinary)
			s.exhaust(allSpot)
			lost := s.preempt(ocisim.Preemption{Notice: notice})
			s.allHave(s.awaitMoved("app", c.replicas, lost...), karpv1.CapacityTypeLabelKey, "on-demand")
			s.eventually(s.isSpread(c.ordinary, false))
			s.logFleet("after the storm")
			fewest := timelines()["app"].Fewest()
			// A full-size run has many labs at once and OCI's own notice, so its pace depends on the machine.
			s.check(*fullSize || fewest >= c.replicas*3/4, "only %d replicas served in the storm", fewest)

			s.replenish(allSpot)
			// Each node of the fleet takes its turn under the default budget, so each gets its own patience.
			for onDemand := len(s.claims()) + 1; onDemand > 0; {
				before := onDemand
				s.eventually(func() error {
					onDemand = lo.CountBy(s.claims(), func(c karpv1.NodeClaim) bool { return c.Labels[karpv1.CapacityTypeLabelKey] == "on-demand" })
					return expect(onDemand < before, "%d nodes are still on-demand", onDemand)
				})
			}
			s.awaitQuiet(settlingPass)
			s.must(spread())
			s.logFleet("back on spot")
			t.Logf("fewest serving: %d in the storm, %d with the way back", fewest, timelines()["app"].Fewest())
		})
	}
}

func TestSpreadingAHundredReplicasCostsLittle(t *testing.T) {
	onlyAtFullSize(t)
	t.Parallel()
	for _, cpu := range []string{"100m", "500m"} {
		t.Run(cpu, func(t *testing.T) {
			s := start(t, lab.Config{NoController: true})
			o := ordinary{replicas: 100, cpu: cpu}
			cost := func(spreading bool) float64 {
				s.must(s.Reset(s.ctx, lab.Config{Boot: time.Second, Env: readmeInstall, Set: append(slices.Clone(quick), fmt.Sprint("settings.spreadWorkloads=", spreading))}))
				s.deployOrdinary(o)
				s.awaitUnschedulable("app", o.replicas)
				s.example("spot-with-fallback.yaml")
				s.awaitPods("app", o.replicas)
				s.awaitSpreading()
				s.logFleet(fmt.Sprint("spreading ", spreading))
				if spreading {
					s.must(s.isSpread(o, true)())
				}
				return s.hourlyCost()
			}
			ratio := cost(true) / cost(false)
			t.Logf("spreading costs %.3f times as much", ratio)
			s.check(ratio <= 1.15, "want at most 1.15")
		})
	}
}

func TestWithSpreadingOffAWorkloadGetsOneNode(t *testing.T) {
	s := start(t, lab.Config{Set: []string{"settings.spreadWorkloads=false"}})
	s.deployOrdinary(ordinary{})
	s.awaitUnschedulable("app", 14)
	s.example("spot-with-fallback.yaml")
	s.awaitPods("app", 14)
	s.awaitSpreading()
	s.check(len(s.claims()) == 1, "got %d nodes", len(s.claims()))
}

func TestSpreadingYieldsToWhatPodsAndNodePoolsAskFor(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	// Each case has a NodePool of its own, so that its pods do not use another's nodes.
	only := func(name string) map[string]string { return map[string]string{karpv1.NodePoolLabelKey: name} }
	tier := in("example.com/tier", "weighted")
	oneGPU := corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}
	cases := []struct {
		workload
		pools []pool
		nodes int
	}{
		{workload{name: "single"}, []pool{{name: "single"}}, 1},
		{workload{name: "gpu", replicas: 2, extended: oneGPU}, []pool{{name: "gpu", shapes: []string{"VM.GPU.A10.2"}}}, 1},
		{workload{name: "metal", replicas: 6}, []pool{{name: "metal", shapes: []string{"BM.Standard.E4.128"}}}, 1},
		{workload{name: "own", replicas: 6, edit: func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				TopologyKey: corev1.LabelHostname, MaxSkew: 10, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			}}
		}}, []pool{{name: "own"}}, 1},
		{workload{name: "together", replicas: 2, cpu: "100m", edit: func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			}}}}
		}}, []pool{{name: "together"}}, 1},
		{workload{name: "rather-together", replicas: 4, cpu: "100m", edit: func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
			}}}}
		}}, []pool{{name: "rather-together"}}, 1},
		{workload{name: "zonal", replicas: 6, selector: map[string]string{karpv1.NodePoolLabelKey: "zonal", corev1.LabelTopologyZone: ocisim.Zone(2)}}, []pool{{name: "zonal"}}, 3},
		{workload{name: "heavy", replicas: 6, selector: map[string]string{tier.Key: "weighted"}}, []pool{
			{name: "heavy", weight: 50, capacityTypes: onDemandOnly, limits: karpv1.Limits{corev1.ResourceCPU: resource.MustParse("64")}, requirements: []karpv1.NodeSelectorRequirementWithMinValues{tier}},
			{name: "light", requirements: []karpv1.NodeSelectorRequirementWithMinValues{tier}},
		}, 3},
	}
	// The pods are all there before their NodePools, so that each workload is planned in one batch.
	for _, c := range cases {
		c.packed, c.selector = true, lo.CoalesceMapOrEmpty(c.selector, only(c.name))
		s.deploy(c.workload)
	}
	for _, c := range cases {
		s.awaitUnschedulable(c.name, int(max(c.replicas, 1)))
		for _, p := range c.pools {
			s.nodePool(p)
		}
	}
	for _, c := range cases {
		s.awaitPods(c.name, int(max(c.replicas, 1)))
	}
	s.awaitSpreading()
	launched := lo.CountValuesBy(s.claims(), func(c karpv1.NodeClaim) string { return c.Labels[karpv1.NodePoolLabelKey] })
	for _, c := range cases {
		s.check(launched[c.name] == c.nodes, "want %d nodes for %s, got %v", c.nodes, c.name, launched)
	}
	s.check(launched["light"] == 0, "the lighter NodePool was used: %v", launched)
	s.allHave(s.workingNodes("zonal"), corev1.LabelTopologyZone, ocisim.Zone(2))
}

func TestSpreadWorkloadFallsBackWithOneRefusedCallForEachPool(t *testing.T) {
	s := start(t, lab.Config{})
	s.exhaust(allSpot)
	s.deployOrdinary(ordinary{})
	s.awaitUnschedulable("app", 14)
	s.example("spot-with-fallback.yaml")
	s.eventually(s.isSpread(ordinary{}, true))
	s.check(len(s.Sim.State().Failed()) == 9, "want 9 refused calls for nine pools, got %d", len(s.Sim.State().Failed()))
}

func TestSpreadPodsConsolidateOntoANodeThatKarpenterDoesNotManage(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{})
	o := ordinary{replicas: 6}
	s.deployOrdinary(o)
	s.eventually(s.isSpread(o, true))
	s.awaitSpreading()
	claims, launched := s.watchClaims(), len(s.claims())

	room := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("16"), corev1.ResourceMemory: resource.MustParse("64Gi"), corev1.ResourcePods: resource.MustParse("110")}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "managed-by-oke", Labels: map[string]string{"ocilab/kubelet": "up", corev1.LabelHostname: "managed-by-oke"}},
		Spec:       corev1.NodeSpec{ProviderID: "ocid1.instance.oc1.phx.managedbyoke"},
		Status: corev1.NodeStatus{Capacity: room, Allocatable: room, Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.200.1"}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now()}}},
	}
	s.must(s.Client.Create(s.ctx, node))
	s.consolidateAfter("0s")
	s.eventually(func() error {
		moved := lo.CountBy(s.pods("app"), func(pod corev1.Pod) bool { return podReady(pod) && pod.Spec.NodeName == node.Name })
		return errors.Join(expect(moved == o.replicas, "%d pods have moved", moved), expect(len(s.claims()) == 0, "%d claims are left", len(s.claims())))
	})
	created, _ := claims.counts()
	s.check(created == launched, "%d nodes were launched on the way", created-launched)
	s.check(s.nodes()[0].Labels[v1alpha1.LabelSpreadGroup] != "", "core would not plan a pod onto a node without a spread group")
}

func TestSpotNodesShrinkAfterAScaleDownAndStaySpread(t *testing.T) {
	// If kube-scheduler skews the first pods, those that are moved to spread them keep their node for as long as they rest.
	s := start(t, lab.Config{Env: append([]string{"REST_AFTER_MOVE=20s"}, readmeInstall...)})
	// With two sizes of each shape, core never has the 15 cheaper types that it asks for.
	s.nodeClass("default", "flex: {ocpus: [1, 4], memoryPerVCPU: [2]}")
	s.deployOrdinary(ordinary{replicas: 36})
	s.awaitUnschedulable("app", 36)
	s.nodePool(pool{budget: "1"})
	s.allHave(s.awaitPods("app", 36), v1alpha1.LabelInstanceOCPUs, "4")
	s.awaitSpreading()

	small := ordinary{replicas: 6}
	s.scale("app", small.replicas)
	s.awaitPods("app", small.replicas)
	going := s.tallyAgainstBudget()
	s.consolidateAfter("5s")
	s.eventually(func() error {
		sizes := countBy(s.nodes(), v1alpha1.LabelInstanceOCPUs)
		return expect(sizes["4"] == 0, "the nodes' OCPUs are %v", sizes)
	})
	s.awaitQuiet(settlingPass)
	s.must(s.isSpread(small, true)())
	s.allHave(s.nodes(), karpv1.CapacityTypeLabelKey, "spot")
	s.check(going().most == 1, "%d nodes were going at once, against a budget of 1", going().most)
	s.logFleet("shrunk")
}
