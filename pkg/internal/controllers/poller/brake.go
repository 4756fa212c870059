package poller

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/metrics"
)

// manyOrphans is how many orphans at once engage the brake. Lost replies from OCI leave one or two. More suggest that
// the cluster has lost objects, or that another cluster uses its ID.
const manyOrphans = 5

// applyBrake returns the orphans that may be removed now. Once engaged, the brake holds until no orphan is left or an
// administrator releases it, so that a restore which is half done does not cost the remaining nodes.
func (c *Controller) applyBrake(orphans []orphan, listing *instance.Listing, system *corev1.Namespace) []orphan {
	expendable, held := lo.FilterReject(orphans, func(o orphan, _ int) bool { return o.expendable() })
	until, _ := time.Parse(time.RFC3339, system.Annotations[v1alpha1.AnnotationRemoveOrphansUntil])
	// The orphans that engaged the brake may be in a compartment that could not be listed this time.
	stillHeld := c.braking && (len(held) > 0 || listing.Err() != nil)
	if c.braking = (len(held) >= manyOrphans || stillHeld) && !c.Clock.Now().Before(until); !c.braking {
		metrics.OrphansHeld.Set(0)
		// While a compartment that is in use cannot be listed, the count may be too low to engage the brake.
		return lo.Ternary(listing.CurrentErr() == nil, orphans, expendable)
	}
	if len(held) > 0 {
		c.reportHeld(held, system)
	}
	return expendable
}

func (c *Controller) reportHeld(held []orphan, system *corev1.Namespace) {
	metrics.OrphansHeld.Set(float64(len(held)))
	names := lo.Map(held, func(o orphan, _ int) string { return o.Name })
	slices.Sort(names)
	c.Recorder.Publish(events.Event{
		InvolvedObject: system, Type: corev1.EventTypeWarning, Reason: "OrphansHeld", DedupeValues: []string{fmt.Sprint(len(held))},
		Message: fmt.Sprintf("%d instances have this cluster's tag and no NodeClaim, such as %s. So many at once suggest lost objects, or another cluster "+
			"with the same settings.clusterID, so none is drained or terminated. To remove them, run: kubectl annotate --overwrite namespace %s %s=%s",
			len(held), strings.Join(lo.Slice(names, 0, 3), ", "), system.Name,
			v1alpha1.AnnotationRemoveOrphansUntil, c.Clock.Now().Add(time.Hour).UTC().Format(time.RFC3339)),
	})
}
