package cloudprovider_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// With OCISIM_SHAPES naming a ListShapes answer, this launches every offering of that catalog. Without it, it
// launches each type of the built-in one once as each capacity type, taking the zones and fault domains in turn.
func TestEveryOfferingLaunchesAndJoinsAsPredicted(t *testing.T) {
	t.Parallel()
	const fewSizes = "flex: {ocpus: [1, 3, 64], memoryPerVCPU: [2, 16], baselines: [BASELINE_1_8]}"
	for name, fields := range map[string][]string{
		"no options": {"flex: {baselines: [BASELINE_1_8, BASELINE_1_2]}"},
		"disks and huge pages": {fewSizes, "localNVMe: Ephemeral", "hugepages: {2Mi: 1024}", "kubelet: {extraArgs: [--v=2]}", "postJoinScript: date",
			"blockVolumes: [{size: 50Gi, vpusPerGB: 120, mountPath: /data}" + strings.Repeat(", {size: 32Ti}", 9) + "]"},
		"secure boot":     {fewSizes, "platform: {secureBoot: true}"},
		"measured boot":   {fewSizes, "platform: {measuredBoot: true, smt: false}"},
		"confidential":    {fewSizes, "platform: {confidential: true}", "image: {osVersion: '9'}"},
		"no SMT":          {fewSizes, "platform: {smt: false}", "hugepages: {1Gi: 2}"},
		"placement group": {fewSizes, "placementGroupSelectorTerms: [{name: near}]"},
		"compute cluster": {"computeClusterSelectorTerms: [{name: near}]"},
		"VNICs":           {fewSizes, "podNetwork: {vnics: [{subnetSelectorTerms: [{name: pods}]}, {subnetSelectorTerms: [{name: large}], ipCount: 8}]}"},
	} {
		t.Run(name, func(t *testing.T) {
			launchEveryOffering(t, lo.Ternary(name == "VNICs", ocisim.VCNNative, ocisim.Flannel), fields)
		})
	}
}

func launchEveryOffering(t *testing.T, cni ocisim.CNI, fields []string) {
	shapes, file := ocisim.DefaultShapes(), os.Getenv("OCISIM_SHAPES")
	if file != "" {
		shapes = lo.Must(ocisim.LoadShapes(file))
	}
	t.Parallel()
	f := testbed.New(t, ocisim.Options{Shapes: shapes, Cluster: ocisim.Cluster{CNI: cni}})
	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "large", CIDR: "10.200.0.0/16"}))
	f.Sim.AddOracleLinuxImages("9.7", f.Sim.Cluster().Version, f.Time.Now())
	f.Sim.AddGroup(ocisim.Group{Name: "near", AD: 2})
	f.Sim.AddGroup(ocisim.Group{Name: "near", AD: 3, ComputeCluster: true})
	class := f.Ready(append(fields, "subnetSelectorTerms: [{name: large}]", "bootVolume: {size: 100Gi}")...)

	types, offered, launches := f.Types(), map[string]bool{}, 0
	for name, instanceType := range types {
		offered[instanceType.Requirements.Get(v1alpha1.LabelInstanceShape).Any()] = true
		expect.Equal(t, name+" is unavailable in", testbed.UnavailableIn(instanceType), "")
		for _, offerings := range lo.GroupBy(instanceType.Offerings, (*core.Offering).CapacityType) {
			places := lo.CrossJoin2(offerings, instancetype.FaultDomains)
			if file == "" {
				places = places[launches%len(places):][:1]
			}
			for _, place := range places {
				o, faultDomain := place.Unpack()
				launches++
				claim, instance := f.Launch("100m", in(corev1.LabelInstanceTypeStable, name), in(corev1.LabelTopologyZone, o.Zone()),
					in(karpv1.CapacityTypeLabelKey, o.CapacityType()), in(v1alpha1.LabelFaultDomain, faultDomain))
				expect.JoinsAsPredicted(t, f, claim, instance)
				if record, _ := placement.RecordOf(claim); len(record.PodVNICs) > 0 {
					f.Must(f.Sim.AttachSecondaryVNICs(instance.ID, lo.Map(record.PodVNICs, func(v placement.PodVNIC, _ int) ocisim.SecondaryVNIC {
						return ocisim.SecondaryVNIC{SubnetID: v.SubnetID, IPCount: v.Addresses}
					})))
				}
				f.Must(f.Kube.Delete(t.Context(), claim))
			}
		}
	}
	t.Logf("%d launches of %d types of %d shapes", launches, len(types), len(offered))
	expect.Equal(t, "failed calls", len(f.Sim.State().Failed()), 0)
	reasons := class.StatusConditions().Get(v1alpha1.ConditionShapesReady).Message
	for _, listed := range shapes {
		if !offered[listed.Name] && !strings.Contains(reasons, listed.Name+" is not offered") {
			t.Errorf("%s is missing, and the status does not say why", listed.Name)
		}
	}
}

