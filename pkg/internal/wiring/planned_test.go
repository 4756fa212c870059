package wiring_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// deployMix adds six small workloads of random sizes, some with one pod on a node.
func (p *provisioner) deployMix(seed uint64) []*corev1.Pod {
	random := rand.New(rand.NewPCG(seed, 0))
	return slices.Concat(lo.Times(6, func(i int) []*corev1.Pod {
		edits := lo.Ternary(random.IntN(3) == 0, []func(*corev1.Pod){oneOnANode}, nil)
		return p.deploy(fmt.Sprint("app", i), 1+random.IntN(3), fmt.Sprint(250*(1+random.IntN(6)), "m"), fmt.Sprint(512*(1+random.IntN(5)), "Mi"), edits...)
	})...)
}

// withEachMix runs a test for several mixes. Core packs most of them differently when it plans them again.
func withEachMix(t *testing.T, test func(p *provisioner, pods []*corev1.Pod)) {
	t.Helper()
	withEachFit(t, func(t *testing.T, fit string) {
		for seed := range uint64(6) {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				p := newProvisioner(t, fit)
				test(p, p.deployMix(seed))
			})
		}
	})
}

func groupsOf(claims []*karpv1.NodeClaim) []string {
	return lo.Uniq(lo.Map(claims, func(claim *karpv1.NodeClaim, _ int) string { return claim.Labels[v1alpha1.LabelSpreadGroup] }))
}

func TestPendingPodsGetNoSecondNodeWhileTheirsBoot(t *testing.T) {
	withEachMix(t, func(p *provisioner, pods []*corev1.Pod) {
		claims := p.round()
		p.wantRound(0, "while the first ones boot")
		p.deploy("tiny", 1, "1m", "1Mi")
		p.wantRound(0, "for a new pod that fits beside the others")
		for _, claim := range claims {
			p.join(claim, p.plannedFor(claim, pods)...)
			p.wantRound(0, "after one has joined")
		}
	})
}

func TestPodsOfPreemptedNodesGetNoSecondReplacement(t *testing.T) {
	withEachMix(t, func(p *provisioner, pods []*corev1.Pod) {
		p.preempt(p.run(pods)...)
		replacements := p.round()
		// An evacuation must agree with the provisioner, or it would wait for a node that nobody launches.
		results, err := p.Plan(p.ctx, lo.Map(pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return pod.DeepCopy() }), p.Cluster.DeepCopyNodes().Active())
		p.Must(err)
		if len(replacements) == 0 || len(results.NewNodeClaims) > 0 {
			p.t.Errorf("an evacuation wants %d nodes beside the %d replacements", len(results.NewNodeClaims), len(replacements))
		}
		p.wantRound(0, "while the replacements boot")
	})
}

func TestPodThatFitsOnABootingNodeGetsNoOtherForItsSpread(t *testing.T) {
	withEachFit(t, func(t *testing.T, fit string) {
		p := newProvisioner(t, fit)
		web := p.deploy("web", 3, "900m", "1Gi")
		p.deploy("api", 3, "900m", "1Gi")
		claims := p.wantRound(3, "at first")
		// kube-scheduler knows nothing of spread groups, so it can leave no room for "api" in this one.
		p.join(claims[0], web[:2]...)
		p.deploy("tiny", 1, "1m", "1Mi")
		p.wantRound(0, "although the other two have room")
	})
}

// The caches of pods and of Nodes are filled apart, so a pod can be bound to a Node that seems not to have registered.
func TestNodeWhoseSpreadGroupIsNotCachedYetIsNotLaunchedTwice(t *testing.T) {
	withEachFit(t, func(t *testing.T, fit string) {
		p := newProvisioner(t, fit)
		pods := p.deploy("app", 4, "500m", "1Gi", oneOnANode)
		claims := p.wantRound(4, "at first")
		alone := slices.MinFunc(lo.PartitionBy(claims, func(c *karpv1.NodeClaim) string { return c.Labels[v1alpha1.LabelSpreadGroup] }),
			func(a, b []*karpv1.NodeClaim) int { return len(a) - len(b) })[0]
		node := p.join(alone, p.plannedFor(alone, pods)...)
		p.Edit(node, func() { delete(node.Labels, v1alpha1.LabelSpreadGroup) })
		p.wantRound(0, "for a group whose pod was not counted")
	})
}

