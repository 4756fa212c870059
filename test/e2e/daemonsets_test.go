package e2e

import (
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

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

func TestADaemonSetGetsRoomOnExactNodesWhenItIsAddedAndWhenItGrows(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"REST_AFTER_MOVE=3s"}})
	s.nodeClass("default", "flex: {fit: Exact}")
	s.nodePool(pool{})
	s.runInOneBatch(workload{replicas: 21, cpu: "250m", packed: true})
	runsEverywhere := func(cpu string) func() error {
		return func() error {
			running := lo.CountBy(s.pods("agent"), func(pod corev1.Pod) bool {
				return podReady(pod) && pod.Spec.Containers[0].Resources.Requests.Cpu().String() == cpu
			})
			return expect(running == len(s.claims()) && len(s.workingNodes("app")) == 21, "%d pods of %s run on %d nodes", running, cpu, len(s.claims()))
		}
	}
	// The first size comes from admission, and is in no template.
	s.apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: defaults, namespace: default}, spec: {limits: [{type: Container, defaultRequest: {cpu: 300m}}]}}`)
	s.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent, namespace: default}, spec: {selector: {matchLabels: {app: agent}},
  updateStrategy: {rollingUpdate: {maxUnavailable: 100%}}, template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: main, image: pause}]}}}}`)
	s.eventually(runsEverywhere("300m"))
	s.daemonSet("agent", "1", "1Mi", "{}")
	s.eventually(runsEverywhere("1"))
	s.awaitEvent("RoomForDaemonSet", "default/agent")
	s.awaitWhy(s.podMovedFor("app", "RoomForDaemonSet"), "Move", "RoomForDaemonSet", "a DaemonSet's pod needed its room")
}
