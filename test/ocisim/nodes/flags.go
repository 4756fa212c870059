package nodes

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

// kubeletFlags holds every value of every flag, in order.
type kubeletFlags map[string][]string

func parseKubeletFlags(text string) (kubeletFlags, error) {
	flags := kubeletFlags{}
	args := strings.Fields(text)
	for i := 0; i < len(args); i++ {
		name, value, joined := strings.Cut(strings.TrimPrefix(args[i], "--"), "=")
		takesValue := slices.Contains(valueFlags, name)
		if !strings.HasPrefix(args[i], "--") || !takesValue && !slices.Contains(switchFlags, name) {
			return nil, fmt.Errorf("unknown flag %q", strings.SplitN(args[i], "=", 2)[0])
		}
		if takesValue && !joined {
			if i++; i == len(args) {
				return nil, fmt.Errorf("--%s needs a value", name)
			}
			value = args[i]
		}
		flags[name] = append(flags[name], value)
	}
	return flags, nil
}

func (f kubeletFlags) last(name string) string {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (f kubeletFlags) number(name string, fallback int) (int, error) {
	if f[name] == nil {
		return fallback, nil
	}
	n, err := strconv.ParseUint(f.last(name), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("--%s is %q, not a whole number", name, f.last(name))
	}
	return int(n), nil
}

// pairs reads a map flag, whose repeats add up.
func (f kubeletFlags) pairs(name, separator string) (map[string]string, error) {
	pairs := map[string]string{}
	for _, pair := range commaList(strings.Join(f[name], ",")) {
		key, value, found := strings.Cut(pair, separator)
		if !found {
			return nil, fmt.Errorf("--%s has a malformed pair %q", name, pair)
		}
		pairs[key] = value
	}
	return pairs, nil
}

func commaList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

func (f kubeletFlags) labels() (map[string]string, error) {
	labels, err := f.pairs("node-labels", "=")
	for key, value := range labels {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return nil, fmt.Errorf("--node-labels has the invalid label %s=%s", key, value)
		}
		if !kubeletMaySet(key) {
			return nil, fmt.Errorf("--node-labels has %s, in a namespace that a kubelet may not set", key)
		}
	}
	return labels, err
}

var kubeletLabels = []string{
	corev1.LabelHostname, corev1.LabelOSStable, corev1.LabelArchStable, betaOS, betaArch, corev1.LabelInstanceType,
	corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
}

func kubeletMaySet(key string) bool {
	namespace, _, qualified := strings.Cut(key, "/")
	within := func(domain string) bool { return strings.HasSuffix("."+namespace, "."+domain) }
	return !qualified || !within("kubernetes.io") && !within("k8s.io") ||
		within("kubelet.kubernetes.io") || within("node.kubernetes.io") || slices.Contains(kubeletLabels, key)
}

func (f kubeletFlags) taints() ([]corev1.Taint, error) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	var taints []corev1.Taint
	for _, spec := range commaList(f.last("register-with-taints")) {
		pair, effect, _ := strings.Cut(spec, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 || !slices.Contains(effects, taint.Effect) || hasTaint(taints, taint) {
			return nil, fmt.Errorf("--register-with-taints has the invalid or repeated taint %q", spec)
		}
		taints = append(taints, taint)
	}
	return taints, nil
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

func (f kubeletFlags) reserved(name string, fallback corev1.ResourceList) (corev1.ResourceList, error) {
	if f[name] == nil {
		return fallback, nil
	}
	pairs, err := f.pairs(name, "=")
	list := corev1.ResourceList{}
	for key, value := range pairs {
		q, err := resource.ParseQuantity(value)
		if err != nil || q.Sign() < 0 || !slices.Contains([]string{"cpu", "memory", "ephemeral-storage", "pid"}, key) {
			return nil, fmt.Errorf("--%s cannot reserve %s=%s", name, key, value)
		}
		list[corev1.ResourceName(key)] = q
	}
	return list, err
}

var evictionSignals = map[string]corev1.ResourceName{
	"memory.available": corev1.ResourceMemory, "nodefs.available": corev1.ResourceEphemeralStorage,
	"nodefs.inodesFree": "", "imagefs.available": "", "imagefs.inodesFree": "", "containerfs.available": "", "containerfs.inodesFree": "",
	"pid.available": "", "allocatableMemory.available": "",
}

// thresholds returns what an eviction flag holds back of the capacity.
func (f kubeletFlags) thresholds(name string, capacity corev1.ResourceList) (corev1.ResourceList, error) {
	pairs, err := f.pairs(name, "<")
	list := corev1.ResourceList{}
	for signal, value := range pairs {
		resourceName, known := evictionSignals[signal]
		q, err := threshold(value, capacity[resourceName])
		if !known || err != nil {
			return nil, fmt.Errorf("--%s has the invalid threshold %s<%s", name, signal, value)
		}
		list[resourceName] = q
	}
	return list, err
}

func threshold(value string, capacity resource.Quantity) (resource.Quantity, error) {
	number, isPercent := strings.CutSuffix(value, "%")
	if !isPercent {
		q, err := resource.ParseQuantity(value)
		if err == nil && q.Sign() <= 0 {
			err = errors.New("a threshold must be positive")
		}
		return q, err
	}
	percent, err := strconv.ParseFloat(number, 64)
	if err != nil || percent < 0 || percent > 100 {
		return resource.Quantity{}, errors.New("a percentage must be between 0 and 100")
	}
	if percent == 100 { // The kubelet takes 100% to mean "off".
		percent = 0
	}
	return *resource.NewQuantity(int64(float64(capacity.Value())*percent/100), resource.BinarySI), nil
}

// checkConsistency refuses the combinations on which a kubelet exits.
func (f kubeletFlags) checkConsistency() error {
	_, softErr := f.thresholds("eviction-soft", nil)
	soft, _ := f.pairs("eviction-soft", "<") // Its error is softErr.
	grace, graceErr := f.pairs("eviction-soft-grace-period", "=")
	high, highErr := f.number("image-gc-high-threshold", 85)
	low, lowErr := f.number("image-gc-low-threshold", 80)
	if err := errors.Join(softErr, graceErr, highErr, lowErr); err != nil {
		return err
	}
	for signal := range soft {
		if grace[signal] == "" {
			return fmt.Errorf("the soft eviction threshold %s has no grace period", signal)
		}
	}
	if high > 100 || low >= high {
		return fmt.Errorf("the image GC thresholds are %d and %d: the low one must be below the high one, and that at most 100", low, high)
	}
	return nil
}
