package cloudprovider_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/testing/testbed/expect"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim/nodes"
)

const (
	denseE4 = "VM.DenseIO.E4.Flex"
	metalE4 = "BM.Standard.E4.128"
)

// withNativePods gives a parallel test a VCN-native cluster that has no NodeClass yet.
func withNativePods(t *testing.T) *testbed.Fixture {
	t.Parallel()
	return testbed.New(t, ocisim.Options{Cluster: ocisim.Cluster{CNI: ocisim.VCNNative}, Shapes: ocisim.DefaultShapes(e4, e5)})
}

// launchableShapes lists the shapes that have an available offering, with "+spot" if they have one of those.
func launchableShapes(f *testbed.Fixture) string {
	spotOf := map[string]bool{}
	for _, t := range f.Types() {
		for _, o := range t.Offerings.Available() {
			name := t.Requirements.Get(v1alpha1.LabelInstanceShape).Any()
			spotOf[name] = spotOf[name] || o.CapacityType() == "spot"
		}
	}
	return strings.Join(lo.Map(slices.Sorted(maps.Keys(spotOf)), func(name string, _ int) string { return name + lo.Ternary(spotOf[name], "+spot", "") }), " ")
}

func TestOnlyShapesThatSupportThePlatformAreOffered(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5, a1, a10, metalE4, "VM.Standard2.1")})
	f.Sim.AddOracleLinuxImages("9.7", f.Sim.Cluster().Version, f.Time.Now())
	for fields, want := range map[string]string{
		"platform: {secureBoot: true}":                                    metalE4 + " " + e4 + "+spot " + e5 + "+spot",
		"platform: {secureBoot: true, measuredBoot: true}":                e4 + "+spot " + e5 + "+spot",
		"platform: {confidential: true}":                                  metalE4 + " " + e4,
		"platform: {confidential: true}\nimage: {osVersion: '9'}":         metalE4 + " " + e4 + " " + e5,
		"platform: {smt: false}":                                          metalE4 + " " + a1 + "+spot " + e4 + "+spot " + e5 + "+spot VM.Standard2.1+spot",
		"hugepages: {1Gi: 600}":                                           metalE4 + " " + e4 + "+spot " + e5 + "+spot",
		"platform: {smt: false}\nhugepages: {1Gi: 1}\nflex: {ocpus: [2]}": metalE4 + " " + e4 + "+spot " + e5 + "+spot VM.Standard2.1+spot",
	} {
		f.Ready(fields)
		expect.Equal(t, fields, launchableShapes(f), want)
	}
}

func TestWithSMTOffAnOCPUIsOneVCPUAtTheSamePrice(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, a1)})
	price := lo.Must(f.Types()[e4+"-4-16"].OfferingPrice("PHX-AD-1", "on-demand"))
	f.Ready("platform: {smt: false}", "flex: {fit: Exact, baselines: [BASELINE_1_2]}")
	expect.Equal(t, "the price", lo.Must(f.Types(in(v1alpha1.LabelInstanceCPU, "4"))[e4+"-4-16"].OfferingPrice("PHX-AD-1", "on-demand")), price)

	claim, instance := f.Launch("4500m", testbed.Shape(e4))
	expect.Equal(t, "the size", claim.Labels[v1alpha1.LabelInstanceOCPUs]+" "+claim.Labels[v1alpha1.LabelInstanceCPU], "5 5")
	expect.Equal(t, "the kubelet's CPUs", expect.JoinsAsPredicted(t, f, claim, instance).Status.Capacity.Cpu().Value(), 5)
	_, arm := f.Launch("1", testbed.Shape(a1))
	expect.Equal(t, "Arm's platformConfig", arm.Request.PlatformConfig, nil)
}

