// Package metrics declares the provider's counters. Every label has a small, fixed set of values, or names a
// NodePool or a shape. Gauges with labels are computed at scrape time by the controllers that own their data.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Prefix starts the name of every metric of the provider.
const Prefix = "karpenter_oci_"

// The counters.
var (
	Launches = counter("launches_total",
		"Launch calls by outcome: Accepted, or the cause of failure. A late failure counts as Accepted and again under its cause.",
		"outcome", "shape", "capacity_type")
	StandbyStarts = counter("standby_starts_total",
		"Starts of standby nodes by outcome: accepted, refused, unanswered, or failed after being accepted.", "outcome")
	Preemptions = counter("preemptions_total",
		"Spot instances reclaimed, by how the provider learned of it: notice or poll.", "source", "shape", "zone")
	StreamMessages = counter("stream_messages_total",
		"Messages read from the event stream: handled, ignored or malformed.", "result")
	Orphans = counter("orphans_terminated_total",
		"Instances terminated because they were the cluster's and had no NodeClaim.")
	APICalls = counter("api_calls_total",
		"Calls to OCI by result: ok, throttled, refused or failed.", "operation", "result")
	APIWait = counter("api_wait_seconds_total",
		"Time that calls to OCI spent waiting for the provider's own rate limit.", "operation")
	PodsMoved = counter("pods_moved_total",
		"Pods moved off their nodes, by the reason and by method: surge, eviction or forced.", "cause", "method")
	PriceRefreshes = counter("price_refreshes_total",
		"Attempts to refresh prices: ok or failed.", "result")
)

// These have no labels, and so are reported from the start.
var (
	Adoptions = counter("adoptions_total",
		"Running nodes that a NodeClaim took over after theirs was lost or restored.").WithLabelValues()
	TerminationsDenied = counter("terminations_denied_total",
		"Attempts to terminate an instance that OCI refused.").WithLabelValues()
	ReleasedPods = Gauge("released_pods",
		"Pods that serve outside their ReplicaSet while their successors start.").WithLabelValues()
	ReleasedPodAge = Gauge("released_pod_age_seconds",
		"How long ago the oldest of them was released.").WithLabelValues()
	OrphansHeld = Gauge("orphans_held",
		"Instances without a NodeClaim that are kept because there were many at once.").WithLabelValues()
	UnprovenInstances = Gauge("unproven_instances",
		"Instances that have the cluster's ID in their tags and are left alone, because they are not provably its own.").WithLabelValues()
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(crmetrics.Registry).NewCounterVec(prometheus.CounterOpts{Name: Prefix + name, Help: help}, labels)
}

// Gauge registers a gauge with the labels.
func Gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(crmetrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: Prefix + name, Help: help}, labels)
}
