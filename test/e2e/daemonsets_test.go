package e2e

import (
	"testing"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

func TestANodeHasRoomForOKEsDaemonSets(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{})
	daemonSets := nodes.DaemonSets(ocisim.Flannel)
	for _, daemonSet := range daemonSets {
		s.must(s.Client.Create(s.ctx, daemonSet))
	}
	// One OCPU leaves 1830m. That holds this pod beside csi-oci-node, but not beside proxymux-client too.
	s.allHave(s.runInOneBatch(workload{replicas: 1, cpu: "1780m"}), v1alpha1.LabelInstanceOCPUs, "2")
	for _, daemonSet := range daemonSets {
		s.awaitPods(daemonSet.Name, 1)
	}
}