func TestBlockVolumesAreMadeMountedAndCounted(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, metalE4)})
	f.Ready("flex: {baselines: [BASELINE_1_8]}", `blockVolumes: [{size: 60G, vpusPerGB: 0, mountPath: " /data/inner/ "}, {size: 1Ti, vpusPerGB: 30, mountPath: /data},
  {size: 200Gi, mountPath: /var/lib/kubelet, kmsKeyID: ocid1.key.oc1.phx.own}, {size: 50Gi}, {size: 50Gi}]`)
	types := f.Types()
	expect.Equal(t, "volumes for pods", types[e4+"-1-4"].VolumeAttachmentLimits["blockvolume.csi.oraclecloud.com"], 11)
	expect.Equal(t, "a size that takes four volumes is offered", types[e4+"-1-4-1_8"] != nil, false)

	for name, kind := range map[string]string{e4: "paravirtualized", metalE4: "iscsi"} {
		claim, instance := f.Launch("1", testbed.Shape(name))
		expect.Equal(t, "the volumes", fmt.Sprint(lo.Map(instance.Request.LaunchVolumeAttachments, func(a ocisim.VolumeAttachment, _ int) string {
			return fmt.Sprint(a.Type == kind, " ", a.Create.SizeGB, " ", *a.Create.VPUsPerGB, a.Create.KMSKeyID)
		})), "[true 56 0 true 1024 30 true 200 10ocid1.key.oc1.phx.own true 50 10 true 50 10]")
		expect.Equal(t, "GiB of ephemeral storage", expect.JoinsAsPredicted(t, f, claim, instance).Status.Capacity.StorageEphemeral().Value()>>30, 193)
		mounts := lo.Must(nodes.Inspect(f.Sim, instance.ID)).Mounts
		expect.Equal(t, "the mounts", fmt.Sprintln(len(mounts), mounts["/data/inner"].Device, mounts["/data"].Device), "3 /dev/oracleoci/oraclevdb /dev/oracleoci/oraclevdc\n")
	}
}

func TestStandard3TakesSixteenVolumes(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes("VM.Standard3.Flex")})
	expect.Equal(t, "volumes for pods", f.Types()["VM.Standard3.Flex-4-16"].VolumeAttachmentLimits["blockvolume.csi.oraclecloud.com"], 16)
}

func TestANodeThatCannotReachTheSpeedOfItsVolumesSaysSo(t *testing.T) {
	const fast, fastBoot = "blockVolumes: [{size: 50Gi}, {size: 1Ti, vpusPerGB: 30}]", "bootVolume: {vpusPerGB: 120}"
	for _, c := range []struct {
		fields, instanceType, warnsOf string
		multipath                     bool
	}{
		{fast, e4 + "-8-32", "blockVolumes[1].vpusPerGB", false},
		{fastBoot, e4 + "-8-32", "bootVolume.vpusPerGB", false},
		{fast, e4 + "-16-64", "", true},
		{fast, metalE4, "", true},
		{"blockVolumes: [{size: 1Ti, vpusPerGB: 20}]", e4 + "-8-32", "", false},
	} {
		t.Run(c.instanceType, func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{ADs: 1, Shapes: ocisim.DefaultShapes(e4, metalE4)})
			f.Ready(c.fields)
			f.Launch("1", in(corev1.LabelInstanceTypeStable, c.instanceType))
			expect.Equal(t, "multipath", lo.LastOrEmpty(f.Sim.State().Volumes).Multipath, c.multipath)
			warning := strings.Join(f.Events("VolumeSpeedLimited"), "")
			expect.Equal(t, "it warns", warning != "", c.warnsOf != "")
			expect.Says(t, warning, c.warnsOf)
		})
	}
}

func TestLocalDisksBackTheKubeletOnlyWhereAShapeHasThem(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, denseE4)})
	gibibytes := func(name string) int64 {
		claim, instance := f.Launch("1", testbed.Shape(name))
		return expect.JoinsAsPredicted(t, f, claim, instance).Status.Capacity.StorageEphemeral().Value() >> 30
	}
	expect.Equal(t, "by default", gibibytes(denseE4), 38)
	f.Ready("localNVMe: Ephemeral")
	expect.Equal(t, "with a disk of 6.8 TB", gibibytes(denseE4), 6130)
	expect.Equal(t, "without disks", gibibytes(e4), 38)
}

func TestTheCPUsMakerIsALabelThatCanBeSelected(t *testing.T) {
	shapes := ocisim.DefaultShapes(e4, e5, a1, amd, "VM.Standard3.Flex")
	shapes[0].Processor = "Either an Intel or an AMD processor"
	f := testbed.Parallel(t, ocisim.Options{Shapes: shapes})
	for name, want := range map[string]string{e4: "amd", a1: "ampere", amd: "intel", "VM.Standard3.Flex": "intel", shapes[0].Name: ""} {
		claim, _ := f.Launch("1", testbed.Shape(name))
		expect.Equal(t, name, claim.Labels[v1alpha1.LabelInstanceCPUManufacturer], want)
	}
	_, instance := f.Launch("1", in(v1alpha1.LabelInstanceCPUManufacturer, "intel"))
	expect.Equal(t, "the cheapest of Intel's", instance.Shape, "VM.Standard3.Flex")
}

