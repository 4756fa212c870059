package catalog

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

var (
	reservable      = []string{"cpu", "memory", "ephemeral-storage", "pid"}
	evictionSignals = []string{"memory.available", "nodefs.available", "nodefs.inodesFree", "imagefs.available", "imagefs.inodesFree", "pid.available"}
	plainQuantity   = regexp.MustCompile(`^[0-9]{1,15}(\.[0-9]{1,9})?(m|k|[MGT]|[KMGT]i)?$`)
	percentage      = regexp.MustCompile(`^(100|[0-9]{1,2}(\.[0-9]{1,9})?)%$`)
)

// Kubelet is a NodeClass's kubelet settings after checking. Every value is then a plain number, quantity,
// address or flag, so none can carry anything else into a command line.
type Kubelet struct {
	v1alpha1.Kubelet
	kubeReserved, systemReserved corev1.ResourceList
}

// ParseKubelet checks the settings, and reports all that is wrong with them.
func ParseKubelet(in v1alpha1.Kubelet) (Kubelet, error) {
	k := Kubelet{Kubelet: *in.DeepCopy()}
	isThreshold := func(v string) bool { return plainQuantity.MatchString(v) || percentage.MatchString(v) }
	isDuration := func(v string) bool {
		d, err := time.ParseDuration(v)
		return err == nil && d >= 0
	}
	errs := []error{
		tidy("kubeReserved", k.KubeReserved, reservable, plainQuantity.MatchString, "a quantity such as 200m or 1Gi"),
		tidy("systemReserved", k.SystemReserved, reservable, plainQuantity.MatchString, "a quantity such as 200m or 1Gi"),
		tidy("evictionHard", k.EvictionHard, evictionSignals, isThreshold, "a quantity such as 500Mi, or a percentage"),
		tidy("evictionSoft", k.EvictionSoft, evictionSignals, isThreshold, "a quantity such as 500Mi, or a percentage"),
		tidy("evictionSoftGracePeriod", k.EvictionSoftGracePeriod, evictionSignals, isDuration, "a duration such as 90s"),
	}
	for _, signal := range slices.Sorted(maps.Keys(k.EvictionSoft)) {
		if k.EvictionSoftGracePeriod[signal] == "" {
			errs = append(errs, fmt.Errorf("kubelet.evictionSoft has %.40q without a grace period: add it to kubelet.evictionSoftGracePeriod", signal))
		}
	}
	for i, address := range k.ClusterDNS {
		k.ClusterDNS[i] = strings.TrimSpace(address)
		if parsed, err := netip.ParseAddr(k.ClusterDNS[i]); err != nil || parsed.Zone() != "" {
			errs = append(errs, fmt.Errorf("kubelet.clusterDNS has %.40q: give an IP address", address))
		}
	}
	for i, flag := range k.ExtraArgs {
		k.ExtraArgs[i] = strings.TrimSpace(flag)
		if err := CheckKubeletFlag(k.ExtraArgs[i]); err != nil {
			errs = append(errs, fmt.Errorf("kubelet.extraArgs[%d] %w", i, err))
		}
	}
	// The kubelet refuses to start if one threshold is set on the wrong side of the other's default.
	if high, low := lo.FromPtrOr(k.ImageGCHighThresholdPercent, 85), lo.FromPtrOr(k.ImageGCLowThresholdPercent, 80); high <= low {
		errs = append(errs, fmt.Errorf("kubelet.imageGCHighThresholdPercent (%d) must be above imageGCLowThresholdPercent (%d): set both", high, low))
	}
	if err := errors.Join(errs...); err != nil {
		return Kubelet{}, err
	}
	k.kubeReserved, k.systemReserved = quantities(k.KubeReserved), quantities(k.SystemReserved)
	return k, nil
}

// tidy checks a map, and rewrites it without stray spaces and with its keys in the kubelet's spelling.
func tidy(field string, values map[string]string, keys []string, valid func(string) bool, want string) error {
	var errs []error
	for _, given := range slices.Sorted(maps.Keys(values)) {
		value := strings.TrimSpace(values[given])
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, strings.TrimSpace(given)) })
		switch {
		case i < 0:
			errs = append(errs, fmt.Errorf("kubelet.%s has the key %.40q: use one of %s", field, given, strings.Join(keys, ", ")))
		case !valid(value):
			errs = append(errs, fmt.Errorf("kubelet.%s.%s is %.40q: give %s", field, keys[i], value, want))
		default:
			delete(values, given)
			values[keys[i]] = value
		}
	}
	return errors.Join(errs...)
}

func quantities(values map[string]string) corev1.ResourceList {
	return lo.MapEntries(values, func(name, value string) (corev1.ResourceName, resource.Quantity) {
		return corev1.ResourceName(name), resource.MustParse(value)
	})
}

// HardEviction returns the kubelet's default thresholds, overridden by the user's. The kubelet drops all of its
// defaults once any threshold is set, so they have to be repeated.
func (k Kubelet) HardEviction() map[string]string {
	thresholds := map[string]string{"memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%", "imagefs.available": "15%"}
	maps.Copy(thresholds, k.EvictionHard)
	return thresholds
}

// threshold is how much of a capacity a checked eviction threshold holds back.
func threshold(value string, capacity *resource.Quantity) resource.Quantity {
	number, isPercentage := strings.CutSuffix(value, "%")
	if !isPercentage {
		return resource.MustParse(value)
	}
	percent, _ := strconv.ParseFloat(number, 64)
	if percent == 100 {
		// To the kubelet, 100% turns the threshold off.
		return resource.Quantity{}
	}
	return *resource.NewQuantity(int64(float64(capacity.Value())*percent/100)+1, resource.BinarySI)
}
