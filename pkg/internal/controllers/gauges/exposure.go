package gauges

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread/exposure"
)

// mostNamedWorkloads bounds the series of exposedReplicas, whose labels come from the users' own objects.
const mostNamedWorkloads = 50

var (
	exposedReplicas = describe("exposed_workload_replicas",
		fmt.Sprintf("Running replicas of a workload that has all of them on one spot node or in one spot capacity pool. Only the %d largest are named.", mostNamedWorkloads),
		"namespace", "kind", "workload", "cause")
	exposedWorkloads = describe("exposed_workloads", "Workloads that have all running replicas on one spot node or in one spot capacity pool, named or not.", "cause")
)

// collectExposure reports nothing if the pods cannot be read, since a total of zero would say that all is well.
func collectExposure(ctx context.Context, kube client.Reader, claims []*karpv1.NodeClaim, out chan<- prometheus.Metric) {
	census := exposure.NewCensus(claims)
	if census.HasSpotNodes() {
		var pods corev1.PodList
		if err := kube.List(ctx, &pods, client.UnsafeDisableDeepCopy); err != nil {
			return
		}
		census.Add(pods.Items)
	}
	exposed := census.Exposed()
	for _, e := range lo.Slice(exposed, 0, mostNamedWorkloads) {
		out <- prometheus.MustNewConstMetric(exposedReplicas, prometheus.GaugeValue, float64(e.Running), e.Namespace, string(e.Kind), e.Name, string(e.Cause))
	}
	totals := lo.CountValuesBy(exposed, func(e exposure.Exposure) exposure.Cause { return e.Cause })
	for _, cause := range exposure.Causes {
		out <- prometheus.MustNewConstMetric(exposedWorkloads, prometheus.GaugeValue, float64(totals[cause]), string(cause))
	}
}
