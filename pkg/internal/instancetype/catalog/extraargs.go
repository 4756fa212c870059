package catalog

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// plainFlag has nothing that a shell or systemd would read. OKE's installer splits the kubelet's arguments again and
// writes them into a unit, so quoting would not protect them.
var plainFlag = regexp.MustCompile(`^--([A-Za-z][A-Za-z0-9_-]*)(=[A-Za-z0-9_.,:=/@+*-]*)?$`)

const (
	setByInstaller   = "remove it, since OKE's installer sets it and the node would not register"
	spoilsPrediction = "remove it, since the node's resources could not be predicted"
)

// reservedFlags would make the prediction of a node's resources, or its registration, wrong. Each has the fix.
var reservedFlags = map[string]string{
	"max-pods":                      "use kubelet.maxPods",
	"pods-per-core":                 "use kubelet.podsPerCore",
	"kube-reserved":                 "use kubelet.kubeReserved",
	"system-reserved":               "use kubelet.systemReserved",
	"reserved-cpus":                 "use kubelet.systemReserved",
	"reserved-memory":               "use kubelet.systemReserved",
	"eviction-hard":                 "use kubelet.evictionHard",
	"eviction-soft":                 "use kubelet.evictionSoft",
	"eviction-soft-grace-period":    "use kubelet.evictionSoftGracePeriod",
	"eviction-max-pod-grace-period": "use kubelet.evictionMaxPodGracePeriod",
	"image-gc-high-threshold":       "use kubelet.imageGCHighThresholdPercent",
	"image-gc-low-threshold":        "use kubelet.imageGCLowThresholdPercent",
	"cpu-cfs-quota":                 "use kubelet.cpuCFSQuota",
	"cluster-dns":                   "use kubelet.clusterDNS",
	"node-labels":                   "use the NodePool's spec.template.metadata.labels",
	"register-with-taints":          "use the NodePool's taints or startupTaints",
	"root-dir":                      "use localNVMe, or blockVolumes with the mountPath " + KubeletDir,
	"config":                        "use the fields of kubelet, or further flags",
	"config-dir":                    "use the fields of kubelet, or further flags",

	"register-node": setByInstaller, "provider-id": setByInstaller, "cloud-provider": setByInstaller, "hostname-override": setByInstaller,
	"node-ip": setByInstaller, "kubeconfig": setByInstaller, "bootstrap-kubeconfig": setByInstaller,

	"local-storage-capacity-isolation": spoilsPrediction, "experimental-allocatable-ignore-eviction": spoilsPrediction,
}

// CheckKubeletFlag says why a flag cannot be in kubelet.extraArgs. The error never quotes the value, which may be secret.
func CheckKubeletFlag(flag string) error {
	name, _, _ := strings.Cut(strings.TrimLeft(flag, "-"), "=")
	name, _, _ = strings.Cut(name, " ")
	// The kubelet reads an underscore in a flag's name as a dash.
	if fix, reserved := reservedFlags[strings.ToLower(strings.ReplaceAll(name, "_", "-"))]; reserved {
		return fmt.Errorf("sets --%s: %s", name, fix)
	}
	if !plainFlag.MatchString(flag) {
		return errors.New("is not one plain flag: write it as --name=value, with only letters, digits and _.,:=/@+*- in the value")
	}
	return nil
}
