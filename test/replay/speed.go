package replay

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
	"github.com/karpenter-oci/karpenter-provider-oci/test/lab"
)

// shortestStreamPoll stays within the five reads a second that OCI allows, and that the simulator allows at any speed.
const shortestStreamPoll = 250 * time.Millisecond

// Speed is how many seconds of scenario time pass in a real one.
type Speed int

func (s Speed) real(d time.Duration) time.Duration     { return d / time.Duration(s) }
func (s Speed) scenario(d time.Duration) time.Duration { return d * time.Duration(s) }

// realSeconds is for fields that take only whole seconds. It never rounds a wait down to none.
func (s Speed) realSeconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return max(int64(s.real(d).Round(time.Second)/time.Second), 1)
}

// controllerEnv returns each of the controller's durations at this speed, as NAME=value. A duration starts from its
// default, or from its value among the chart's values in set.
func (s Speed) controllerEnv(set []string) ([]string, error) {
	durations := append(lo.Filter(new(settings.Settings).Declared(), func(d settings.Setting, _ int) bool {
		return strings.HasPrefix(d.ChartValue, "settings.timing.")
	}),
		settings.Setting{Flag: "batch-idle-duration", ChartValue: "settings.batchIdleDuration", Default: "1s"},
		settings.Setting{Flag: "batch-max-duration", ChartValue: "settings.batchMaxDuration", Default: "10s"})
	var env []string
	for _, setting := range durations {
		value := setting.Default
		for pair := range strings.SplitSeq(strings.Join(set, ","), ",") {
			if given, found := strings.CutPrefix(pair, setting.ChartValue+"="); found {
				value = given
			}
		}
		d, err := time.ParseDuration(value)
		if err != nil {
			return nil, fmt.Errorf("%s is %q: write a time with its unit, such as 30s", setting.ChartValue, value)
		}
		if d = s.real(d); setting.Flag == "stream-poll-interval" {
			d = max(d, shortestStreamPoll)
		}
		env = append(env, setting.Env()+"="+d.String())
	}
	return env, nil
}

// durationFields has the paths, by kind, of the durations that are written as text.
var durationFields = map[string][]string{
	"NodePool":     {"spec.disruption.consolidateAfter", "spec.template.spec.expireAfter", "spec.template.spec.terminationGracePeriod"},
	"OCINodeClass": {"spec.disruption.drainBefore"},
	"DrainGroup":   {"spec.settleFor"},
}

// scaled returns a copy of the object whose durations run at this speed.
func (s Speed) scaled(original *unstructured.Unstructured) *unstructured.Unstructured {
	object := original.DeepCopy()
	switch object.GetKind() {
	case "OCINodeClass":
		setDefault(object.Object, new(v1alpha1.OCINodeClassSpec).WithDefaults().Disruption.DrainBefore.Duration.String(), "spec", "disruption", "drainBefore")
	case "Pod":
		s.scalePod(object.Object)
	case "CronJob":
		s.scalePod(mapAt(object.Object, "spec", "jobTemplate", "spec", "template"))
	case "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job":
		s.scalePod(mapAt(object.Object, "spec", "template"))
		s.scaleSeconds(mapAt(object.Object, "spec"), "minReadySeconds")
	}
	for _, path := range durationFields[object.GetKind()] {
		keys := strings.Split(path, ".")
		s.scaleText(mapAt(object.Object, keys[:len(keys)-1]...), keys[len(keys)-1])
	}
	return object
}

func (s Speed) scalePod(pod map[string]any) {
	spec := mapAt(pod, "spec")
	if spec == nil {
		return // The API server reports it.
	}
	for _, key := range []string{lab.StartAfter, lab.RunFor, lab.StopAfter} {
		s.scaleText(mapAt(pod, "metadata", "annotations"), key)
	}
	setDefault(spec, int64(corev1.DefaultTerminationGracePeriodSeconds), "terminationGracePeriodSeconds")
	s.scaleSeconds(spec, "terminationGracePeriodSeconds")
	containers, _ := spec["containers"].([]any)
	for container := range slices.Values(containers) {
		fields, _ := container.(map[string]any)
		s.scaleSeconds(mapAt(fields, "lifecycle", "preStop", "sleep"), "seconds")
	}
}

// scaleText leaves alone what is not a duration, such as Never.
func (s Speed) scaleText(fields map[string]any, key string) {
	text, _ := fields[key].(string)
	if d, err := time.ParseDuration(text); err == nil {
		fields[key] = fmt.Sprintf("%ds", s.realSeconds(d))
	}
}

func (s Speed) scaleSeconds(fields map[string]any, key string) {
	if seconds, ok := fields[key].(int64); ok {
		fields[key] = s.realSeconds(time.Duration(seconds) * time.Second)
	}
}

// mapAt returns the mapping at a path, not a copy, or nil.
func mapAt(fields map[string]any, path ...string) map[string]any {
	for _, key := range path {
		fields, _ = fields[key].(map[string]any)
	}
	return fields
}

func setDefault(fields map[string]any, value any, path ...string) {
	if given, _, _ := unstructured.NestedFieldNoCopy(fields, path...); given == nil {
		_ = unstructured.SetNestedField(fields, value, path...) // The API server reports a parent that is no mapping.
	}
}
