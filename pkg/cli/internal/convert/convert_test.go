package convert

import (
	"encoding/base64"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	overlayv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	oracleSubnet = "networkConfig: {primaryVnicConfig: {subnetConfig: {subnetId: ocid1.subnet.a}}}"
	zoomSubnet   = "subnetSelector: [{id: ocid1.subnet.a}]"
	ourSubnet    = "subnetSelectorTerms: [{id: ocid1.subnet.a}]"
)

// oracleClass and zoomClass have their first field on line 5.
func oracleClass(fields ...string) string {
	return "apiVersion: oci.oraclecloud.com/v1beta1\nkind: OCINodeClass\nmetadata: {name: c}\nspec:\n  " + strings.Join(fields, "\n  ") + "\n"
}

func zoomClass(fields ...string) string {
	return "apiVersion: karpenter.k8s.oracle/v1alpha1\nkind: OciNodeClass\nmetadata: {name: c}\nspec:\n  " + strings.Join(fields, "\n  ") + "\n"
}

func nodePool(group, labels, taints, requirements string) string {
	return fmt.Sprintf("apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: p}\nspec:\n  template:\n    metadata: {labels: {%s}}\n    spec:\n"+
		"      nodeClassRef: {group: %s, kind: K, name: c}\n      taints: [%s]\n      requirements: [%s]\n", labels, group, taints, requirements)
}

func run(t *testing.T, input string) (Result, []manifest.Object) {
	t.Helper()
	result, err := Convert(strings.NewReader(input), "")
	if err != nil {
		t.Fatal(err)
	}
	return result, lo.Must(manifest.Read(strings.NewReader(string(result.YAML))))
}

func decode[T any](t *testing.T, o manifest.Object) (typed T) {
	t.Helper()
	if err := o.Decode(&typed); err != nil {
		t.Fatal(err)
	}
	return typed
}

// expectLost checks that exactly the fields with these last names are reported as not carried over.
func expectLost(t *testing.T, result Result, want ...string) {
	t.Helper()
	got := lo.FilterMap(result.Notes, func(n Note, _ int) (string, bool) {
		return n.Path[strings.LastIndex(n.Path, ".")+1:], strings.HasPrefix(n.Message, "not carried over")
	})
	if !lo.ElementsMatch(got, want) {
		t.Errorf("want %v named as lost, got %v", want, result.Notes)
	}
}

