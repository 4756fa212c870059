package limits

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/servicelimits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

var (
	limitLabels = []string{"limit", "zone", "compartment"}
	usedRatio   = prometheus.NewDesc(metrics.Prefix+"service_limit_used_ratio", "The share of a service limit or quota that is in use.", limitLabels, nil)
	available   = prometheus.NewDesc(metrics.Prefix+"service_limit_available", "The OCPUs, GB or GPUs that are left of a service limit or quota.", limitLabels, nil)
)

// Gauges reports a Tracker's readings. Only the leader has any.
type Gauges struct{ ServiceLimits *servicelimits.Tracker }

// Describe implements prometheus.Collector.
func (Gauges) Describe(out chan<- *prometheus.Desc) {
	out <- usedRatio
	out <- available
}

// Collect implements prometheus.Collector.
func (g Gauges) Collect(out chan<- prometheus.Metric) {
	for limit, usage := range g.ServiceLimits.All() {
		zone := cmp.Or(limit.Zone, "region")
		out <- prometheus.MustNewConstMetric(available, prometheus.GaugeValue, usage.Available, limit.Name, zone, limit.CompartmentID)
		// A tenancy has a limit of zero for each shape that it has never asked for, which is no cause for an alert.
		if usage.Used+usage.Available > 0 {
			out <- prometheus.MustNewConstMetric(usedRatio, prometheus.GaugeValue, usedShare(usage), limit.Name, zone, limit.CompartmentID)
		}
	}
}
