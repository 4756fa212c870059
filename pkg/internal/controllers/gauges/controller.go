// Package gauges reports the state of the fleet as metrics.
package gauges

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

var (
	unavailableOfferings = describe("unavailable_offerings", "Entries in an OCINodeClass's status.unavailableOfferings.", "nodeclass", "cause")
	nodeClassReady       = describe("nodeclass_ready", "1 if the OCINodeClass is Ready, and 0 if not.", "nodeclass")
	fallbackNodes        = describe("fallback_nodes", "On-demand nodes that were launched because spot was unavailable.", "nodepool")
	fallbackCost         = describe("fallback_extra_hourly_cost_dollars", "What those nodes cost an hour beyond their spot price.", "nodepool")
	spotNodes            = describe("spot_nodes", "Spot nodes.", "nodepool")
	spotConcentration    = describe("spot_concentration_ratio", "The share of a NodePool's spot vCPUs that is in its largest capacity pool (shape and zone).", "nodepool")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(metrics.Prefix+name, help, labels, nil)
}

// Controller computes its gauges from the informers' cache at each scrape, so none outlives its object.
type Controller struct {
	Kube   client.Client
	Timing settings.Timing

	elected <-chan struct{}
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	c.elected = m.Elected()
	return crmetrics.Registry.Register(c)
}

// Describe implements prometheus.Collector.
func (*Controller) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{unavailableOfferings, nodeClassReady, fallbackNodes, fallbackCost, spotNodes, spotConcentration, exposedReplicas, exposedWorkloads,
		stormSurvivable, bootSeconds, startSeconds, standbyNodes} {
		out <- desc
	}
}

// Collect implements prometheus.Collector. Only the leader reports, so that sums over the replicas are right.
func (c *Controller) Collect(out chan<- prometheus.Metric) {
	select {
	case <-c.elected:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Timing.RequestTimeout)
	defer cancel()
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	var classes v1alpha1.OCINodeClassList
	if err := c.Kube.List(ctx, &classes); err == nil {
		for i := range classes.Items {
			class := &classes.Items[i]
			gauge(nodeClassReady, lo.Ternary(class.StatusConditions().Root().IsTrue(), 1.0, 0), class.Name)
			collectStandby(class, gauge)
			for cause, n := range lo.CountValuesBy(class.Status.UnavailableOfferings, func(o v1alpha1.UnavailableOffering) string { return o.Cause }) {
				gauge(unavailableOfferings, float64(n), class.Name, cause)
			}
		}
	}
	claims, err := instance.Claims(ctx, c.Kube)
	if err != nil {
		return
	}
	collectExposure(ctx, c.Kube, claims, out)
	for pool, members := range lo.GroupBy(claims, func(claim *karpv1.NodeClaim) string { return claim.Labels[karpv1.NodePoolLabelKey] }) {
		t := tally(members)
		gauge(fallbackNodes, float64(t.fallbackNodes), pool)
		gauge(fallbackCost, t.extraCost, pool)
		gauge(spotNodes, float64(t.spotNodes), pool)
		if vcpus := lo.Values(t.spotVCPUs); lo.Sum(vcpus) > 0 {
			gauge(spotConcentration, float64(lo.Max(vcpus))/float64(lo.Sum(vcpus)), pool)
		}
	}
}

type totals struct {
	fallbackNodes, spotNodes int
	extraCost                float64
	spotVCPUs                map[unavailable.Key]int
}

func tally(claims []*karpv1.NodeClaim) totals {
	t := totals{spotVCPUs: map[unavailable.Key]int{}}
	for _, claim := range claims {
		if !claim.DeletionTimestamp.IsZero() {
			continue
		}
		if spot, err := strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationFallbackFrom], 64); err == nil {
			paid, _ := strconv.ParseFloat(claim.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
			t.fallbackNodes, t.extraCost = t.fallbackNodes+1, t.extraCost+paid-spot
		}
		if labels := claim.Labels; labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot {
			vcpus, _ := strconv.Atoi(labels[v1alpha1.LabelInstanceCPU])
			t.spotNodes++
			t.spotVCPUs[unavailable.PoolOf(claim)] += vcpus
		}
	}
	return t
}