func TestOptionsThatCannotWorkAreReportedWithTheirFix(t *testing.T) {
	f := withNativePods(t)
	f.Sim.AddImage(ocisim.Image{Name: "golden", BaseImageID: f.Sim.AddOKEImages(f.Sim.Cluster().Version, f.Time.Now().AddDate(-1, 0, 0))[0]})
	f.Sim.AddGroup(ocisim.Group{Name: "rdma", ComputeCluster: true})
	f.Sim.AddGroup(ocisim.Group{Name: "off", Inactive: true})
	elsewhere := f.Sim.AddGroup(ocisim.Group{ComputeCluster: true, CompartmentID: ocisim.OtherCompartmentID})
	const pods, custom = "subnetSelectorTerms: [{name: pods}]", "image: {family: Custom, selectorTerms: [{name: golden}]}\nuserData: '#!/bin/sh'\n"
	for fields, want := range map[string]string{
		"platform: {confidential: true, secureBoot: true}":                              "choose one kind",
		"platform: {confidential: true}\ncapacityReservationSelectorTerms: [{name: a}]": "cannot use a capacity reservation",
		"platform: {measuredBoot: true}\nlaunchOptions: {firmware: BIOS}":               "remove launchOptions.firmware",
		"platform: {secureBoot: true}\nimage: {selectorTerms: [{name: golden}]}":        "is a custom image",
		"hugepages: {1Gi: 8000}":                                                                "too small for the hugepages",
		"blockVolumes: [{size: 50Gi, mountPath: data}]":                                         "absolute path",
		`blockVolumes: [{size: 50Gi, mountPath: "/a\nb"}]`:                                      "on one line",
		"blockVolumes: [{size: 50Gi, mountPath: /}]":                                            "would hide files",
		"blockVolumes: [{size: 50Gi, mountPath: /data/../var/lib}]":                             "would hide files",
		"blockVolumes: [{size: 50Gi, mountPath: /etc/oke}]":                                     "would hide files",
		"blockVolumes: [{size: 50Gi, mountPath: /a}, {size: 50Gi, mountPath: /a/}]":             "another volume is mounted there",
		"blockVolumes: [{size: 50Gi, mountPath: /var/lib/containers}]\nlocalNVMe: Ephemeral":    "remove localNVMe",
		"blockVolumes: [{size: 50Gi}]\nlaunchOptions: {consistentVolumeNaming: false}":          "remove launchOptions.consistentVolumeNaming",
		"kubelet: {extraArgs: [--v=2, --MAX_pods=200]}":                                         "kubelet.extraArgs[1] sets --MAX_pods: use kubelet.maxPods",
		"kubelet: {extraArgs: ['--node-labels a=b']}":                                           "the NodePool's spec.template.metadata.labels",
		"kubelet: {extraArgs: ['--v=2 --max-pods=200']}":                                        "not one plain flag",
		"kubelet: {extraArgs: ['--cert-dir=$(reboot)']}":                                        "not one plain flag",
		`postJoinScript: "#cloud-config\n"`:                                                     "move a cloud-config",
		custom + "postJoinScript: date":                                                         "move postJoinScript to its end",
		custom + "hugepages: {2Mi: 1}":                                                          ".PrepareScript",
		"placementGroupSelectorTerms: [{name: 'off'}]":                                          "no active cluster placement group matches",
		"computeClusterSelectorTerms: [{name: rdma}]":                                           "cannot join a compute cluster",
		"computeClusterSelectorTerms: [{id: " + elsewhere + "}]":                                "set compartmentID to " + ocisim.OtherCompartmentID,
		"computeClusterSelectorTerms: [{name: rdma}]\nplacementGroupSelectorTerms: [{name: a}]": "at most one of",
		"podNetwork: {" + pods + ", vnics: [{" + pods + "}]}":                                   "takes the place of",
		"podNetwork: {vnics: [{" + pods + ", ipCount: 64}]}":                                    "has one CIDR block, which allows 32",
		"podNetwork: {vnics: [{" + pods + ", ipCount: 256}, {" + pods + "}]}":                   "OKE allows 256",
		"podNetwork: {vnics: [{" + pods + "}, {subnetSelectorTerms: [{name: gone}]}]}":          "podNetwork.vnics[1].subnetSelectorTerms",
		"podNetwork: {vnics: [{" + pods + "}, {" + pods + "}]}\nflex: {ocpus: [1, 2]}":          "too small for the hugepages, blockVolumes or podNetwork.vnics",
	} {
		if !strings.HasPrefix(fields, "podNetwork") {
			fields += "\npodNetwork: {" + pods + "}"
		}
		if ready := f.Apply(fields).StatusConditions().Root(); !ready.IsFalse() || !strings.Contains(ready.Message, want) {
			t.Errorf("%s: want a NodeClass that is not ready and says %q, got %s and %q", fields, want, ready.Status, ready.Message)
		}
	}
	expect.Equal(t, "launches", len(f.Sim.State().Launches), 0)
}

