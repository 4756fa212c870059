package replay

import (
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// The defaults of Kubernetes' autoscaler.
const (
	autoscaleEvery    = 15 * time.Second
	tolerance         = 0.1
	scaleDownWindow   = 300
	targetUtilization = 80
)

// readAutoscaler returns the spec of either version of a HorizontalPodAutoscaler, with its default metric filled in.
func readAutoscaler(object *unstructured.Unstructured) (*autoscalingv2.HorizontalPodAutoscalerSpec, error) {
	fields, spec := mapAt(object.Object, "spec"), &autoscalingv2.HorizontalPodAutoscalerSpec{}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, spec)
	if len(spec.Metrics) == 0 {
		percent, _ := fields["targetCPUUtilizationPercentage"].(int64)
		spec.Metrics = []autoscalingv2.MetricSpec{{Resource: &autoscalingv2.ResourceMetricSource{
			Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{AverageUtilization: new(lo.CoalesceOrEmpty(int32(percent), targetUtilization))},
		}}}
	}
	return spec, err
}

// coresPerReplica is the use of CPU that the workload's autoscaler aims for, or zero if it has no such target.
func coresPerReplica(w *workload) float64 {
	for _, metric := range w.autoscaler.Metrics {
		switch source := metric.Resource; {
		case source == nil || source.Name != corev1.ResourceCPU:
		case source.Target.AverageValue != nil:
			return source.Target.AverageValue.AsApproximateFloat64()
		default:
			return w.requests.cores * float64(lo.FromPtr(source.Target.AverageUtilization)) / 100
		}
	}
	return 0
}

// autoscaler follows the documented rule of a HorizontalPodAutoscaler, in scenario time.
type autoscaler struct {
	workload *workload
	// load is the cores that all replicas use together.
	load float64
	// recent has the recommendations within the window that delays a scale-down.
	recent []recommendation
}

type recommendation struct {
	at       time.Duration
	replicas int
}

// decide returns how many replicas the workload should have now.
func (a *autoscaler) decide(now time.Duration, current int) int {
	spec := a.workload.autoscaler
	if current == 0 {
		return 0 // Kubernetes leaves such a workload alone.
	}
	needed, replicas := a.load/coresPerReplica(a.workload), current
	if math.Abs(needed/float64(current)-1) > tolerance {
		replicas = int(math.Ceil(needed - 1e-9)) // A rounding error must not add a replica.
	}
	if a.recent == nil {
		a.recent = []recommendation{{now, current}}
	}
	window := time.Duration(lo.FromPtrOr(lo.FromPtr(lo.FromPtr(spec.Behavior).ScaleDown).StabilizationWindowSeconds, scaleDownWindow)) * time.Second
	a.recent = append(slices.DeleteFunc(a.recent, func(r recommendation) bool { return now-r.at >= window }), recommendation{now, replicas})
	if replicas < current {
		replicas = min(current, lo.Max(lo.Map(a.recent, func(r recommendation, _ int) int { return r.replicas })))
	}
	// One decision at most doubles the workload, or adds four replicas.
	replicas = min(replicas, max(2*current, current+4))
	return max(min(replicas, int(spec.MaxReplicas)), int(lo.FromPtrOr(spec.MinReplicas, 1)))
}