func TestTypesHaveTheirTrueCountsPricesAndLimits(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes()})
	f.Ready("flex: {baselines: [BASELINE_1_8]}")
	types := f.Types()
	for name, want := range map[string]string{
		e4 + "-4-32":                "amd64, 8 vCPUs, 16 volumes, $0.1480, spot $0.0740",
		e4 + "-1-4-1_8":             "amd64, 2 vCPUs, 4 volumes, $0.0091",
		e4 + "-48-1536":             "amd64, 96 vCPUs, 16 volumes, $3.5040",
		e5 + "-4-32":                "amd64, 8 vCPUs, 32 volumes, $0.1840, spot $0.0920",
		"VM.Standard.A1.Flex-4-32":  "arm64, 4 vCPUs, 16 volumes, $0.0880, spot $0.0440",
		"VM.Standard.A2.Flex-4-32":  "arm64, 8 vCPUs, 32 volumes, $0.1200",
		"VM.DenseIO.E4.Flex-16-256": "amd64, 32 vCPUs, 32 volumes, $1.6163",
		"VM.GPU.A10.1":              "amd64, 30 vCPUs, 32 volumes, $2.0000",
		"BM.GPU.MI300X.8":           "amd64, 224 vCPUs, 32 volumes, $48.0000",
		"BM.Standard.E4.128":        "amd64, 256 vCPUs, 32 volumes, $6.2720",
	} {
		it := types[name]
		if it == nil {
			t.Errorf("there is no %s", name)
			continue
		}
		price, _ := it.OfferingPrice("PHX-AD-1", "on-demand")
		got := fmt.Sprintf("%s, %s vCPUs, %d volumes, $%.4f", it.Requirements.Get(corev1.LabelArchStable).Any(), it.Capacity.Cpu(), it.VolumeAttachmentLimits["blockvolume.csi.oraclecloud.com"], price)
		if price, sold := it.OfferingPrice("PHX-AD-1", "spot"); sold {
			got += fmt.Sprintf(", spot $%.4f", price)
		}
		expect.Equal(t, name, got, want)
	}
	for _, unsold := range []string{e4 + "-64-2048", "VM.DenseIO.E4.Flex-4-32", "VM.Standard.A1.Flex-4-32-1_8", "VM.Standard.E2.1.Micro"} {
		expect.Equal(t, unsold+" is offered", types[unsold] != nil, false)
	}
}

func TestPricesAddUpExactly(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	types := f.Types()
	for _, shape := range []string{e4, e5} {
		for _, capacityType := range []string{"spot", "on-demand"} {
			price := func(ocpus int) float64 {
				return lo.Must(types[fmt.Sprintf("%s-%d-%d", shape, ocpus, ocpus*8)].OfferingPrice("PHX-AD-1", capacityType))
			}
			for _, parts := range [][]int{{1, 2}, {3, 3}, {1, 3, 8}, {2, 6, 16}, {12, 12, 24}} {
				expect.Equal(t, fmt.Sprint(shape, parts), lo.SumBy(parts, price), price(lo.Sum(parts)))
			}
		}
	}
}

