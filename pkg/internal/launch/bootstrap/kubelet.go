package bootstrap

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// checkClaim refuses any label or taint that Kubernetes would. Quoting is not enough: OKE's installer splits the
// kubelet's arguments again, so a value must have no space or shell syntax in it at all.
func (n Node) checkClaim() error {
	for key, value := range n.Labels {
		if err := checkPair("label", key, value); err != nil {
			return err
		}
	}
	return checkTaints(n.Taints)
}

// CheckPool refuses a NodePool with a name or taints that no node can have. Core admits some, such as a value with a slash.
func CheckPool(pool *karpv1.NodePool) error {
	spec := &pool.Spec.Template.Spec
	return cmp.Or(checkName(pool.Name), checkTaints(spec.Taints), checkTaints(spec.StartupTaints))
}

// checkName is for the name of a NodePool or a NodeClass, which core makes a label of each NodeClaim.
func checkName(name string) error {
	if len(name) > validation.LabelValueMaxLength {
		return fmt.Errorf("its name has %d characters, and the label that carries it on each node allows %d: create it again under a shorter name", len(name), validation.LabelValueMaxLength)
	}
	return nil
}

func checkTaints(taints []corev1.Taint) error {
	for _, taint := range taints {
		if err := checkPair("taint", taint.Key, taint.Value); err != nil {
			return err
		}
		if !slices.Contains([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}, taint.Effect) {
			return fmt.Errorf("the taint %s has the effect %.40q: use NoSchedule, PreferNoSchedule or NoExecute", taint.Key, taint.Effect)
		}
	}
	return nil
}

func checkPair(kind, key, value string) error {
	if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)); len(problems) > 0 {
		return fmt.Errorf("the %s %.80q=%.80q is not valid: %s", kind, key, value, problems[0])
	}
	return nil
}

// kubeletArgs always passes the reservations, so that the node's allocatable is the one that was predicted.
func (n Node) kubeletArgs() string {
	config := n.Class.Node
	k := config.Kubelet
	args := []string{
		"--register-with-taints=" + n.taints(),
		"--max-pods=" + strconv.Itoa(config.MaxPods(n.Machine)),
		"--kube-reserved=" + reservation(config.KubeReserved(n.Machine)),
		"--system-reserved=" + reservation(config.SystemReserved()),
	}
	add := func(flag, value string) {
		if value != "" {
			args = append(args, "--"+flag+"="+value)
		}
	}
	add("node-labels", n.labels())
	// Oracle Linux's installer has a flag of its own for a single address.
	if dns := n.dns(); len(dns) > 1 || n.Class.Spec.Image.Family != v1alpha1.ImageFamilyOracleLinux {
		add("cluster-dns", strings.Join(dns, ","))
	}
	if len(k.EvictionHard) > 0 {
		add("eviction-hard", pairs(k.HardEviction(), "<"))
	}
	add("eviction-soft", pairs(k.EvictionSoft, "<"))
	add("eviction-soft-grace-period", pairs(k.EvictionSoftGracePeriod, "="))
	add("eviction-max-pod-grace-period", optional(k.EvictionMaxPodGracePeriod))
	add("image-gc-high-threshold", optional(k.ImageGCHighThresholdPercent))
	add("image-gc-low-threshold", optional(k.ImageGCLowThresholdPercent))
	add("cpu-cfs-quota", optional(k.CPUCFSQuota))
	return strings.Join(append(args, k.ExtraArgs...), " ")
}

func (n Node) taints() string {
	// The API server refuses a node that has one key and effect twice.
	taints := lo.UniqBy(append(slices.Clone(n.Taints), karpv1.UnregisteredNoExecuteTaint), func(t corev1.Taint) corev1.Taint {
		return corev1.Taint{Key: t.Key, Effect: t.Effect}
	})
	return strings.Join(lo.Map(taints, func(t corev1.Taint, _ int) string { return t.ToString() }), ",")
}

// labels returns the labels for the kubelet's flag. A kubelet refuses to start if given a label that it may not set on
// its own node, so those are left out. Core adds them at registration.
func (n Node) labels() string {
	within := func(domain, parent string) bool { return domain == parent || strings.HasSuffix(domain, "."+parent) }
	return pairs(lo.PickBy(n.Labels, func(key, _ string) bool {
		domain := karpv1.GetLabelDomain(key)
		return within(domain, "node.kubernetes.io") || within(domain, "kubelet.kubernetes.io") ||
			!within(domain, "kubernetes.io") && !within(domain, "k8s.io")
	}), "=")
}

func reservation(list corev1.ResourceList) string {
	return pairs(lo.MapEntries(list, func(name corev1.ResourceName, q resource.Quantity) (string, string) { return string(name), q.String() }), "=")
}

func pairs(values map[string]string, separator string) string {
	return strings.Join(lo.Map(slices.Sorted(maps.Keys(values)), func(key string, _ int) string { return key + separator + values[key] }), ",")
}

func optional[T int32 | bool](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}
