//go:build realnode

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/vm"
)

func TestRealNodeIsStoppedAndJoinsAgainForANewClaim(t *testing.T) {
	s := acquire(t, lab.Config{Env: []string{"POLL_INTERVAL=20s"}})
	s.nodeClass("default", "standby: {minNodes: 1}", userData, "flex: {ocpus: [1], memoryPerVCPU: [2]}", "hugepages: {2Mi: 64}",
		fmt.Sprintf("blockVolumes: [{size: 50Gi, mountPath: %q}]", volumePath))
	// No instance joins but the guest, so neither does the standby node that follows it.
	s.fault(ocisim.Fault{Kind: ocisim.NoJoin})
	s.nodePool(pool{shapes: []string{e4}, capacityTypes: onDemandOnly, taints: []corev1.Taint{dedicated}, requirements: []karpv1.NodeSelectorRequirementWithMinValues{in("team", "web")}})
	var first karpv1.NodeClaim
	s.eventually(func() error {
		first = lo.FirstOrEmpty(s.claims())
		return expect(first.Status.ProviderID != "", "nothing was launched")
	})
	id := first.Status.ProviderID
	machine := s.joinGuest(func() (*vm.Machine, error) {
		return vm.Boot(s.ctx, s.Lab, vm.Config{Image: *guestImage, Dir: t.TempDir(), InstanceID: id})
	})
	s.awaitGuest(machine, "the guest shut down", func() bool { return !machine.Running() })
	s.check(s.awaitStandby(1)[0] == id && len(s.nodes())+len(s.claims()) == 0, "the stopped guest has left a Node or a claim")

	versions := recordAll[*corev1.Node](s, &corev1.NodeList{}, "")
	// The container starts only if the volume is mounted again.
	s.deploy(workload{extended: corev1.ResourceList{"hugepages-2Mi": resource.MustParse("64Mi")}, edit: func(template *corev1.PodTemplateSpec) {
		slowToStop(template)
		template.Spec.Containers[0].StartupProbe.Exec.Command = []string{"grep", "-q", "/dev/vdc /volume ext4", "/proc/mounts"}
	}})
	s.eventually(func() error {
		return expect(lo.SomeBy(s.claims(), func(claim karpv1.NodeClaim) bool { return claim.Status.ProviderID == id }), "no claim has the guest")
	})
	machine = s.joinGuest(func() (*vm.Machine, error) { return machine.SwitchOn(s.ctx) })
	s.awaitGuest(machine, "a ready container", func() bool { return len(s.workingNodes("app")) > 0 })

	registered, node := versions.changes()[0].object, s.workingNodes("app")[0]
	s.check(slices.Contains(registered.Spec.Taints, karpv1.UnregisteredNoExecuteTaint), "the kubelet registered with only the taints %v", registered.Spec.Taints)
	s.check(node.Spec.ProviderID == id && node.Labels["team"] == "web" && slices.Equal(node.Spec.Taints, []corev1.Taint{dedicated}), "the node is %+v with %v", node.Spec, node.Labels)
	s.check(!strings.Contains(machine.Output(), "oke-install.sh"), "the user data ran again")
}
