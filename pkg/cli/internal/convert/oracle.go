package convert

import (
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

func fromOracle(v value) *v1alpha1.OCINodeClassSpec {
	boot := v.get("volumeConfig").get("bootVolumeConfig")
	spec := &v1alpha1.OCINodeClassSpec{
		CompartmentID:                    v.get("nodeCompartmentId").ocid(),
		Image:                            oracleImage(boot.get("imageConfig")),
		Flex:                             v1alpha1.Flex{Sizes: oracleSizes(v.get("shapeConfigs"))},
		BootVolume:                       bootVolume(boot.get("sizeInGBs"), boot.get("vpusPerGB")),
		CapacityReservationSelectorTerms: oracleTerms(v.get("capacityReservationConfigs"), "capacityReservation"),
		Kubelet:                          kubelet(v.get("kubeletConfig")),
		SSHAuthorizedKeys:                v.get("sshAuthorizedKeys").texts(),
		FreeformTags:                     freeformTags(v.get("freeformTags")),
		DefinedTags:                      definedTags(v.get("definedTags")),
		AgentPlugins:                     agentPlugins(v.get("agentList"), v.get("agentPlugins")),
		LaunchOptions:                    launchOptions(v.get("launchOptions"), "consistentVolumeNamingEnabled"),
	}
	spec.BootVolume.KMSKeyID = boot.get("kmsKeyConfig").get("kmsKeyId").ocid()
	spec.BootVolume.EncryptInTransit = lo.FromPtr(boot.get("pvEncryptionInTransit").flag())
	oracleNetwork(spec, v.need("networkConfig"))
	oracleBootstrap(spec, v)
	if len(spec.Flex.Sizes) == 0 {
		v.note("has no shapeConfigs, so flexible shapes get the sizes that its NodePools name, or else the default ones: copy settings.flexibleShapeConfigs from the old chart's values to flex.sizes")
	}
	spec.PlacementGroupSelectorTerms = oracleTerms(v.get("clusterPlacementGroupConfigs"), "clusterPlacementGroup")
	if computeCluster := v.get("computeClusterConfig"); computeCluster.present() {
		spec.ComputeClusterSelectorTerms = []v1alpha1.SelectorTerm{oracleTerm(computeCluster, "computeCluster")}
	}
	return spec
}

func oracleNetwork(spec *v1alpha1.OCINodeClassSpec, v value) {
	primary := v.need("primaryVnicConfig")
	spec.SubnetSelectorTerms, spec.NetworkSecurityGroupSelectorTerms = oracleVNIC(primary)
	spec.AssignPublicIP = lo.FromPtr(primary.get("assignPublicIp").flag())
	for _, vnic := range v.get("secondaryVnicConfigs").items() {
		own := v1alpha1.PodVNIC{IPCount: lo.FromPtr(vnic.get("ipCount").number(256))}
		if own.IPCount&(own.IPCount-1) != 0 {
			vnic.get("ipCount").fail("is %d: use a power of two", own.IPCount)
		}
		own.SubnetSelectorTerms, own.NetworkSecurityGroupSelectorTerms = oracleVNIC(vnic)
		spec.PodNetwork.VNICs = append(spec.PodNetwork.VNICs, own)
		vnic.dropFields("an entry of podNetwork.vnics has only subnets, security groups and ipCount", "assignPublicIp", "nicIndex", "applicationResource")
	}
}

func oracleVNIC(v value) (subnets, groups []v1alpha1.SelectorTerm) {
	v.dropFields("nodes get an IPv6 address exactly when the cluster is dual stack", "assignIpV6Ip", "ipv6AddressIpv6SubnetCidrPairDetails")
	v.dropFields("there is no such setting", "vnicDisplayname", "skipSourceDestCheck", "securityAttributes")
	return []v1alpha1.SelectorTerm{oracleTerm(v.need("subnetConfig"), "subnet")}, oracleTerms(v.get("networkSecurityGroupConfigs"), "networkSecurityGroup")
}

func oracleTerms(list value, kind string) []v1alpha1.SelectorTerm {
	return lo.Map(list.items(), func(item value, _ int) v1alpha1.SelectorTerm { return oracleTerm(item, kind) })
}

// oracleTerm reads a pair such as subnetId and subnetFilter.
func oracleTerm(v value, kind string) v1alpha1.SelectorTerm {
	filter := v.get(kind + "Filter")
	if id := v.get(kind + "Id").ocid(); id != "" {
		filter.drop("%sId is given too", kind)
		return v1alpha1.SelectorTerm{ID: id}
	}
	term := v1alpha1.SelectorTerm{CompartmentID: filter.get("compartmentId").ocid(), Name: filter.get("displayName").text()}
	if term.Name != "" {
		filter.dropFields("a selector term takes a name or tags, and the name was kept", "freeformTags", "definedTags")
	} else if term.Tags = filterTags(filter); len(term.Tags) == 0 {
		v.fail("selects nothing: give %sId, or %sFilter with a displayName or tags", kind, kind)
	}
	return term
}

func filterTags(filter value) map[string]string {
	tags := filter.get("freeformTags").textMap()
	for namespace, keys := range definedTags(filter.get("definedTags")) {
		for key, want := range keys {
			tags[namespace+"."+key] = want
		}
	}
	return tags
}

func oracleImage(v value) v1alpha1.Image {
	var image v1alpha1.Image
	if imageType := v.get("imageType"); imageType.oneOf("OKEImage", "Platform", "Custom") != "OKEImage" {
		imageType.drop("the image must have OKE's installer; for any other, use image.family Custom")
	}
	filter := v.get("imageFilter")
	if id := v.get("imageId").ocid(); id != "" {
		filter.drop("imageId is given too")
		image.SelectorTerms = []v1alpha1.SelectorTerm{{ID: id}}
		return image
	}
	switch os := filter.get("osFilter"); {
	case strings.Contains(strings.ToLower(os.text()), "ubuntu"):
		image.Family = v1alpha1.ImageFamilyUbuntu
	case strings.Contains(strings.ToLower(os.text()), "oracle"):
		image.Family = v1alpha1.ImageFamilyOracleLinux
	default:
		os.drop("the image families are OracleLinux, Ubuntu and Custom")
	}
	if tags := filterTags(filter); len(tags) > 0 {
		image.SelectorTerms = []v1alpha1.SelectorTerm{{Tags: tags, CompartmentID: filter.get("compartmentId").ocid()}}
		filter.get("osVersionFilter").drop("the tags alone select the image, so check that only images of this release have them")
	} else {
		image.OSVersion = filter.get("osVersionFilter").text()
		filter.get("compartmentId").drop("without tags, nodes follow OKE's own images; to use yours, name them in image.selectorTerms")
	}
	return image
}

func oracleBootstrap(spec *v1alpha1.OCINodeClassSpec, v value) {
	carryMetadata(spec, v.get("metadata"), "user_data")
	before, after, whole := v.get("preBootstrapInitScript"), v.get("postBootstrapInitScript"), v.get("metadata").get("user_data")
	if whole.text() != "" && len(spec.Image.SelectorTerms) > 0 {
		useCustom(spec, whole, whole.decoded())
		before.drop("metadata.user_data replaces it")
		after.drop("metadata.user_data replaces it")
		return
	}
	whole.drop("a bootstrap of your own needs image.family Custom, and an image named in image.selectorTerms")
	spec.UserData, spec.PostJoinScript = userData(script{"before-join.sh", before.decoded()}), after.decoded()
}
