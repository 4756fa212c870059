package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

func doctorOf(f *testbed.Fixture) *doctor {
	return &doctor{
		cloud:    &remote.Lookups{Settings: f.Settings, Cloud: f.Cloud, Source: f.Source, Resolver: f.Resolver, Offerings: f.Offerings},
		resolved: map[string]*resolve.Class{}, limits: map[limit]reading{}, freeAddresses: map[string]int{}, sizes: catalog.NewSizeBudget(catalog.DefaultMemoryMiB),
	}
}

// expectOnly checks that the one finding of a check, about a subject that starts so, has the status and the words.
func (d *doctor) expectOnly(t *testing.T, check, subject string, status Status, words string) {
	t.Helper()
	found := lo.FromSlicePtr(lo.Filter(d.findings, func(f *Finding, _ int) bool { return f.Check == check && strings.HasPrefix(f.Subject, subject) }))
	if len(found) != 1 || found[0].Status != status || !strings.Contains(found[0].Message, words) {
		t.Errorf("want %s with %q, got %+v", status, words, found)
	}
}

func TestPathToTheAPIServerIsFollowedAsTheCloudDoes(t *testing.T) {
	type rule = ocisim.SecurityRule
	bothPorts := func(ingress bool, peer string) []rule {
		return []rule{{Ingress: ingress, Peer: peer, Port: 6443}, {Ingress: ingress, Peer: peer, Port: 12250}}
	}
	const workers, server, remoteSubnet = ocisim.WorkersSubnetID, ocisim.EndpointSubnetID, "ocid1.subnet.oc1.phx.remote"
	byGroups := map[string][]rule{workers: nil, server: nil, ocisim.WorkersNSGID: bothPorts(false, ocisim.EndpointNSGID), ocisim.EndpointNSGID: bothPorts(true, ocisim.WorkersNSGID)}
	for name, c := range map[string]struct {
		spec   string
		rules  map[string][]rule
		routes map[string][]string
		status Status
		words  string
	}{
		"by security lists":      {"", map[string][]rule{workers: bothPorts(false, "10.0.0.0/28"), server: bothPorts(true, "10.0.0.0/16")}, nil, OK, "let nodes"},
		"by groups":              {"networkSecurityGroupSelectorTerms: [{name: workers}]", byGroups, nil, OK, "let nodes"},
		"no egress":              {"", map[string][]rule{workers: bothPorts(true, "0.0.0.0/0")}, nil, Failed, "no egress rule allows TCP 6443 and 12250 to 10.0.0.10"},
		"one port closed":        {"", map[string][]rule{server: bothPorts(true, "0.0.0.0/0")[:1]}, nil, Failed, "no ingress rule for TCP 12250 from 10.0.16.0/20"},
		"group is not selected":  {"", map[string][]rule{server: nil, ocisim.EndpointNSGID: byGroups[ocisim.EndpointNSGID]}, nil, Failed, "select a security group"},
		"part of the subnet":     {"", map[string][]rule{server: bothPorts(true, "10.0.16.0/24")}, nil, Warning, "covers all of 10.0.16.0/20"},
		"no gateway":             {"", nil, map[string][]string{workers: nil}, Warning, "no route to Oracle's services"},
		"internet gateway":       {"subnetSelectorTerms: [{name: public}]", nil, nil, Warning, "set assignPublicIP"},
		"public address":         {"{subnetSelectorTerms: [{name: public}], assignPublicIP: true}", nil, nil, OK, "let nodes"},
		"another VCN":            {"subnetSelectorTerms: [{id: " + remoteSubnet + "}]", nil, map[string][]string{remoteSubnet: {ocisim.OracleServices}}, Failed, "no route to 10.0.0.10"},
		"another VCN, and route": {"subnetSelectorTerms: [{id: " + remoteSubnet + "}]", nil, map[string][]string{remoteSubnet: {ocisim.OracleServices, "10.0.0.0/16"}}, OK, "let nodes"},
	} {
		t.Run(name, func(t *testing.T) {
			f := testbed.New(t, ocisim.Options{ADs: 1})
			lo.Must(f.Sim.AddSubnet(ocisim.Subnet{ID: remoteSubnet, VCNID: "ocid1.vcn.oc1.phx.remote"}))
			lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "public", Public: true}))
			for id, rules := range c.rules {
				f.Sim.SetSecurityRules(id, rules...)
			}
			for id, routes := range c.routes {
				f.Sim.SetRoutes(id, routes...)
			}
			d := doctorOf(f)
			d.checkClass(t.Context(), f.Ready(c.spec))
			d.expectOnly(t, "network", "", c.status, c.words)
			_, instance := f.Launch("1")
			if guest, _ := f.Sim.Guest(instance.ID); guest.CutOff != (c.status == Failed) {
				t.Errorf("the doctor says %s, and the node's CutOff is %t", c.status, guest.CutOff)
			}
		})
	}
}

