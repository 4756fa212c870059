package e2e

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// okeImage returns an image that is not OKE's newest, so that a node has it only if it was asked for.
func (s *scenario) okeImage() string {
	return s.Sim.AddOKEImages(s.Sim.Cluster().Version, time.Now().AddDate(-1, 0, 0))[0]
}

// awaitManagedNodes waits until a managed node pool's nodes are ready for pods.
func (s *scenario) awaitManagedNodes(pool string, n int) (nodes []corev1.Node) {
	s.t.Helper()
	s.eventually(func() error {
		nodes = lo.Filter(s.nodes(), func(node corev1.Node, _ int) bool {
			in, _ := s.Sim.Instance(node.Spec.ProviderID)
			return in.NodePoolID == pool && in.Alive() && node.Labels[corev1.LabelTopologyZone] != "" && !nodeTainted(&node, corev1.TaintNodeNotReady)
		})
		return expect(len(nodes) == n, "%d of %d managed nodes are ready: %+v", len(nodes), n, s.Sim.State().Live())
	})
	return nodes
}

// likeness is what an imported NodePool's node must have in common with a managed one.
func (s *scenario) likeness(node corev1.Node) map[string]string {
	in := lo.Must(s.Sim.Instance(node.Spec.ProviderID))
	asText := func(value any) string { return string(lo.Must(json.Marshal(value))) }
	return map[string]string{
		"machine":  fmt.Sprint(in.Shape, in.OCPUs, in.MemoryGB, in.CompartmentID),
		"place":    fmt.Sprint(in.AD, in.CapacityType, cmp.Or(in.ReservationID, fmt.Sprint(in.FaultDomain))),
		"network":  fmt.Sprint(in.SubnetID, in.Request.CreateVnicDetails.NSGIDs, in.PublicIP),
		"disk":     fmt.Sprint(in.ImageID, *in.Request.SourceDetails.BootVolumeSizeInGBs, in.Request.SourceDetails.KMSKeyID, in.Request.IsPvEncryptionInTransitEnabled),
		"tags":     fmt.Sprint(in.FreeformTags["team"], in.DefinedTags),
		"metadata": asText(lo.PickByKeys(in.Metadata, []string{"ssh_authorized_keys", "oke-kubeproxy-proxy-mode", "pod-subnets", "pod-nsgids", "oke-max-pods"})),
		"labels":   asText(lo.PickByKeys(node.Labels, []string{"name", "tier", v1alpha1.TaintPreemptible})),
		"taints":   asText(node.Spec.Taints),
		"capacity": asText(node.Status.Capacity),
		"room":     asText(lo.PickByKeys(node.Status.Allocatable, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory})),
	}
}

func TestImportedManifestsLaunchNodesLikeThoseOfTheirNodePool(t *testing.T) {
	s := start(t, lab.Config{CNI: ocisim.VCNNative})
	s.Sim.AddTagNamespace("Finance", "CostCenter")
	public := lo.Must(s.Sim.AddSubnet(ocisim.Subnet{Name: "edge", Public: true}))
	reservation := s.Sim.AddReservation(ocisim.Reservation{AD: 3, Configs: []ocisim.ReservationConfig{{Shape: e5, OCPUs: 3, MemoryGB: 21, Count: 2}}})
	const cloudInit = `#!/bin/bash
curl --fail "$METADATA/oke_init_script" | base64 --decode >/var/run/oke-init.sh
/usr/libexec/oci-growfs -y
bash /var/run/oke-init.sh --kubelet-extra-args "--register-with-taints=dedicated=web:NoSchedule --node-labels=tier=front \
  --kube-reserved=cpu=300m,memory=1Gi --system-reserved=cpu=200m,memory=512Mi --eviction-hard=memory.available<300Mi"
`
	described := ocisim.NodePool{
		Name: "Web Pool", Shape: e5, OCPUs: 3, MemoryGB: 21, ImageID: s.okeImage(), BootVolumeGB: 120, KMSKeyID: "ocid1.key.oc1.phx.boot", EncryptInTransit: true,
		SSHKey: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ops", NSGIDs: []string{ocisim.WorkersNSGID},
		PodSubnetIDs: []string{ocisim.PodsSubnetID}, PodNSGIDs: []string{ocisim.PodsNSGID}, MaxPods: 20,
		Placements: []ocisim.Placement{
			{AD: 1, SubnetID: public, FaultDomains: []int{3}}, {AD: 2, SubnetID: public, FaultDomains: []int{2}, Preemptible: true},
			{AD: 3, SubnetID: public, FaultDomains: []int{1}, ReservationID: reservation},
		},
		Labels: map[string]string{"name": "web"}, FreeformTags: map[string]string{"team": "shop"}, DefinedTags: ocisim.DefinedTags{"Finance": {"CostCenter": "42"}},
		Metadata: map[string]string{"oke-kubeproxy-proxy-mode": "ipvs", "user_data": base64.StdEncoding.EncodeToString([]byte(cloudInit))},
		// No list of the cluster's compartment has it.
		CompartmentID: ocisim.OtherCompartmentID,
	}
	web := s.Sim.AddNodePool(described)
	s.must(s.Sim.ResizeNodePool(web, 3))
	described.Name, described.CompartmentID = "empty", ""
	s.Sim.AddNodePool(described)
	described.Name, described.ClusterID = "another cluster's", ocisim.OtherClusterID
	s.Sim.AddNodePool(described)
	managed := s.awaitManagedNodes(web, 3)

	sh := s.newShell()
	sh.installPlugin()
	completed := sh.run(`kubectl __complete karpenter-oci import ""`)
	s.check(strings.Contains(completed, "empty\nWeb Pool\n:"), "completion gave %s", completed)
	notes := sh.run(`kubectl karpenter-oci import "web pool" -o json >web.json; kubectl apply -f web.json`)
	s.check(strings.Contains(notes, "became web-pool") && !containsAll(notes, "not known") && !containsAll(notes, "empty"), "import said %s", notes)

	for i, old := range managed {
		s.patch(&old, `{"spec": {"unschedulable": true}}`)
		s.deploy(workload{name: fmt.Sprint("app", i), selector: lo.PickByKeys(old.Labels, []string{"name", corev1.LabelTopologyZone}), edit: func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: "dedicated", Operator: corev1.TolerationOpExists}, {Key: v1alpha1.TaintPreemptible, Operator: corev1.TolerationOpExists}}
		}})
	}
	for i, old := range managed {
		want, got := s.likeness(old), s.likeness(s.awaitPods(fmt.Sprint("app", i), 1)[0])
		s.check(reflect.DeepEqual(got, want), "the managed node is\n%q\nand the new one\n%q", want, got)
	}
	s.check(len(s.claims()) == 3, "want three new nodes, got %d", len(s.claims()))

	s.must(s.Sim.SetPolicy(&ocisim.Policy{Caller: ocisim.Principal{Subject: "group ops"}, Statements: []string{"Allow group ops to read clusters in tenancy"}}))
	refused := s.cli("", "import")
	s.check(refused.status == 1 && refused.stdout == "" && strings.Contains(refused.stderr, "to read cluster-node-pools in compartment id "+ocisim.CompartmentID), "import gave %+v", refused)
}
