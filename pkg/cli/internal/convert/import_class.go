package convert

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
)

// importClass reads what a managed node pool says of its machines, apart from where they are placed.
func importClass(v value) *v1alpha1.OCINodeClassSpec {
	config := v.get("node-config-details")
	spec := &v1alpha1.OCINodeClassSpec{
		CompartmentID:                     v.get("compartment-id").ocid(),
		NetworkSecurityGroupSelectorTerms: termsOf(config.get("nsg-ids").items()...),
		AssignPublicIP:                    hasPublicAddresses(v.get("nodes")),
		Image:                             importImage(v),
		Flex:                              importSize(v),
		BootVolume:                        bootVolume(v.get("node-source-details").get("boot-volume-size-in-gbs"), value{}),
		ComputeClusterSelectorTerms:       termsOf(config.get("compute-cluster-id")),
		SSHAuthorizedKeys:                 lo.Compact(lo.Map(strings.Split(v.get("ssh-public-key").text(), "\n"), func(key string, _ int) string { return strings.TrimSpace(key) })),
		LaunchOptions:                     v1alpha1.LaunchOptions{NetworkType: v.get("network-launch-type").oneOf("E1000", "VFIO", "PARAVIRTUALIZED")},
	}
	spec.BootVolume.KMSKeyID = config.get("kms-key-id").ocid()
	spec.BootVolume.EncryptInTransit = lo.FromPtr(config.get("is-pv-encryption-in-transit-enabled").flag())
	importPodNetwork(spec, config.get("node-pool-pod-network-option-details"), v.get("secondary-vnics"))
	importTags(spec, v, config)
	v.get("primary-vnic").get("security-attributes").drop("there is no such setting")
	return spec
}

// termsOf selects resources by their OCIDs.
func termsOf(ids ...value) []v1alpha1.SelectorTerm {
	distinct := lo.Compact(lo.Uniq(lo.Map(ids, func(id value, _ int) string { return id.ocid() })))
	return lo.Map(distinct, func(id string, _ int) v1alpha1.SelectorTerm { return v1alpha1.SelectorTerm{ID: id} })
}

// hasPublicAddresses goes by the nodes. A node pool has no such setting: OKE gives an address wherever the subnet is public.
func hasPublicAddresses(nodes value) bool {
	if len(nodes.items()) == 0 {
		nodes.note("none is listed to show whether the subnet is public: if it is, set assignPublicIP")
	}
	return slices.ContainsFunc(nodes.items(), func(node value) bool { return node.get("public-ip").text() != "" })
}

func importSize(v value) v1alpha1.Flex {
	shape := v.need("node-shape")
	if strings.HasSuffix(shape.text(), ".Generic") {
		shape.note("generic shapes are not offered, so the NodePool launches nothing until you name the shapes that this one stands for")
	} else if !isBareFlexShape(shape.text()) {
		v.skip("node-shape-config")
		return v1alpha1.Flex{}
	}
	config := v.need("node-shape-config")
	size := v1alpha1.FlexSize{OCPUs: lo.FromPtr(config.need("ocpus").number(1024)), MemoryGB: lo.FromPtr(config.need("memory-in-gbs").number(65536))}
	return v1alpha1.Flex{Sizes: []v1alpha1.FlexSize{size}}
}

// platformImage matches such as Oracle-Linux-8.10-2025.09.16-0, on which a managed node installs OKE's software as it boots.
var platformImage = regexp.MustCompile(`^Oracle-Linux-(\d+)[.\d]*(-[A-Za-z]\w*)*-\d{4}\.\d\d\.\d\d-\d+$`)

func importImage(v value) v1alpha1.Image {
	details, source := v.get("node-source-details"), v.get("node-source")
	id, _ := lo.Find([]value{details.get("image-id"), source.get("image-id"), v.get("node-image-id")}, value.present)
	name := cmp.Or(source.get("source-name").text(), v.get("node-image-name").text())
	details.skip("source-type", "image-id")
	v.skip("node-source", "node-image-id")
	image := v1alpha1.Image{SelectorTerms: termsOf(id)}
	if strings.Contains(strings.ToLower(name), "ubuntu") {
		image.Family = v1alpha1.ImageFamilyUbuntu
	}
	version := v.get("kubernetes-version")
	switch release := platformImage.FindStringSubmatch(name); {
	case !id.present():
		details.note("names no image, so nodes follow OKE's newest")
	case release != nil:
		id.drop("a platform image lacks OKE's software, so nodes follow OKE's newest image of Oracle Linux %s", release[1])
		image = v1alpha1.Image{OSVersion: release[1]}
	case !strings.Contains(name, "-OKE-"):
		id.note("kept, but nodes join only if it was built from one of OKE's images, and they run that image's version of Kubernetes")
	case !strings.Contains(name+"-", "-OKE-"+strings.TrimPrefix(version.text(), "v")+"-"):
		version.drop("nodes run the version that their image has")
	}
	v.skip("kubernetes-version")
	return image
}