func TestRulesThatCannotBeReadAreUnchecked(t *testing.T) {
	f := testbed.New(t, ocisim.Options{ADs: 1})
	f.Must(f.Sim.AddFault(ocisim.Fault{Kind: ocisim.Denied, Operation: ocisim.GetSecurityList}))
	d := doctorOf(f)
	d.checkClass(t.Context(), f.Ready())
	d.expectOnly(t, "network", "", Unchecked, "GetSecurityList")
}

func TestPodSubnetIsMeasuredAgainstTheNodePool(t *testing.T) {
	f := testbed.New(t, ocisim.Options{ADs: 1, Cluster: ocisim.Cluster{CNI: ocisim.VCNNative}})
	class := f.Ready("podNetwork: {subnetSelectorTerms: [{name: pods}]}", "flex: {ocpus: [8], memoryPerVCPU: [4]}")
	for _, c := range []struct {
		free     int
		cpuLimit string
		status   Status
		words    string
	}{
		{117, "", Failed, "at least 118 addresses"},
		{253, "", Warning, "room for only 2 nodes"},
		{253, "32", OK, "at least 2 more nodes"},
		{253, "48", Warning, "may launch 3 more nodes"},
		{2000, "", OK, "at least 16 more nodes"},
	} {
		f.Must(f.Sim.SetFreeAddresses(ocisim.PodsSubnetID, c.free))
		d, pool := doctorOf(f), testbed.NodePool(testbed.In(v1alpha1.LabelInstanceShape, "VM.Standard.E5.Flex"))
		if c.cpuLimit != "" {
			pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse(c.cpuLimit)}
		}
		d.checkClass(t.Context(), class)
		d.checkPool(t.Context(), pool, []v1alpha1.OCINodeClass{*class})
		d.expectOnly(t, "pod-subnets", "NodePool", c.status, c.words)
	}
}

func TestEveryBlockOfASubnetCounts(t *testing.T) {
	f := testbed.New(t, ocisim.Options{ADs: 1})
	id := lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "grown", CIDR: "10.8.0.0/28", SecondCIDR: "10.9.0.0/22"}))
	class := f.Ready("subnetSelectorTerms: [{name: grown}]")
	for free, status := range map[int]Status{1030: OK, 1021: OK, 50: Warning} {
		f.Must(f.Sim.SetFreeAddresses(id, free))
		d := doctorOf(f)
		d.checkClass(t.Context(), class)
		d.expectOnly(t, "subnets", "", status, fmt.Sprintf("about %d free", free))
	}

	// The first block is full, so the node gets an address of the second.
	f.Must(f.Sim.SetFreeAddresses(id, 1021))
	f.Sim.SetSecurityRules(ocisim.EndpointSubnetID, ocisim.SecurityRule{Ingress: true, Peer: "10.8.0.0/28", Port: 6443}, ocisim.SecurityRule{Ingress: true, Peer: "10.8.0.0/28", Port: 12250})
	_, instance := f.Launch("1")
	if guest, _ := f.Sim.Guest(instance.ID); !guest.CutOff {
		t.Errorf("a node at %s reaches the API server", instance.PrivateIP)
	}
	d := doctorOf(f)
	d.checkClass(t.Context(), class)
	d.expectOnly(t, "network", "", Warning, "covers all of 10.9.0.0/22")
}