func TestEveryFieldOfANodeClassIsCarriedOrNamed(t *testing.T) {
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	for name, c := range map[string]struct {
		input      string
		want, lost []string
	}{
		"Oracle": {
			oracleClass("nodeCompartmentId: ocid1.compartment.a", "sshAuthorizedKeys: [one]", "metadata: {a: 1, ssh_authorized_keys: two, oke-max-pods: '9'}",
				"freeformTags: {a: 'no'}", "definedTags: {ns: {k: v}}", "agentList: [Bastion]", "preBootstrapInitScript: "+encoded("echo hi\r\n"),
				"shapeConfigs: [{ocpus: 2, memoryInGbs: 16, baselineOcpuUtilization: BASELINE_1_8}, {ocpus: 1, memoryInGbs: 3, baselineOcpuUtilization: BASELINE_1_1}]",
				"volumeConfig: {bootVolumeConfig: {sizeInGBs: 1024, vpusPerGB: 0, pvEncryptionInTransit: true, kmsKeyConfig: {kmsKeyId: ocid1.key.a},",
				"  imageConfig: {imageType: OKEImage, imageFilter: {osFilter: Canonical Ubuntu, osVersionFilter: '24', definedTags: {ns: {k: v}}}}}}",
				"networkConfig:", "  primaryVnicConfig: {assignPublicIp: true, assignIpV6Ip: true, skipSourceDestCheck: false, subnetConfig: {subnetFilter: {displayName: w, compartmentId: ocid1.compartment.n, freeformTags: {a: b}}},",
				"    networkSecurityGroupConfigs: [{networkSecurityGroupId: ocid1.nsg.a}]}",
				"  secondaryVnicConfigs: [{ipCount: 16, subnetConfig: {subnetFilter: {freeformTags: {role: pods}}}}, {nicIndex: 1, subnetConfig: {subnetId: ocid1.subnet.b}}]",
				"capacityReservationConfigs: [{capacityReservationFilter: {displayName: r}}]", "postBootstrapInitScript: "+encoded("date\n"),
				"launchOptions: {networkType: vfio, consistentVolumeNamingEnabled: false}", "kubeletConfig: {maxPods: 0, podsPerCore: 8, extraArgs: '-v 2 --max-pods=9  --fail-swap-on --port=1', maxPod: 3}"),
			[]string{
				"compartmentID: ocid1.compartment.a", "sshAuthorizedKeys: [one, two]", "metadata: {a: '1'}", "freeformTags: {a: 'no'}", "definedTags: {ns: {k: v}}",
				"agentPlugins: [{name: Bastion}]", `userData: "#!/usr/bin/env bash\necho hi\n"`, "flex: {sizes: [{ocpus: 2, memoryGB: 16, baseline: BASELINE_1_8}, {ocpus: 1, memoryGB: 3}]}",
				"bootVolume: {size: 1Ti, encryptInTransit: true, kmsKeyID: ocid1.key.a}", "image: {family: Ubuntu, selectorTerms: [{tags: {ns.k: v}}]}",
				"assignPublicIP: true", "subnetSelectorTerms: [{name: w, compartmentID: ocid1.compartment.n}]", "networkSecurityGroupSelectorTerms: [{id: ocid1.nsg.a}]",
				"podNetwork: {vnics: [{subnetSelectorTerms: [{tags: {role: pods}}], ipCount: 16}, {subnetSelectorTerms: [{id: ocid1.subnet.b}]}]}", `postJoinScript: "date\n"`,
				"capacityReservationSelectorTerms: [{name: r}]",
				"launchOptions: {networkType: VFIO, consistentVolumeNaming: false}", "kubelet: {podsPerCore: 8, extraArgs: [--v=2, --fail-swap-on, --port=1]}",
			},
			[]string{"oke-max-pods", "vpusPerGB", "osVersionFilter", "assignIpV6Ip", "freeformTags", "nicIndex", "extraArgs", "maxPod"},
		},
		"Oracle in placement groups": {
			oracleClass(oracleSubnet, "clusterPlacementGroupConfigs: [{clusterPlacementGroupId: ocid1.clusterplacementgroup.a}, {clusterPlacementGroupFilter: {displayName: b}}]"),
			[]string{ourSubnet, "placementGroupSelectorTerms: [{id: ocid1.clusterplacementgroup.a}, {name: b}]"},
			nil,
		},
		"Oracle in a compute cluster": {
			oracleClass(oracleSubnet, "computeClusterConfig: {computeClusterFilter: {displayName: rdma}}"),
			[]string{ourSubnet, "computeClusterSelectorTerms: [{name: rdma}]"},
			nil,
		},
		"Oracle on one release, with a size that names no memory": {
			oracleClass(oracleSubnet, "volumeConfig: {bootVolumeConfig: {imageConfig: {imageFilter: {osFilter: Oracle Linux, osVersionFilter: 9}}}}",
				"shapeConfigs: [{ocpus: 2}, {ocpus: 2, baselineOcpuUtilization: BASELINE_1_8}]"),
			[]string{ourSubnet, "image: {family: OracleLinux, osVersion: '9'}", "flex: {sizes: [{ocpus: 2, memoryGB: 32}, {ocpus: 2, memoryGB: 4, baseline: BASELINE_1_8}]}"},
			nil,
		},
		"Oracle with its own bootstrap": {
			oracleClass(oracleSubnet, "volumeConfig: {bootVolumeConfig: {imageConfig: {imageId: ocid1.image.a}}}", "metadata: {user_data: "+encoded("#!/bin/sh\n{{x")+"}", "postBootstrapInitScript: aGk="),
			[]string{ourSubnet, "image: {family: Custom, selectorTerms: [{id: ocid1.image.a}]}", `userData: "#!/bin/sh\n{{\"{{\"}}x"`},
			[]string{"postBootstrapInitScript"},
		},
		"Zoom": {
			zoomClass(zoomSubnet, "vcnId: v", "securityGroupSelector: [{name: g}]", "imageFamily: Ubuntu2204", "imageSelector: [{name: i, compartmentId: ocid1.compartment.i}]",
				"bootConfig: {bootVolumeSizeInGBs: 60, bootVolumeVpusPerGB: 20}", "blockDevices: [{sizeInGBs: 50}, {sizeInGBs: 200, vpusPerGB: 0}]", "tags: {a: b}", "freeFormTags: {c: d}", "agentList: [Bastion, Bastion]",
				"metaData: {oke-native-pod-networking: 'true'}", `userData: "#cloud-config\n"`, "launchOptions: {isConsistentVolumeNamingEnabled: true}", "kubelet: {cpuCFSQuota: false}"),
			[]string{
				ourSubnet, "networkSecurityGroupSelectorTerms: [{name: g}]", "image: {family: Ubuntu, selectorTerms: [{name: i, compartmentID: ocid1.compartment.i}]}",
				"bootVolume: {size: 60Gi, vpusPerGB: 20}", "freeformTags: {c: d}", "agentPlugins: [{name: Bastion}]", `userData: "#cloud-config\n"`,
				"podNetwork: {" + ourSubnet + ", networkSecurityGroupSelectorTerms: [{name: g}]}", "launchOptions: {consistentVolumeNaming: true}", "kubelet: {cpuCFSQuota: false}",
				"blockVolumes: [{size: 50Gi}, {size: 200Gi, vpusPerGB: 0}]",
			},
			[]string{"vcnId", "tags"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, objects := run(t, c.input)
			var want v1alpha1.OCINodeClassSpec
			lo.Must0(yaml.UnmarshalStrict([]byte(strings.Join(c.want, "\n")), &want))
			if got := decode[v1alpha1.OCINodeClass](t, objects[0]).Spec; !reflect.DeepEqual(got, want) {
				t.Errorf("got\n%s\nwant\n%s", result.YAML, lo.Must(yaml.Marshal(want)))
			}
			expectLost(t, result, c.lost...)
		})
	}
}

