package drain

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func TestSurplusLeavesTheFirstNodeOnceTheOthersAreReadyAndOnlyOnce(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-first", "b-second")
	f.booting("c-third", nil)
	f.deploy(12, "a-first")
	f.after(0, "a-first", 12)
	f.check(f.Cluster.IsNodeNominated("b-second"), "core would remove the node that is still empty")
	f.join("c-third")
	f.after(2, "a-first", 9)
	f.serve(3, "b-second")
	f.after(2, "a-first", 6)
	f.serve(3, "c-third")
	f.after(2, "a-first", 4)

	// kube-scheduler has the last word. If it sends the pods back, they stay.
	f.serve(2, "a-first")
	f.serve(2, "a-first")
	f.after(2, "a-first", 8)
	f.check(f.launched() == 0, "nodes were launched although there were three")
}

func TestNodesAreLaunchedForAWorkloadWhosePodsWereNeverPendingTogether(t *testing.T) {
	f := newFixture(t)
	f.nodes("a-only")
	f.deploy(12, "a-only")
	f.after(0, "a-only", 12)
	f.after(5, "a-only", 12)
	f.check(f.launched() == 2, "want a node in each of the other two groups")
}

func TestSkewIsLeftAlone(t *testing.T) {
	editClaim := func(f *fixture, edit func(*karpv1.NodeClaim)) {
		claim := f.claim("a-first")
		edit(claim)
		f.must(f.Kube.Update(f.ctx, claim))
	}
	for name, c := range map[string]struct {
		pod     func(*corev1.Pod)
		cluster func(*fixture)
	}{
		"protected pods":  {pod: protected},
		"a Job's pods":    {pod: func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "Job" }},
		"a closed budget": {cluster: func(f *fixture) { f.budget(0) }},
		"pods with their own constraint": {pod: func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{TopologyKey: v1alpha1.LabelSpreadGroup, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway}}
		}},
		"an older node": {cluster: func(f *fixture) { f.clock.Step(newFor) }},
		"a node from before the upgrade": {cluster: func(f *fixture) {
			editClaim(f, func(claim *karpv1.NodeClaim) {
				claim.Annotations = map[string]string{v1alpha1.AnnotationSpreadSince: "before"}
			})
		}},
		"a GPU node": {cluster: func(f *fixture) {
			editClaim(f, func(claim *karpv1.NodeClaim) { claim.Labels[v1alpha1.LabelInstanceGPUCount] = "1" })
		}},
		"spreading turned off": {cluster: func(f *fixture) { options.FromContext(f.ctx).SchedulerConfig = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.nodes("a-first", "b-second", "c-third")
			if c.pod != nil {
				f.deploy(12, "a-first", c.pod)
			} else {
				f.deploy(12, "a-first")
				c.cluster(f)
			}
			f.after(0, "a-first", 12)
			f.after(5, "a-first", 12)
		})
	}
}

func TestNoNodeKeepsMoreThanHalfOfAnOddNumberOfReplicas(t *testing.T) {
	for replicas, want := range map[int]int{3: 1, 5: 2, 7: 3} {
		f := newFixture(t)
		f.nodes("a-first", "b-second", "c-third")
		f.deploy(replicas, "a-first")
		var pods corev1.PodList
		f.must(f.Kube.List(f.ctx, &pods))
		for _, pod := range pods.Items[:want] {
			f.must(f.Kube.Delete(f.ctx, &pod))
		}
		f.serve(want, "b-second")
		f.after(0, "a-first", want)
	}
}
