package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func tolerating(key string) func(*corev1.PodTemplateSpec) {
	return func(p *corev1.PodTemplateSpec) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
}

func requiring(key string, operator corev1.NodeSelectorOperator, values ...string) func(*corev1.PodTemplateSpec) {
	return func(p *corev1.PodTemplateSpec) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}},
		}}}
	}
}

func TestEachKindOfMachineRunsThePodThatAsksForIt(t *testing.T) {
	s := start(t, lab.Config{})
	for _, example := range []string{"arm.yaml", "gpu.yaml", "custom-node.yaml"} {
		s.example(example)
	}
	s.nodeClass("default", "flex: {baselines: [BASELINE_1_8]}")
	one := resource.MustParse("1")
	cases := []struct {
		workload
		// pool is made for the workload unless an example has it.
		pool        *pool
		label, want string
	}{
		{workload{name: "arm", edit: tolerating("example.com/arm")}, nil, corev1.LabelArchStable, "arm64"},
		{workload{name: "gpu", extended: corev1.ResourceList{"nvidia.com/gpu": one}, edit: tolerating("nvidia.com/gpu")}, nil, v1alpha1.LabelInstanceGPUManufacturer, "nvidia"},
		{workload{name: "custom"}, nil, corev1.LabelInstanceTypeStable, e5 + "-2-16"},
		// This NodePool does not declare OKE's taint, so it must be lifted.
		{workload{name: "amd", extended: corev1.ResourceList{"amd.com/gpu": one}}, &pool{shapes: anyShape}, v1alpha1.LabelInstanceShape, "BM.GPU.MI300X.8"},
		{workload{name: "metal", edit: requiring(v1alpha1.LabelInstanceBareMetal, corev1.NodeSelectorOpIn, "true")}, &pool{shapes: anyShape}, v1alpha1.LabelInstanceBareMetal, "true"},
		{workload{name: "nvme", edit: requiring(v1alpha1.LabelInstanceLocalNVMe, corev1.NodeSelectorOpGt, "10000")}, &pool{shapes: []string{"VM.DenseIO.E4.Flex"}}, corev1.LabelInstanceTypeStable, "VM.DenseIO.E4.Flex-16-256"},
		{workload{name: "burstable", edit: requiring(v1alpha1.LabelInstanceBaseline, corev1.NodeSelectorOpExists)}, &pool{}, corev1.LabelInstanceTypeStable, e4 + "-1-4-1_8"},
		{workload{name: "full", edit: requiring(v1alpha1.LabelInstanceBaseline, corev1.NodeSelectorOpDoesNotExist)}, &pool{capacityTypes: onDemandOnly}, corev1.LabelInstanceTypeStable, e4 + "-1-4"},
		{workload{name: "domain", edit: requiring(v1alpha1.LabelFaultDomain, corev1.NodeSelectorOpNotIn, "FAULT-DOMAIN-1", "FAULT-DOMAIN-3")}, &pool{}, v1alpha1.LabelFaultDomain, "FAULT-DOMAIN-2"},
		{workload{name: "tainted", edit: tolerating(v1alpha1.TaintPreemptible)},
			&pool{capacityTypes: spotOnly, taints: []corev1.Taint{{Key: v1alpha1.TaintPreemptible, Effect: corev1.TaintEffectNoSchedule}}}, v1alpha1.TaintPreemptible, "true"},
	}
	for _, c := range cases {
		if c.pool != nil {
			c.pool.name = c.name
			s.nodePool(*c.pool)
		}
	}
	claims, nodes := s.watchClaims(), recordAll[*corev1.Node](s, &corev1.NodeList{}, "")
	for _, c := range cases {
		c.selector = map[string]string{karpv1.NodePoolLabelKey: c.name}
		s.deploy(c.workload)
	}
	for _, c := range cases {
		s.eventually(func() error {
			got := countBy(s.workingNodes(c.name), c.label)
			return expect(got[c.want] == 1, "want the pod %s on a node with %s=%s, got %v", c.name, c.label, c.want, got)
		})
	}
	s.must(claims.still(len(cases))())
	s.check(!nodes.ever(func(node *corev1.Node) bool {
		return node.Labels[karpv1.NodeRegisteredLabelKey] == "true" && nodeTainted(node, "amd.com/gpu")
	}), "a node was registered with OKE's taint, so core could have launched a second")
	for name, key := range map[string]string{"gpu": "nvidia.com/gpu", "tainted": v1alpha1.TaintPreemptible} {
		s.check(slices.ContainsFunc(s.workingNodes(name)[0].Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }), "the declared taint %s was lifted", key)
	}
	s.check(s.workingNodes("custom")[0].Status.Allocatable.Pods().Value() == 60, "kubelet.maxPods did not reach the node")
	for _, claim := range s.claims() {
		s.check(!claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted), "claim %s does not meet its own requirements", claim.Name)
	}
}

func TestVolumeLimitsSplitPodsOverNodes(t *testing.T) {
	s := start(t, lab.Config{})
	s.apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: block}, provisioner: blockvolume.csi.oraclecloud.com, volumeBindingMode: WaitForFirstConsumer}`)
	// Each pod has ten volumes, and an E4 takes sixteen. No node joins to have them provisioned, so only the claims are looked at.
	for _, name := range []string{"a", "b"} {
		s.deploy(workload{name: name, packed: true, edit: func(p *corev1.PodTemplateSpec) {
			for i := range 10 {
				volume := fmt.Sprint(name, i)
				s.apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, namespace: default},
  spec: {storageClassName: block, accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}}`, volume))
				p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume}}})
			}
		}})
	}
	s.Sim.SetBoot(patience)
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e4}})
	s.eventually(func() error { return expect(len(s.claims()) == 2, "%d claims, not one for each pod", len(s.claims())) })
}

func TestAReservationIsUsedFirstAndThenOnDemand(t *testing.T) {
	s := start(t, lab.Config{})
	id := s.Sim.AddReservation(ocisim.Reservation{Name: "base", AD: 2, Configs: []ocisim.ReservationConfig{{Shape: e5, OCPUs: 2, MemoryGB: 16, Count: 2}}})
	s.example("reservation.yaml")
	types := countBy(s.run(workload{replicas: 3}), karpv1.CapacityTypeLabelKey)
	s.check(types["reserved"] == 2 && types["on-demand"] == 1, "got %v", types)
	s.check(lo.CountBy(s.Sim.State().Live(), func(i ocisim.Instance) bool { return i.ReservationID == id }) == 2 && len(s.Sim.State().Failed()) == 0, "got %+v", s.Sim.State().Launches)
	s.eventually(func() error {
		listed := s.class("default").Status.CapacityReservations
		return expect(len(listed) == 1 && listed[0].Used == 2, "the status has %+v", listed)
	})
	s.must(s.oneInstancePerClaim())
}