// OCI may refuse a shape, or its volumes, only because of one NodeClass's options.
func TestARefusalOfAnUncommonLaunchLeavesTheShapeToOtherNodeClasses(t *testing.T) {
	for _, fault := range []ocisim.Fault{{Kind: ocisim.NotPreemptible}, {Kind: ocisim.ShapeNotFound}, {Kind: ocisim.Limit, LimitName: "total-storage-gb"}} {
		t.Run(string(fault.Kind), func(t *testing.T) {
			f := testbed.Parallel(t, ocisim.Options{ADs: 1, Shapes: ocisim.DefaultShapes(e4)})
			f.Ready("platform: {secureBoot: true}", "blockVolumes: [{size: 32Ti}]")
			f.Must(f.Sim.AddFault(fault))
			expect.NoCapacity(t, f.Create(t.Context(), f.Claim("100m", testbed.Spot)))
			expect.Says(t, testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "spot")
			f.Ready()
			expect.Equal(t, "unavailable after the options are gone", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "")
		})
	}
}

// Only some of a shape's hosts run confidential instances.
func TestAShortageOfConfidentialHostsLeavesTheShapeToOtherNodeClasses(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{ADs: 1, Shapes: ocisim.DefaultShapes(e4)})
	f.Ready("platform: {confidential: true}")
	f.Must(f.Sim.SetCapacity(ocisim.Pool{Shape: e4}, 0))
	expect.NoCapacity(t, f.Create(t.Context(), f.Claim("100m")))
	expect.Says(t, testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "on-demand")
	f.Ready()
	expect.Equal(t, "unavailable to an ordinary NodeClass", testbed.UnavailableIn(f.Types()[e4+"-1-4"]), "")
}

func TestASizeNeedsSpareMemoryForPagesOfOneGiB(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4)})
	for pages, want := range map[string]bool{"2Mi: 2560": true, "1Gi: 4": false, "1Gi: 3": true} {
		f.Ready("hugepages: {" + pages + "}")
		expect.Equal(t, "8 GB is offered with "+pages, f.Types()[e4+"-1-8"] != nil, want)
	}
}

func TestSecondaryVNICsAreRefusedWherePodsAreNotVCNNative(t *testing.T) {
	ready := testbed.Parallel(t, ocisim.Options{}).Apply("podNetwork: {vnics: [{subnetSelectorTerms: [{name: pods}]}]}").StatusConditions().Root()
	expect.Equal(t, "the NodeClass is ready", ready.IsTrue(), false)
	expect.Says(t, ready.Message, "remove podNetwork.vnics")
}

func TestWritingOutTheDefaultsOfOptionsChangesNoHash(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{})
	for short, long := range map[string]string{
		"": "platform: {secureBoot: false, smt: true}\nhugepages: {2Mi: 0}\nblockVolumes: []\nkubelet: {extraArgs: []}\npodNetwork: {vnics: []}",
		"blockVolumes: [{size: 1Ti}]\npostJoinScript: \"a\\n\"": "blockVolumes: [{size: 1024Gi, vpusPerGB: 10}]\npostJoinScript: \"\\uFEFFa\\r\\n\"",
	} {
		expect.Equal(t, long, f.Ready(long).Hash(), f.Ready(short).Hash())
	}
}

func zonesOf(t *core.InstanceType) string {
	return strings.Join(slices.Sorted(slices.Values(t.Requirements.Get(corev1.LabelTopologyZone).Values())), " ")
}

