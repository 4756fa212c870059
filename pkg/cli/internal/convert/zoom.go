package convert

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func fromZoom(v value) *v1alpha1.OCINodeClassSpec {
	boot := v.get("bootConfig")
	spec := &v1alpha1.OCINodeClassSpec{
		SubnetSelectorTerms:               zoomTerms(v.need("subnetSelector")),
		NetworkSecurityGroupSelectorTerms: zoomTerms(v.get("securityGroupSelector")),
		Image:                             v1alpha1.Image{SelectorTerms: zoomTerms(v.get("imageSelector"))},
		BootVolume:                        bootVolume(boot.get("bootVolumeSizeInGBs"), boot.get("bootVolumeVpusPerGB")),
		Kubelet:                           kubelet(v.get("kubelet")),
		FreeformTags:                      freeformTags(v.get("freeFormTags")),
		DefinedTags:                       definedTags(v.get("definedTags")),
		AgentPlugins:                      agentPlugins(v.get("agentList")),
		LaunchOptions:                     launchOptions(v.get("launchOptions"), "isConsistentVolumeNamingEnabled"),
	}
	if len(spec.SubnetSelectorTerms) == 0 {
		v.get("subnetSelector").fail("is empty: give a subnet's id or name")
	}
	const nativePods = "oke-native-pod-networking"
	carryMetadata(spec, v.get("metaData"), nativePods)
	if native := v.get("metaData").get(nativePods); lo.FromPtr(native.flag()) {
		spec.PodNetwork = v1alpha1.PodNetwork{
			SubnetSelectorTerms: slices.Clone(spec.SubnetSelectorTerms), NetworkSecurityGroupSelectorTerms: slices.Clone(spec.NetworkSecurityGroupSelectorTerms),
		}
		native.note("became podNetwork, with the nodes' subnets and security groups: change them if pods have their own")
	}
	zoomBootstrap(spec, v)
	v.get("vcnId").drop("names are looked up in the cluster's VCN; select a subnet of another by its id")
	for _, device := range v.get("blockDevices").items() {
		spec.BlockVolumes = append(spec.BlockVolumes, zoomVolume(device))
	}
	v.get("tags").drop("move them to freeformTags, or to definedTags under their namespace")
	v.note("flexible shapes get the default sizes: copy flexCpuConstrainList from the old chart's values to flex.ocpus, and flexCpuMemRatios to flex.memoryPerVCPU")
	return spec
}

func zoomVolume(v value) v1alpha1.BlockVolume {
	size, vpus := v.need("sizeInGBs"), v.get("vpusPerGB")
	gb, volume := lo.FromPtr(size.number(32768)), v1alpha1.BlockVolume{VPUsPerGB: vpus.number(120)}
	if gb < 50 {
		size.note("became 50, which is the least that OCI allows")
	}
	if lo.FromPtr(volume.VPUsPerGB)%10 != 0 {
		vpus.fail("is %d: use 0 to 120 in steps of 10", *volume.VPUsPerGB)
	}
	volume.Size = *resource.NewQuantity(int64(max(gb, 50))<<30, resource.BinarySI)
	return volume
}

func zoomTerms(list value) []v1alpha1.SelectorTerm {
	return lo.Map(list.items(), func(item value, _ int) v1alpha1.SelectorTerm {
		term := v1alpha1.SelectorTerm{Name: item.get("name").text(), CompartmentID: item.get("compartmentId").ocid()}
		if id := item.get("id").ocid(); id != "" {
			item.get("name").drop("id is given too")
			return v1alpha1.SelectorTerm{ID: id}
		}
		if term.Name == "" {
			item.fail("selects nothing: give an id or a name")
		}
		return term
	})
}

func zoomBootstrap(spec *v1alpha1.OCINodeClassSpec, v value) {
	first, own := v.get("preInstallScript"), v.get("userData")
	switch family := v.get("imageFamily"); family.oneOf("OracleOKELinux", "Ubuntu2204", "Custom") {
	case "Custom":
		if own.text() == "" || len(spec.Image.SelectorTerms) == 0 {
			family.fail("is Custom, which needs userData and an imageSelector: add them")
		}
		useCustom(spec, own, own.raw())
		first.drop("with the family Custom, userData is the whole bootstrap")
		return
	case "Ubuntu2204":
		spec.Image.Family = v1alpha1.ImageFamilyUbuntu
		family.note("became Ubuntu, which joins with `oke bootstrap`: the image must be one of OKE's Ubuntu images, or built from one")
	default:
		spec.Image.Family = v1alpha1.ImageFamilyOracleLinux
	}
	spec.UserData = userData(script{"1-pre-install.sh", first.raw()}, script{"2-user-data.sh", own.raw()})
	if own.text() != "" {
		own.note("runs before the node joins: check that it needs no kubelet")
	}
}