func TestPodWhoseRoomIsGoneGetsANodeInTheNextRound(t *testing.T) {
	withEachFit(t, func(t *testing.T, fit string) {
		p := newProvisioner(t, fit)
		p.deploy("app", 3, "1500m", "1Gi")
		claims := p.wantRound(3, "at first")

		p.join(claims[0], p.deploy("other", 1, "1500m", "1Gi")...)
		p.wantRound(1, "after another pod took the room")

		p.Cluster.DeleteNodeClaim(claims[1].Name)
		p.wantRound(1, "after a launch failed")
		p.wantRound(0, "after that")
	})
}

func TestPodsThatLoseTheirRoomToLargerNewOnesKeepTheirPreferences(t *testing.T) {
	apart := func(pod *corev1.Pod) {
		term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}}
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
		}}
		// A constraint of its own keeps the default spread from the pod.
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: corev1.LabelHostname, MaxSkew: 9, LabelSelector: term.LabelSelector}}
	}
	for name, edit := range map[string]func(*corev1.Pod){"the default spread": func(*corev1.Pod) {}, "an anti-affinity": apart} {
		t.Run(name, func(t *testing.T) {
			p := newProvisioner(t)
			p.deploy("small", 3, "1", "1Gi", edit)
			p.wantRound(3, "at first")
			p.deploy("large", 3, "1500m", "1Gi", edit)
			p.wantRound(3, "for the pods that were crowded out")
		})
	}
}

func TestPodKeepsItsFirstChoiceOfNodesWhenItsRoomIsGone(t *testing.T) {
	p := newProvisioner(t)
	p.deploy("app", 1, "1500m", "1Gi", func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: lo.Map([]string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot}, func(value string, _ int) corev1.NodeSelectorTerm {
				return corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
			}),
		}}}
	})
	p.join(p.wantRound(1, "at first")[0], p.deploy("other", 1, "1500m", "1Gi")...)
	if got := p.wantRound(1, "after another pod took the room")[0].Labels[karpv1.CapacityTypeLabelKey]; got != karpv1.CapacityTypeOnDemand {
		t.Errorf("the new node is %s", got)
	}
}

func TestPlanForAPendingPodIsForgottenOnceItRuns(t *testing.T) {
	p := newProvisioner(t)
	pods := p.deploy("app", 3, "100m", "100Mi")
	claims := p.wantRound(3, "at first")
	p.join(claims[0], pods...)
	// The two other nodes are full, so the pods need a new node in each group.
	for _, claim := range claims[1:] {
		p.join(claim, p.deploy("other", 1, "1850m", "1Gi")...)
	}
	p.preempt(claims[0])
	results, err := p.Plan(p.ctx, pods, p.Cluster.DeepCopyNodes().Active())
	p.Must(err)
	if len(results.NewNodeClaims) != 3 {
		t.Errorf("an evacuation plans %d nodes, want 3", len(results.NewNodeClaims))
	}
}

func TestStaggeredNoticesKeepAWorkloadSpread(t *testing.T) {
	p := newProvisioner(t)
	first := p.run(p.deploy("small", 3, "1", "1Gi"))
	second := p.run(p.deploy("large", 3, "1500m", "1Gi"))

	p.preempt(first...)
	p.wantRound(3, "after the first notices")
	p.preempt(second...)
	if groups := groupsOf(p.round()); len(groups) != 3 {
		t.Errorf("the pods that were crowded out got nodes in the groups %v", groups)
	}
}