func TestPlacementGroupsConfineZonesAndShapes(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4, e5, "BM.GPU.H100.8")})
	second := f.Sim.AddGroup(ocisim.Group{Name: "near", AD: 2})
	third := f.Sim.AddGroup(ocisim.Group{Name: "near", AD: 3, Shapes: []string{e5}})
	class := f.Ready("placementGroupSelectorTerms: [{name: near}]")
	expect.Equal(t, "the status", fmt.Sprint(class.Status.PlacementGroups), fmt.Sprintf("[{%s near PHX-AD-2} {%s near PHX-AD-3}]", second, third))
	expect.Equal(t, "E4's zones", zonesOf(f.Types()[e4+"-1-4"]), "PHX-AD-2")
	expect.Equal(t, "E5's zones", zonesOf(f.Types()[e5+"-1-4"]), "PHX-AD-2 PHX-AD-3")
	_, instance := f.Launch("1", in(corev1.LabelTopologyZone, "PHX-AD-3"))
	expect.Equal(t, "the launch", instance.Request.PlacementGroupID+instance.Request.ComputeClusterID, third)

	cluster := f.Sim.AddGroup(ocisim.Group{Name: "rdma", AD: 2, ComputeCluster: true})
	f.Ready("computeClusterSelectorTerms: [{name: rdma}]")
	expect.Equal(t, "a compute cluster's shapes", launchableShapes(f), "BM.GPU.H100.8")
	_, instance = f.Launch("1")
	expect.Equal(t, "the launch", fmt.Sprint(instance.AD, instance.Request.ComputeClusterID), "2"+cluster)
}

func TestAShortageInsideAGroupIsRememberedForItAlone(t *testing.T) {
	f := testbed.Parallel(t, ocisim.Options{Shapes: ocisim.DefaultShapes(e4)})
	f.Sim.AddGroup(ocisim.Group{Name: "full", Full: true})
	f.Sim.AddGroup(ocisim.Group{Name: "other"})
	f.Ready("placementGroupSelectorTerms: [{name: full}]")
	for _, cpu := range []string{"8", "4", "100m"} {
		expect.NoCapacity(t, f.Create(t.Context(), f.Claim(cpu)))
	}
	for fields, want := range map[string]string{
		"placementGroupSelectorTerms: [{name: full}]": "PHX-AD-1 on-demand, PHX-AD-1 spot", "placementGroupSelectorTerms: [{name: other}]": "", "": "",
	} {
		class := f.Ready(fields)
		expect.Equal(t, fields, testbed.UnavailableIn(f.Types()[e4+"-8-32"]), want)
		expect.Equal(t, fields+" has entries in its status", len(class.Status.UnavailableOfferings) > 0, want != "")
	}
}

func TestANodeDriftsWhenItsGroupOrAVNICsNetworkIsNoLongerSelected(t *testing.T) {
	f := withNativePods(t)
	lo.Must(f.Sim.AddSubnet(ocisim.Subnet{Name: "more"}))
	f.Sim.AddGroup(ocisim.Group{Name: "a"})
	f.Sim.AddGroup(ocisim.Group{Name: "b"})
	apply := func(groups, vnic string) {
		f.Ready("placementGroupSelectorTerms: ["+groups+"]", "podNetwork: {vnics: [{subnetSelectorTerms: [{name: pods}]}, {"+vnic+"}]}")
	}
	const pods = "subnetSelectorTerms: [{name: pods}]"
	apply("{name: a}", pods)
	claim, _ := f.Launch("1")
	f.Join(claim)
	for _, c := range []struct{ groups, vnic, want string }{
		{"{name: b}, {name: a}", "subnetSelectorTerms: [{name: more}, {name: pods}], ipCount: 32", ""},
		{"{name: b}", pods, "PlacementGroupDrifted"},
		{"", pods, "PlacementGroupDrifted"},
		{"{name: a}", "subnetSelectorTerms: [{name: more}]", "SubnetDrifted"},
		{"{name: a}", pods + ", networkSecurityGroupSelectorTerms: [{name: pods}]", "SecurityGroupDrifted"},
		{"{name: a}", pods + ", ipCount: 8", "NodeClassDrifted"},
	} {
		apply(c.groups, c.vnic)
		expect.Equal(t, c.groups+" "+c.vnic, string(lo.Must(f.Provider.IsDrifted(t.Context(), claim))), c.want)
	}
}