func TestFastVolumesAreMeasuredAgainstTheSizesOfTheNodePool(t *testing.T) {
	f := testbed.New(t, ocisim.Options{ADs: 1})
	class := f.Ready("blockVolumes: [{size: 1Ti, vpusPerGB: 30}]")
	d := doctorOf(f)
	d.checkClass(t.Context(), class)
	for _, ocpus := range []string{"16", "8"} {
		d.checkPool(t.Context(), testbed.NodePool(testbed.In(v1alpha1.LabelInstanceOCPUs, ocpus)), []v1alpha1.OCINodeClass{*class})
	}
	d.expectOnly(t, "volume-speed", "NodePool", Warning, "-8-")
}

func TestSizeOffTheGridCanBeNamedOnlyUnderExactFit(t *testing.T) {
	f := testbed.New(t, ocisim.Options{ADs: 1})
	for fit, status := range map[string]Status{"Exact": OK, "Grid": Failed} {
		d, class := doctorOf(f), f.Ready("flex: {fit: "+fit+"}")
		d.checkClass(t.Context(), class)
		d.checkPool(t.Context(), testbed.NodePool(testbed.In(corev1.LabelInstanceTypeStable, "VM.Standard.E5.Flex-5-35")), []v1alpha1.OCINodeClass{*class})
		if !lo.SomeBy(d.findings, func(found *Finding) bool { return found.Check == "nodepool" && found.Status == status }) {
			t.Errorf("with %s, got %+v", fit, lo.FromSlicePtr(d.findings))
		}
	}
}

func TestMissingStreamMattersOnlyWithSpot(t *testing.T) {
	f := testbed.New(t, ocisim.Options{ADs: 1})
	for capacityType, status := range map[string]Status{karpv1.CapacityTypeSpot: Warning, karpv1.CapacityTypeOnDemand: OK} {
		d := doctorOf(f)
		d.checkStream(t.Context(), []karpv1.NodePool{*testbed.NodePool(testbed.In(karpv1.CapacityTypeLabelKey, capacityType))})
		d.expectOnly(t, "stream", "", status, lo.Ternary(status == OK, "no NodePool allows spot", "NodePool default"))
	}
}

func TestControllerNeedsNodesOutsideKarpenter(t *testing.T) {
	taint := func(key string, effect corev1.TaintEffect) func(*corev1.Node) {
		return func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: key, Effect: effect}} }
	}
	unusable := []func(*corev1.Node){
		func(n *corev1.Node) { n.Labels[karpv1.NodePoolLabelKey] = "default" },
		func(n *corev1.Node) { n.Labels[corev1.LabelOSStable] = "windows" },
		func(n *corev1.Node) { n.Spec.Unschedulable = true },
		func(n *corev1.Node) { n.Status.Conditions = nil },
		taint("team", corev1.TaintEffectNoSchedule),
	}
	usable := []func(*corev1.Node){taint("CriticalAddonsOnly", corev1.TaintEffectNoSchedule), taint("team", corev1.TaintEffectPreferNoSchedule)}
	elsewhere := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{NodeSelector: map[string]string{"role": "system"}}}}}
	for _, c := range []struct {
		usable     int
		deployment *appsv1.Deployment
		status     Status
		words      string
	}{{0, nil, Failed, "nowhere to run"}, {1, nil, Warning, "only 1 of"}, {2, nil, OK, "2 nodes"}, {2, elsewhere, Failed, "nodeSelector"}} {
		cluster := fake.NewClientBuilder()
		for i, edit := range append(usable[:c.usable:c.usable], unusable...) {
			node := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), Labels: map[string]string{corev1.LabelOSStable: "linux"}},
				Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
			}
			edit(node)
			cluster.WithObjects(node)
		}
		d := &doctor{in: &remote.Installation{Kube: cluster.Build(), Deployment: c.deployment}}
		d.checkControllerNodes(t.Context())
		d.expectOnly(t, "controller-nodes", "", c.status, c.words)
	}
}

func TestImageNameWithoutARegistryIsShort(t *testing.T) {
	for image, short := range map[string]bool{"controller:0.1.0": true, "team/controller": true, "localhost/controller": false, "registry:5000/controller": false, "example.com/controller:1": false} {
		if isShortName(image) != short {
			t.Errorf("%s: want %t", image, short)
		}
	}
}
