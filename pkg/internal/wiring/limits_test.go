package wiring_test

import (
	"maps"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// atItsLimits runs pods, and then limits the NodePool to the CPU and memory that their nodes have.
func atItsLimits(t *testing.T, fit string, replicas int, cpu, memory string) (*provisioner, []*corev1.Pod, []*karpv1.NodeClaim) {
	t.Helper()
	p := newProvisioner(t, fit, "spot: {maxPercent: 70, maxPoolPercent: 40}")
	pods := p.deploy("app", replicas, cpu, memory)
	claims := p.run(pods)
	used := lo.PickByKeys(p.Cluster.NodePoolResourcesFor(p.pool.Name), []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory})
	p.Edit(p.pool, func() { p.pool.Spec.Limits, p.pool.Status.Resources = karpv1.Limits(used), used })
	return p, pods, claims
}

// wantRoomForAll fails the test if core has no node for some pod, or has exceeded the limits.
func (p *provisioner) wantRoomForAll() {
	p.t.Helper()
	results, err := p.Provisioner.Schedule(p.ctx)
	p.Must(err)
	if len(results.PodErrors) > 0 {
		p.t.Errorf("%d pods have no node", len(results.PodErrors))
	}
	p.Must(p.pool.Spec.Limits.ExceededBy(p.Cluster.NodePoolResourcesFor(p.pool.Name)))
}

func TestNodePoolAtItsLimitsGetsAllOfItsPodsBack(t *testing.T) {
	for name, lose := range map[string]func(*provisioner, []*corev1.Pod, []*karpv1.NodeClaim){
		"its spot": func(p *provisioner, _ []*corev1.Pod, claims []*karpv1.NodeClaim) {
			p.preempt(lo.Filter(claims, func(c *karpv1.NodeClaim, _ int) bool {
				return c.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot
			})...)
		},
		"all nodes": func(p *provisioner, _ []*corev1.Pod, claims []*karpv1.NodeClaim) { p.preempt(claims...) },
		"one node after another": func(p *provisioner, _ []*corev1.Pod, claims []*karpv1.NodeClaim) {
			for _, claim := range claims {
				p.preempt(claim)
				p.round()
			}
		},
		"all nodes without notice": func(p *provisioner, pods []*corev1.Pod, claims []*karpv1.NodeClaim) {
			for _, claim := range claims {
				p.Remove(claim)
				p.Cluster.DeleteNodeClaim(claim.Name)
				p.Cluster.DeleteNode(claim.Status.NodeName)
			}
			for _, pod := range pods {
				p.Remove(pod)
			}
			p.deploy("app", len(pods), "900m", "1Gi")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withEachFit(t, func(t *testing.T, fit string) {
				p, pods, claims := atItsLimits(t, fit, 14, "900m", "1Gi")
				p.Must(p.Sim.SetCapacity(ocisim.Pool{CapacityType: ocisim.Spot}, 0))
				lose(p, pods, claims)
				p.round()
				p.wantRoomForAll()
			})
		})
	}
}

func TestNodesThatGoTogetherAtTheLimitsAreReplacedWithTheirLike(t *testing.T) {
	for _, c := range []struct {
		replicas    int
		cpu, memory string
	}{
		// One large node of the grid would take all of the CPU, and be short of memory.
		{15, "700m", "1536Mi"},
		// One node is larger than the two others. A second of its size would leave too little for the third.
		{16, "1400m", "3Gi"},
	} {
		t.Run(c.cpu, func(t *testing.T) {
			withEachFit(t, func(t *testing.T, fit string) {
				p, _, claims := atItsLimits(t, fit, c.replicas, c.cpu, c.memory)
				p.preempt(claims...)
				replacements := p.round()
				p.wantRoomForAll()
				if was, is := sizesByGroup(claims), sizesByGroup(replacements); !maps.Equal(was, is) {
					t.Errorf("%v were replaced with %v", was, is)
				}
			})
		})
	}
}

func sizesByGroup(claims []*karpv1.NodeClaim) map[string]string {
	return lo.SliceToMap(claims, func(c *karpv1.NodeClaim) (string, string) {
		return c.Labels[v1alpha1.LabelSpreadGroup], c.Labels[v1alpha1.LabelInstanceCPU] + " vCPUs, " + c.Labels[v1alpha1.LabelInstanceMemory] + " MiB"
	})
}

// Drift plans a replacement while the old node still counts against the limits.
func TestDriftedNodeOfANodePoolAtItsLimitsHasAReplacement(t *testing.T) {
	withEachFit(t, func(t *testing.T, fit string) {
		p, pods, claims := atItsLimits(t, fit, 14, "900m", "1Gi")
		drifted := lo.MaxBy(claims, func(a, b *karpv1.NodeClaim) bool {
			return resources.Cmp(*a.Status.Capacity.Cpu(), *b.Status.Capacity.Cpu()) > 0
		})
		p.Edit(drifted, func() { drifted.StatusConditions().SetTrue(karpv1.ConditionTypeDrifted) })
		others := lo.Reject(p.Cluster.DeepCopyNodes(), func(n *state.StateNode, _ int) bool { return n.NodeClaim.Name == drifted.Name })
		results, err := p.Plan(p.ctx, p.plannedFor(drifted, pods), others)
		p.Must(err)
		if len(results.PodErrors) > 0 {
			t.Errorf("%d pods would have no node", len(results.PodErrors))
		}
	})
}

func TestLimitsThatLeaveMuchRoomDoNotCostAWorkloadItsSpread(t *testing.T) {
	p := newProvisioner(t, "flex: {fit: Exact}")
	p.Edit(p.pool, func() {
		p.pool.Spec.Template.Spec.Requirements = nil
		p.pool.Spec.Limits = karpv1.Limits{corev1.ResourceMemory: resource.MustParse("1000Gi")}
	})
	p.deploy("app", 3, "900m", "1Gi")
	p.wantRound(3, "for three replicas")
}
