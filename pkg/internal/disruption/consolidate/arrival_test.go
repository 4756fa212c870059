package consolidate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func (w *world) claimsBy(labels ...string) map[string]int {
	return lo.CountValuesBy(w.claims(), func(c *karpv1.NodeClaim) string {
		return fmt.Sprint(lo.Map(labels, func(label string, _ int) string { return c.Labels[label] }))
	})
}

func TestSmallWorkloadsShareTheCheapestCapacityPools(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	smallNodes(w, 6)
	w.check(len(w.claimsBy(v1alpha1.LabelInstanceShape)) == 1, "nodes that have no workload in common went to dearer shapes")

	one := newWorld(t, 3, exactFit)
	growing := &app{name: "growing", cpu: "1", memory: "256Mi"}
	one.deploy(growing)
	for replicas := range 6 {
		one.scale(growing, replicas+1)
		one.provision()
	}
	one.check(len(one.claimsBy(v1alpha1.LabelInstanceShape, corev1.LabelTopologyZone)) == 6, "two nodes of one workload share a capacity pool")
}

func TestAScaleUpBuysOneNodeUnlessThatWouldHaveOverHalfOfTheWorkload(t *testing.T) {
	for replicas, want := range map[int]int{6: 1, 9: 3} {
		w, web := newWorld(t, 3, exactFit), &app{name: "web", replicas: 3, cpu: "1", memory: "256Mi"}
		w.deploy(web)
		w.provision()
		w.scale(web, replicas)
		launched := w.launch()
		w.check(launched == want, "going from 3 replicas to %d launched %d nodes, want %d", replicas, launched, want)
	}
}

// OCI's cloud controller manager writes the bare shape as a new node's type, and the node controller puts that right a moment later.
func TestANodeThatStillBearsItsBareShapeIsNotReportedAsOfAnUnknownType(t *testing.T) {
	w := newWorld(t, 3, exactFit)
	smallNodes(w, 1)
	node := w.nodes()[0]
	node.Labels[corev1.LabelInstanceTypeStable] = node.Labels[v1alpha1.LabelInstanceShape]
	lo.Must0(w.Kube.Update(w.Ctx, node))
	lo.Must0(w.Deps.Cluster.UpdateNode(w.Ctx, node))
	w.settle()
	w.check(!strings.Contains(fmt.Sprint(w.Events), "not found"), "the events are %q", w.Events)
}