func TestNodePoolsSelectWhatTheyDid(t *testing.T) {
	const (
		both   = "{key: oci.oraclecloud.com/oke-is-preemptible, effect: NoSchedule}, {key: nvidia.com/gpu, effect: NoSchedule}"
		byType = "key: node.kubernetes.io/instance-type"
	)
	for _, c := range []struct{ group, labels, taints, requirements, want string }{
		{zoomGroup, "", "", "{key: karpenter.sh/capacity-type, operator: In, values: [preemptible, spot]}", "capacity-type In [spot]"},
		{zoomGroup, "karpenter.sh/capacity-type: preemptible, tier: a", "", "", "capacity-type In [spot]"},
		{zoomGroup, "", "", "{" + byType + ", operator: In, values: [A.Flex, VM.Standard2.4]}", "instance-shape In [A.Flex VM.Standard2.4]"},
		{zoomGroup, "", "", "{key: karpenter.k8s.oracle/instance-memory, operator: Gt, values: [4096]}", "instance-memory Gt [4096]"},
		{zoomGroup, "", "", "{key: karpenter.k8s.oracle/instance-gpu, operator: In, values: ['0']}", "instance-gpu-count DoesNotExist []"},
		{zoomGroup, "", "", "{key: karpenter.k8s.oracle/is-flexible, operator: In, values: ['true']}", ""},
		{oracleGroup, "", both, "{key: topology.kubernetes.io/zone, operator: In, values: ['Uocm:PHX-AD-1']}", "zone In [PHX-AD-1]"},
		{oracleGroup, "", both, "{" + byType + ", operator: In, values: [E.Flex.2o.32g.1_2b, X.A1.Flex.3o.9g.1_1b]}", "instance-type In [E.Flex-2-32-1_2 X.A1.Flex-3-9]"},
		{oracleGroup, "", both, "{" + byType + ", operator: NotIn, values: [E.Flex.2o.32g.1_1b, A.Flex]}", "instance-type NotIn [E.Flex-2-32]; instance-shape NotIn [A.Flex]"},
		{oracleGroup, "oci.oraclecloud.com/gpu-shape: 'true'", both, "", "instance-gpu-count Exists []"},
		{oracleGroup, "", both, "{key: oci.oraclecloud.com/baremetal-shape, operator: NotIn, values: ['true']}", "instance-bare-metal In [false]"},
		{zoomGroup, "", "", "{key: karpenter.sh/capacity-type, operator: In, values: [on-demand, spot]}", "capacity-type In [on-demand]"},
		{oracleGroup, "", "{key: nvidia.com/gpu, effect: NoSchedule}, {key: oci.oraclecloud.com/oke-is-preemptible, effect: PreferNoSchedule}", "{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}", "capacity-type In [spot on-demand]; capacity-type NotIn [spot]"},
		{oracleGroup, "", "{key: oci.oraclecloud.com/oke-is-preemptible, effect: NoSchedule}", "{" + byType + ", operator: In, values: [VM.GPU3.1, VM.Standard2.4]}", "instance-type In [VM.GPU3.1 VM.Standard2.4]; instance-gpu-count DoesNotExist []"},
		{oracleGroup, "", "", "", "capacity-type NotIn [spot]; instance-gpu-count DoesNotExist []"},
	} {
		_, objects := run(t, nodePool(c.group, c.labels, c.taints, c.requirements))
		template := decode[karpv1.NodePool](t, objects[0]).Spec.Template
		got := strings.Join(lo.Map(template.Spec.Requirements, func(r requirement, _ int) string {
			_, key, _ := strings.Cut(r.Key, "/")
			return fmt.Sprint(key, " ", r.Operator, " ", r.Values)
		}), "; ")
		ref := karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: "OCINodeClass", Name: "c"}
		if got != c.want || *template.Spec.NodeClassRef != ref || len(template.Labels) != strings.Count(c.labels, "tier") || len(template.Spec.Taints) != strings.Count(c.taints, "key") {
			t.Errorf("%+v gave %q in %+v", c, got, template)
		}
	}
}

