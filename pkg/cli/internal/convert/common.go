package convert

import (
	"cmp"
	"math"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

func kubelet(v value) v1alpha1.Kubelet {
	v.get("nodeLabels").drop("put them in the NodePool's spec.template.metadata.labels, where the scheduler sees them")
	return v1alpha1.Kubelet{
		ClusterDNS: v.get("clusterDNS").texts(),
		// To the kubelet, 0 asks for the default.
		MaxPods:                     lo.EmptyableToPtr(lo.FromPtr(v.get("maxPods").number(1024))),
		PodsPerCore:                 v.get("podsPerCore").number(1024),
		SystemReserved:              v.get("systemReserved").textMap(),
		KubeReserved:                v.get("kubeReserved").textMap(),
		EvictionHard:                v.get("evictionHard").textMap(),
		EvictionSoft:                v.get("evictionSoft").textMap(),
		EvictionSoftGracePeriod:     v.get("evictionSoftGracePeriod").textMap(),
		EvictionMaxPodGracePeriod:   v.get("evictionMaxPodGracePeriod").number(math.MaxInt32),
		ImageGCHighThresholdPercent: v.get("imageGCHighThresholdPercent").number(100),
		ImageGCLowThresholdPercent:  v.get("imageGCLowThresholdPercent").number(100),
		CPUCFSQuota:                 v.get("cpuCFSQuota").flag(),
		ExtraArgs:                   extraArgs(v.get("extraArgs")),
	}
}

// splitFlags splits a command line into its flags, and joins each to a value that follows it.
func splitFlags(line string) (flags []string) {
	for word := range strings.FieldsSeq(line) {
		switch last := len(flags) - 1; {
		case strings.HasPrefix(word, "-") || last < 0:
			flags = append(flags, "--"+strings.TrimLeft(word, "-"))
		case strings.Contains(flags[last], "="):
			flags[last] += " " + word
		default:
			flags[last] += "=" + word
		}
	}
	return flags
}

func extraArgs(v value) []string {
	return lo.Filter(splitFlags(v.raw()), func(flag string, i int) bool {
		err := catalog.CheckKubeletFlag(flag)
		if err != nil {
			v.note("not carried over: flag %d %v", i+1, err)
		}
		return err == nil
	})
}

func launchOptions(v value, consistentNaming string) v1alpha1.LaunchOptions {
	attachments := []string{"ISCSI", "SCSI", "IDE", "VFIO", "PARAVIRTUALIZED"}
	return v1alpha1.LaunchOptions{
		BootVolumeType:         v.get("bootVolumeType").oneOf(attachments...),
		RemoteDataVolumeType:   v.get("remoteDataVolumeType").oneOf(attachments...),
		Firmware:               v.get("firmware").oneOf("BIOS", "UEFI_64"),
		NetworkType:            v.get("networkType").oneOf("E1000", "VFIO", "PARAVIRTUALIZED"),
		ConsistentVolumeNaming: v.get(consistentNaming).flag(),
	}
}

func bootVolume(sizeGB, vpus value) v1alpha1.BootVolume {
	var boot v1alpha1.BootVolume
	if gb := lo.FromPtr(sizeGB.number(32768)); gb >= 50 {
		boot.Size = resource.NewQuantity(int64(gb)<<30, resource.BinarySI)
	} else if gb > 0 {
		sizeGB.drop("a boot volume has at least 50 GB, which is the default")
	}
	if n := lo.FromPtr(vpus.number(120)); n > 0 && n%10 == 0 {
		boot.VPUsPerGB = n
	} else {
		vpus.drop("a boot volume has 10 to 120 in steps of 10, and 10 is the default")
	}
	return boot
}

func freeformTags(v value) map[string]string {
	tags := v.textMap()
	if extra := len(tags) - bootstrap.RoomForTags; extra > 0 {
		v.note("the provider uses four of OCI's ten freeform tags, so the NodeClass is not ready until you remove %d of these", extra)
	}
	return tags
}

func definedTags(v value) map[string]map[string]string {
	return lo.SliceToMap(v.entries(), func(e entry) (string, map[string]string) { return e.key, e.textMap() })
}

func agentPlugins(lists ...value) []v1alpha1.AgentPlugin {
	names := lo.Uniq(lo.Compact(lo.FlatMap(lists, func(list value, _ int) []string { return list.texts() })))
	return lo.Map(names, func(name string, _ int) v1alpha1.AgentPlugin { return v1alpha1.AgentPlugin{Name: name} })
}

// carryMetadata leaves out the keys that the provider sets itself. The caller has dealt with those that it names.
func carryMetadata(spec *v1alpha1.OCINodeClassSpec, v value, handled ...string) {
	spec.Metadata = map[string]string{}
	for _, e := range v.entries() {
		switch field, own := bootstrap.OwnsKey(e.key); {
		case lo.Contains(handled, strings.ToLower(e.key)):
		case strings.EqualFold(e.key, "ssh_authorized_keys"):
			spec.SSHAuthorizedKeys = append(spec.SSHAuthorizedKeys, lo.Compact(strings.Split(e.text(), "\n"))...)
		case own:
			e.drop("the provider sets this key, from %s", cmp.Or(field, "the cluster"))
		default:
			spec.Metadata[e.key] = e.raw()
		}
	}
}
