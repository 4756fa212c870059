package garbagecollection

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// reportUnproven tells of instances that look like orphans and are not provably the cluster's. They are never
// terminated, so if nobody else looks after them they would go on being billed unnoticed.
func (c *Collector) reportUnproven(unproven []oci.Instance, system *corev1.Namespace) {
	metrics.UnprovenInstances.Set(float64(len(unproven)))
	if len(unproven) == 0 {
		return
	}
	ids := slices.Sorted(slices.Values(lo.Map(unproven, func(found oci.Instance, _ int) string { return found.ID })))
	c.Recorder.Publish(events.Event{
		InvolvedObject: system, Type: corev1.EventTypeWarning, Reason: "UnprovenInstances", DedupeValues: []string{fmt.Sprint(len(ids))},
		Message: fmt.Sprintf("%d instances have this cluster's ID in their tags, and nothing proves that it launched them, such as %s. They are left alone. "+
			"They may be clones, or belong to another cluster with the same settings.clusterID. If nothing uses them, terminate them yourself.",
			len(ids), strings.Join(lo.Slice(ids, 0, 3), ", ")),
	})
}