func importPodNetwork(spec *v1alpha1.OCINodeClassSpec, options, vnics value) {
	native := options.get("cni-type").oneOf("OCI_VCN_IP_NATIVE", "FLANNEL_OVERLAY") == "OCI_VCN_IP_NATIVE"
	spec.Kubelet.MaxPods = lo.EmptyableToPtr(lo.FromPtr(options.get("max-pods-per-node").number(1024)))
	if !native || len(vnics.items()) == 0 {
		spec.PodNetwork.SubnetSelectorTerms = termsOf(options.get("pod-subnet-ids").items()...)
		spec.PodNetwork.NetworkSecurityGroupSelectorTerms = termsOf(options.get("pod-nsg-ids").items()...)
		vnics.drop("nodes get further VNICs only for VCN-native pods")
		return
	}
	options.dropFields("podNetwork.vnics takes its place", "pod-subnet-ids", "pod-nsg-ids")
	const why = "an entry of podNetwork.vnics has only subnets, security groups and ipCount"
	for _, vnic := range vnics.items() {
		details := vnic.need("create-vnic-details")
		spec.PodNetwork.VNICs = append(spec.PodNetwork.VNICs, v1alpha1.PodVNIC{
			SubnetSelectorTerms: termsOf(details.need("subnet-id")), NetworkSecurityGroupSelectorTerms: termsOf(details.get("nsg-ids").items()...),
			IPCount: lo.FromPtr(details.get("ip-count").number(256)),
		})
		vnic.dropFields(why, "display-name", "nic-index")
		details.dropFields(why, "display-name", "assign-ipv6-ip", "assign-public-ip", "defined-tags", "freeform-tags", "application-resources",
			"ipv6-address-ipv6-subnet-cidr-pair-details", "skip-source-dest-check", "security-attributes")
	}
}

// defaultTags is the namespace in which OCI itself records who made a resource, and when.
const defaultTags = "Oracle-Tags"

func importTags(spec *v1alpha1.OCINodeClassSpec, pool, config value) {
	spec.FreeformTags, spec.DefinedTags = freeformTags(config.get("freeform-tags")), definedTags(config.get("defined-tags"))
	if lo.HasKey(spec.DefinedTags, defaultTags) {
		delete(spec.DefinedTags, defaultTags)
		config.get("defined-tags").get(defaultTags).drop("OCI fills these in for each instance")
	}
	pool.dropFields("they tag the node pool itself, and not its instances", "freeform-tags", "defined-tags", "system-tags")
}

// importMetadata reads the instances' metadata, which holds cloud-init and the kubelet's flags.
func importMetadata(spec *v1alpha1.OCINodeClassSpec, template *nodeTemplate, pool value) {
	metadata := pool.get("node-metadata")
	if pool.field("node-metadata") == nil {
		metadata.note("a list leaves this out, so any taints, kubelet flags and cloud-init are missing: import the output of `oci ce node-pool get`, or read from OCI")
	}
	carryMetadata(spec, metadata, "user_data", "kubelet-extra-args")
	flags := kubeletFlags{&spec.Kubelet, template}
	extra, userData := metadata.get("kubelet-extra-args"), metadata.get("user_data")
	flags.read(extra, extra.raw())
	init := readCloudInit(userData)
	spec.UserData, spec.PostJoinScript = init.beforeJoin, init.afterJoin
	flags.read(userData, strings.Join(init.kubeletArgs, " "))
	if _, err := catalog.ParseKubelet(spec.Kubelet); err != nil {
		metadata.note("the OCINodeClass is not ready until you correct this: %s", strings.ReplaceAll(err.Error(), "\n", "; "))
	}
}
