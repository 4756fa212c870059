package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func onNodePool(name string) map[string]string {
	return map[string]string{karpv1.NodePoolLabelKey: name}
}

func TestOneThrottledShapeStallsNoNodePool(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default")
	s.nodePool(pool{capacityTypes: onDemandOnly})
	s.nodePool(pool{name: "pinned", shapes: []string{e4}})
	s.nodePool(pool{name: "other", shapes: []string{e5}})
	s.fault(ocisim.Fault{Kind: ocisim.Throttle, Shape: e4})

	began := time.Now()
	s.deploy(workload{name: "pinned", selector: onNodePool("pinned")})
	s.deploy(workload{replicas: 3, selector: onNodePool("default")})
	s.eventually(func() error { return expect(s.Sim.State().Throttled > 0, "no launch has been throttled") })
	s.run(workload{name: "other", selector: onNodePool("other")})
	s.awaitPods("app", 3)
	t.Logf("the pods ran after %v and %d answers of 429", time.Since(began).Round(time.Second), s.Sim.State().Throttled)
	s.awaitEvent("InsufficientCapacityError", "Throttled")

	s.Sim.ClearFaults()
	s.awaitPods("pinned", 1)
	s.eventually(s.oneInstancePerClaim)
}

func TestAClaimThatKeepsFailingStallsNoOtherNodePool(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"LAUNCH_TIMEOUT=6s"}})
	s.nodeClass("default")
	s.nodePool(pool{})
	s.nodePool(pool{name: "broken"})
	// The provider records each launch on its claim first, so this makes Create fail with a plain error.
	s.apply(`---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-launch}, spec: {
  matchConstraints: {objectSelector: {matchLabels: {karpenter.sh/nodepool: broken}},
    resourceRules: [{apiGroups: [karpenter.sh], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodeclaims]}]},
  validations: [{message: not today, expression: "!has(object.metadata.annotations) || !('` + v1alpha1.AnnotationLaunch + `' in object.metadata.annotations)"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-launch}, spec: {policyName: no-launch, validationActions: [Deny]}}`)
	s.eventually(func() error {
		probe := &karpv1.NodeClaim{Spec: karpv1.NodeClaimSpec{
			NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "default"},
			Requirements: []karpv1.NodeSelectorRequirementWithMinValues{in(v1alpha1.LabelInstanceShape, e4)},
		}}
		probe.Name, probe.Labels, probe.Annotations = "probe", onNodePool("broken"), map[string]string{v1alpha1.AnnotationLaunch: "{}"}
		err := s.Client.Create(s.ctx, probe, client.DryRunAll)
		return expect(containsAll(fmt.Sprint(err), "not today"), "the policy is not in force yet: %v", err)
	})

	claims := s.watchClaims()
	s.deploy(workload{name: "broken", selector: onNodePool("broken")})
	s.eventually(func() error { return expect(lo.T2(claims.counts()).A > 0, "no claim has been made") })
	s.run(workload{selector: onNodePool("default")})
	s.awaitEvent("InsufficientCapacityError", "giving up the NodeClaim", "not today")
}

func TestAStaticNodePoolWaitsOutAShortage(t *testing.T) {
	s := start(t, lab.Config{Env: []string{"FEATURE_GATES=StaticCapacity=true", "UNAVAILABLE_TTL=30s"}})
	s.nodeClass("default")
	s.nodePool(pool{shapes: []string{e5}})
	s.exhaust(ocisim.Pool{Shape: e4})
	claims := s.watchClaims()
	s.apply(`---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: static}, spec: {replicas: 3, template: {spec: {
  nodeClassRef: {group: karpenter.k8s.oci, kind: OCINodeClass, name: default},
  requirements: [{key: karpenter.k8s.oci/instance-shape, operator: In, values: [VM.Standard.E4.Flex]}]}}}}`)
	s.awaitEvent("InsufficientCapacityError", "Out of host capacity")
	s.replenish(ocisim.Pool{})
	s.run(workload{selector: onNodePool("default")})

	s.eventually(func() error {
		nodes := countBy(s.nodes(), karpv1.NodePoolLabelKey)["static"]
		return expect(nodes == 3, "the static NodePool has %d nodes", nodes)
	})
	_, failed := claims.counts()
	t.Logf("%d claims failed", failed)
	s.check(failed <= 3, "%d claims failed in one shortage, for three replicas", failed)
	s.awaitEvent("WaitingForCapacity", "offerings static")
}

func TestASmallPodGoesToALighterNodePoolAndNotToAGPU(t *testing.T) {
	const gpu = "VM.GPU.A10.1"
	s := start(t, lab.Config{ADs: 1, Shapes: ocisim.DefaultShapes(e4, e5, gpu, "BM.Standard.E4.128")})
	s.nodeClass("default")
	notE5 := karpv1.NodeSelectorRequirementWithMinValues{Key: v1alpha1.LabelInstanceShape, Operator: corev1.NodeSelectorOpNotIn, Values: []string{e5}}
	s.nodePool(pool{name: "open", weight: 10, shapes: anyShape, requirements: []karpv1.NodeSelectorRequirementWithMinValues{notE5}})
	s.nodePool(pool{name: "lighter", shapes: []string{e5}})
	s.exhaust(ocisim.Pool{Shape: e4})

	s.allHave(s.run(workload{cpu: "100m"}), v1alpha1.LabelInstanceShape, e5)
	s.allHave(s.run(workload{name: "training", extended: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("1")}}), v1alpha1.LabelInstanceShape, gpu)
	s.check(len(s.Sim.State().Instances) == 2, "want one instance for each pod, got %+v", s.Sim.State().Launches)
}

func TestADiskSmallerThanPredictedWastesOneLaunch(t *testing.T) {
	s := start(t, lab.Config{})
	s.nodeClass("default", "bootVolume: {size: 200Gi}")
	// This user data does not grow the root file system to the size of the boot volume.
	s.nodeClass("ungrown", "bootVolume: {size: 200Gi}", "image: {family: Custom, selectorTerms: [{id: "+s.Sim.AddOKEImages(s.Sim.Cluster().Version, time.Now())[0]+"}]}",
		`userData: "#!/bin/bash\nbash /etc/oke/oke-install.sh --apiserver-endpoint {{ .APIServerHost }} --kubelet-ca-cert {{ .CABundle }} --cluster-dns {{ .ClusterDNS }} --kubelet-extra-args {{ quote .KubeletArgs }}"`)
	s.nodePool(pool{name: "ungrown", class: "ungrown", weight: 10})
	s.nodePool(pool{})
	nodes := s.run(workload{extended: corev1.ResourceList{corev1.ResourceEphemeralStorage: resource.MustParse("100Gi")}})
	s.allHave(nodes, karpv1.NodePoolLabelKey, "default")
	s.check(len(s.Sim.State().Launches) == 2, "want one wasted launch, got %d launches", len(s.Sim.State().Launches))
}
