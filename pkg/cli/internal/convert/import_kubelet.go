package convert

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/catalog"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/bootstrap"
)

// kubeletFlags puts each flag of a managed node's kubelet where Karpenter can reckon with it.
type kubeletFlags struct {
	kubelet  *v1alpha1.Kubelet
	template *nodeTemplate
}

var (
	flagName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,60}$`)
	// startupTaint matches the keys of the taints that a node's agent lifts, by the conventions of CNI and CSI plugins and
	// of the Cluster Autoscaler. As an ordinary taint, one would keep Karpenter from launching any node for most pods.
	startupTaint = regexp.MustCompile(`not-ready$|^(startup|ignore)-taint\.cluster-autoscaler\.kubernetes\.io/`)
)

// read takes a command line. A note names a flag and never its value, which may be secret.
func (k kubeletFlags) read(at value, line string) {
	for i, flag := range splitFlags(line) {
		name, text, hasValue := strings.Cut(strings.TrimPrefix(flag, "--"), "=")
		name, text = strings.ReplaceAll(name, "_", "-"), strings.Trim(text, `"'`)
		flag = "--" + name + lo.Ternary(hasValue, "="+text, "")
		switch {
		case !flagName.MatchString(name):
			at.note("not carried over: kubelet flag %d has no plain name, and may stand for taints or other flags: add those by hand", i+1)
		case strings.Contains(text, unknownText):
			at.note("not carried over: the value of the kubelet's --%s is worked out on the node: set it by hand", name)
		case k.setField(at, name, text):
		case catalog.CheckKubeletFlag(flag) != nil:
			at.note("not carried over: the kubelet's --%s %v", name, catalog.CheckKubeletFlag(flag))
		default:
			k.kubelet.ExtraArgs = lo.Union(k.kubelet.ExtraArgs, []string{flag})
		}
	}
}

// setField reports whether the flag has a field, and its value could be put there.
func (k kubeletFlags) setField(at value, name, text string) bool {
	numbers := map[string]**int32{
		"max-pods": &k.kubelet.MaxPods, "pods-per-core": &k.kubelet.PodsPerCore, "eviction-max-pod-grace-period": &k.kubelet.EvictionMaxPodGracePeriod,
		"image-gc-high-threshold": &k.kubelet.ImageGCHighThresholdPercent, "image-gc-low-threshold": &k.kubelet.ImageGCLowThresholdPercent,
	}
	maps := map[string]*map[string]string{
		"kube-reserved": &k.kubelet.KubeReserved, "system-reserved": &k.kubelet.SystemReserved,
		"eviction-hard": &k.kubelet.EvictionHard, "eviction-soft": &k.kubelet.EvictionSoft, "eviction-soft-grace-period": &k.kubelet.EvictionSoftGracePeriod,
	}
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
	switch {
	case numbers[name] != nil:
		n, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return false
		}
		*numbers[name] = new(int32(n))
	case maps[name] != nil:
		*maps[name] = lo.Assign(*maps[name], lo.SliceToMap(items, cutPair))
	case name == "cpu-cfs-quota":
		enforced, err := strconv.ParseBool(lo.CoalesceOrEmpty(text, "true"))
		if err != nil {
			return false
		}
		k.kubelet.CPUCFSQuota = &enforced
	case name == "cluster-dns":
		k.kubelet.ClusterDNS = items
	case name == "node-labels":
		for _, item := range items {
			key, text := cutPair(item)
			k.template.addLabel(at, key, text)
		}
	case name == "register-with-taints":
		for _, item := range items {
			k.addTaint(at, item)
		}
	default:
		return false
	}
	return true
}

// cutPair reads such as cpu=100m, or memory.available<5%.
func cutPair(item string) (key, text string) {
	key, text, _ = strings.Cut(strings.Replace(item, "<", "=", 1), "=")
	return key, text
}

// addTaint reads key=value:Effect, or key:Effect.
func (k kubeletFlags) addTaint(at value, item string) {
	pair, effect, _ := strings.Cut(item, ":")
	key, text, _ := strings.Cut(pair, "=")
	taint := corev1.Taint{Key: key, Value: text, Effect: corev1.TaintEffect(effect)}
	var pool karpv1.NodePool
	pool.Spec.Template.Spec.Taints = []corev1.Taint{taint}
	switch {
	case bootstrap.CheckPool(&pool) != nil:
		at.note("not carried over: the taint %.80q is not valid: write it as key=value:NoSchedule, and add it by hand", key)
	case startupTaint.MatchString(key):
		k.template.startupTaints = withTaint(k.template.startupTaints, taint)
		at.note("the taint %s became a startup taint, which something on the node must lift", key)
	default:
		k.template.taints = withTaint(k.template.taints, taint)
	}
}