func TestOnlyUserDataWithoutAFirstLineIsTakenForBash(t *testing.T) {
	for text, want := range map[string]string{
		"#cloud-boothook\necho a": "#cloud-boothook\necho a", "## template: jinja\n#cloud-config": "## template: jinja\n#cloud-config",
		"echo a": "#!/usr/bin/env bash\necho a",
	} {
		if got := userData(script{"before.sh", text}); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestOtherKindsPassThroughInOrder(t *testing.T) {
	const pod = "# mine\napiVersion:   v1\nkind: Pod\nspec: {nodeSelector: {oci.oraclecloud.com/instance-shape: x}}  # stays\n"
	foreign := nodePool("karpenter.k8s.aws", "", "", "")
	result, objects := run(t, pod+"---\n"+zoomClass(zoomSubnet)+"---\n"+foreign)
	if objects[0].Text != pod || objects[1].Kind != "OCINodeClass" || objects[2].Text != foreign {
		t.Errorf("got\n%s", result.YAML)
	}
	if note := result.Notes[0]; note.Line != 4 || !strings.Contains(note.Message, "use "+v1alpha1.LabelInstanceShape) {
		t.Errorf("the pod's old label is not named: %v", result.Notes)
	}
}

func TestBareFlexShapeInAWorkloadIsPointedAt(t *testing.T) {
	result, _ := run(t, "apiVersion: v1\nkind: Pod\nmetadata: {labels: {shape: C.Flex}}\nspec:\n  nodeSelector: {beta.kubernetes.io/instance-type: A.Flex}\n"+
		"  terms: [{key: node.kubernetes.io/instance-type, values: [VM.Standard2.4, B.Flex]}]\n")
	if notes := result.Notes; len(notes) != 2 || !strings.Contains(notes[0].Message, "A.Flex: select it with") || !strings.Contains(notes[1].Message, "B.Flex") {
		t.Errorf("got the notes %v", notes)
	}
}

func TestNodeOverlaySelectsWhatItDid(t *testing.T) {
	overlay := func(name, requirements string) string {
		return "---\napiVersion: karpenter.sh/v1alpha1\nkind: NodeOverlay\nmetadata: {name: " + name + "}\nspec: {priceAdjustment: -10%, requirements: [" + requirements + "]}\n"
	}
	for old, want := range map[string]string{
		"{key: node.kubernetes.io/instance-type, operator: In, values: [E.Flex]}":             "o-v2 karpenter.k8s.oci/instance-shape [E.Flex]",
		"{key: node.kubernetes.io/instance-type, operator: In, values: [E.Flex.5o.35g.1_1b]}": "o-v2 node.kubernetes.io/instance-type [E.Flex-5-35]",
		"{key: oci.oraclecloud.com/instance-shape, operator: In, values: [E.Flex]}":           "o-v2 karpenter.k8s.oci/instance-shape [E.Flex]",
		"{key: karpenter.sh/nodepool, operator: In, values: [p, another]}":                    "o-v2 karpenter.sh/nodepool [p-v2 another]",
		"{key: kubernetes.io/arch, operator: In, values: [arm64]}":                            "o kubernetes.io/arch [arm64]",
		"{key: karpenter.sh/capacity-type, operator: Exists}":                                 "o karpenter.sh/capacity-type []",
	} {
		result := lo.Must(Convert(strings.NewReader(overlay("o", old)+"---\n"+nodePool(oracleGroup, "", "", "")), "-v2"))
		got := decode[overlayv1alpha1.NodeOverlay](t, lo.Must(manifest.Read(strings.NewReader(string(result.YAML))))[0])
		if r := got.Spec.Requirements[0]; fmt.Sprint(got.Name, " ", r.Key, " ", r.Values) != want || *got.Spec.PriceAdjustment != "-10%" {
			t.Errorf("%s became\n%s", old, result.YAML)
		}
	}
}

func TestAMisspelledKindOfAPeerIsNamed(t *testing.T) {
	result, _ := run(t, strings.Replace(zoomClass(zoomSubnet), "OciNodeClass", "OciNodeClas", 1))
	if len(result.Notes) != 1 || result.Notes[0].Path != "kind" {
		t.Errorf("got the notes %v", result.Notes)
	}
}

func TestWhatTheServerWroteIsRemoved(t *testing.T) {
	input := strings.Replace(zoomClass(zoomSubnet), "{name: c}", "{name: c, uid: u, resourceVersion: '7', finalizers: [f], labels: {a: b}, annotations: {karpenter.k8s.oracle/ocinodeclass-hash: h}}", 1)
	result, _ := run(t, input+"status: {images: []}\n")
	if text := string(result.YAML); !strings.Contains(text, "metadata: {name: c, labels: {a: b}}\n") || strings.Contains(text, "status") {
		t.Errorf("got\n%s", text)
	}
}