func TestTheLaunchCarriesTheWholeNodeClass(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	_, plain := f.Launch("1")
	r := plain.Request
	expect.Equal(t, "defaults", fmt.Sprint(*r.CreateVnicDetails.AssignPublicIP, r.InstanceOptions.AreLegacyImdsEndpointsDisabled,
		*r.SourceDetails.BootVolumeSizeInGBs, *r.SourceDetails.BootVolumeVpusPerGB, r.Metadata["oke-is-preemptible"] == ""), "false true 50 10 true")

	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "public", Public: true, DefinedTags: ocisim.DefinedTags{"Ops": {"tier": "edge"}}}))
	f.Sim.AddTagNamespace("ops", "team")
	f.Ready(
		"subnetSelectorTerms: [{tags: {ops.tier: '*'}}]", "assignPublicIP: true", "networkSecurityGroupSelectorTerms: [{id: "+ocisim.WorkersNSGID+"}]",
		"bootVolume: {size: 200G, vpusPerGB: 20, kmsKeyID: ocid1.key.oc1.phx.own, encryptInTransit: true}",
		`sshAuthorizedKeys: ["# mine\r\nssh-ed25519 AAAAC3Nza me@laptop \r\n", "ssh-rsa AAAAB3Nza"]`, "metadata: {role: web}",
		"freeformTags: {cost-centre: '42'}", "definedTags: {ops: {team: web}}",
		"agentPlugins: [{name: Bastion}, {name: Vulnerability Scanning, enabled: false}]",
		"launchOptions: {networkType: VFIO, consistentVolumeNaming: true}",
		`userData: "\uFEFF#Cloud-Config\r\npackages: [jq] # café\r\n"`,
		"kubelet: {maxPods: 60, podsPerCore: 20, kubeReserved: {Memory: ' 700Mi'}, systemReserved: {cpu: 300m, ephemeral-storage: 2Gi}, evictionHard: {memory.available: 5%, nodefs.available: 20Gi}}",
	)
	claim := f.Claim("1")
	claim.Spec.Taints = []corev1.Taint{{Key: v1alpha1.TaintPreemptible, Effect: corev1.TaintEffectNoSchedule}}
	claim.Spec.StartupTaints = []corev1.Taint{{Key: "example.com/warming", Value: "yes", Effect: corev1.TaintEffectNoExecute}}
	claim.Labels["team"], claim.Labels["node-restriction.kubernetes.io/tier"] = "web", "gold"
	f.Must(f.Kube.Update(t.Context(), claim))
	f.Must(f.Create(t.Context(), claim))
	instance := lo.Must(f.Sim.Instance(claim.Status.ProviderID))
	r = instance.Request
	expect.Equal(t, "network", fmt.Sprint(instance.PublicIP, r.CreateVnicDetails.NSGIDs), "true ["+ocisim.WorkersNSGID+"]")
	expect.Equal(t, "volume", fmt.Sprintln(*r.SourceDetails.BootVolumeSizeInGBs, *r.SourceDetails.BootVolumeVpusPerGB, r.SourceDetails.KMSKeyID, r.IsPvEncryptionInTransitEnabled), "187 20 ocid1.key.oc1.phx.own true\n")
	expect.Equal(t, "keys", r.Metadata["ssh_authorized_keys"], "ssh-ed25519 AAAAC3Nza me@laptop\nssh-rsa AAAAB3Nza")
	expect.Equal(t, "metadata", r.Metadata["role"]+" "+r.Metadata["oke-is-preemptible"], "web true")
	expect.Equal(t, "tags", r.FreeformTags["cost-centre"]+" "+r.DefinedTags["ops"]["team"], "42 web")
	expect.Equal(t, "plugins", fmt.Sprint(r.AgentConfig.PluginsConfig), "[{Bastion ENABLED} {Vulnerability Scanning DISABLED}]")
	expect.Equal(t, "options", fmt.Sprint(r.LaunchOptions.NetworkType, *r.LaunchOptions.IsConsistentVolumeNamingEnabled), "VFIOtrue")

	node := expect.JoinsAsPredicted(t, f, claim, instance)
	expect.Equal(t, "pods", node.Status.Allocatable.Pods().Value(), 40)
	expect.Equal(t, "label", node.Labels["team"], "web")
	for _, key := range []string{"example.com/warming", karpv1.UnregisteredTaintKey} {
		expect.Equal(t, key, slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }), true)
	}
}

func TestAClaimThatCannotBeGivenToAKubeletIsRefused(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	claim := f.Claim("1")
	claim.Spec.Taints = []corev1.Taint{{Key: "a", Value: "b --anonymous-auth", Effect: corev1.TaintEffectNoSchedule}}
	_, err := f.Provider.Create(t.Context(), claim)
	expect.NoCapacity(t, err)
	expect.Equal(t, "calls", len(f.Sim.State().Launches), 0)
	pool := testbed.NodePool()
	pool.Spec.Template.Spec.StartupTaints = []corev1.Taint{{Key: "owner", Value: "team/a", Effect: corev1.TaintEffectNoSchedule}}
	_, err = f.Provider.GetInstanceTypes(t.Context(), pool)
	expect.Says(t, fmt.Sprint(err), `"team/a" is not valid`)
	expect.Equal(t, "the NodeClass is ready", f.Refresh().StatusConditions().Root().IsTrue(), true)
}
