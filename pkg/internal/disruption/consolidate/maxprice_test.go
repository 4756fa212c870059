package consolidate_test

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
)

// The node has 12 OCPUs. Under the lower price its two pods would get 6 and 4, which cost less.
func TestLoweringMaxHourlyPriceDoesNotSplitANode(t *testing.T) {
	l := newSizedLoop(t)
	l.addSized(sizedNode{name: "a", launchedFor: [2]string{"18", "2Gi"}, needs: [2]string{"11", "1Gi"}})
	second := testbed.Pod("second", "7", "1Gi")
	second.Spec.NodeName, second.Status = "a", corev1.PodStatus{}
	l.Create(second)
	lo.Must0(l.Deps.Cluster.UpdatePod(l.Ctx, second))
	l.ExpectGoing()

	class := &v1alpha1.OCINodeClass{}
	lo.Must0(l.Kube.Get(l.Ctx, client.ObjectKey{Name: "default"}, class))
	class.Spec = l.cloud.Ready(`maxHourlyPrice: "0.2"`).Spec
	lo.Must0(l.Kube.Update(l.Ctx, class))
	l.Deps.Cluster.MarkUnconsolidated()
	l.ExpectGoing()
}
