package poller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// manyOrphans is how many orphans at once engage the brake. Lost replies from OCI leave one or two. More suggest that
// the cluster has lost objects.
const manyOrphans = 5

// applyBrake returns the orphans that may be removed now. Once engaged, the brake holds until no orphan is left or an
// administrator releases it, so that a restore which is half done does not cost the remaining nodes.
func (c *Controller) applyBrake(orphans []orphan, listing *instance.Listing, system *corev1.Namespace) []orphan {
	expendable, held := lo.FilterReject(orphans, func(o orphan, _ int) bool { return o.expendable() })
	until, _ := time.Parse(time.RFC3339, system.Annotations[v1alpha1.AnnotationRemoveOrphansUntil])
	// The orphans that engaged the brake may be in a compartment that could not be listed this time.
	stillHeld := (c.braking || metav1.HasAnnotation(system.ObjectMeta, v1alpha1.AnnotationOrphansHeldSince)) && (len(held) > 0 || listing.Err() != nil)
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

// storeBrake records on kube-system whether the brake is engaged. A restart would otherwise release it, if fewer than
// manyOrphans were left by then.
func (c *Controller) storeBrake(ctx context.Context, system *corev1.Namespace) error {
	if c.braking == metav1.HasAnnotation(system.ObjectMeta, v1alpha1.AnnotationOrphansHeldSince) {
		return nil
	}
	changed := system.DeepCopy()
	if c.braking {
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, v1alpha1.AnnotationOrphansHeldSince, c.Clock.Now().UTC().Format(time.RFC3339))
	} else {
		delete(changed.Annotations, v1alpha1.AnnotationOrphansHeldSince)
	}
	if err := c.Kube.Patch(ctx, changed, client.MergeFrom(system)); err != nil {
		return fmt.Errorf("recording on the Namespace %s whether orphans are held: %w", system.Name, err)
	}
	return nil
}

func (c *Controller) reportHeld(held []orphan, system *corev1.Namespace) {
	metrics.OrphansHeld.Set(float64(len(held)))
	names := lo.Map(held, func(o orphan, _ int) string { return o.Name })
	slices.Sort(names)
	c.Recorder.Publish(events.Event{
		InvolvedObject: system, Type: corev1.EventTypeWarning, Reason: "OrphansHeld", DedupeValues: []string{fmt.Sprint(len(held))},
		Message: fmt.Sprintf("%d instances of this cluster have no NodeClaim, such as %s. So many at once suggest lost objects, "+
			"so none is drained or terminated. To remove them, run: kubectl annotate --overwrite namespace %s %s=%s",
			len(held), strings.Join(lo.Slice(names, 0, 3), ", "), system.Name,
			v1alpha1.AnnotationRemoveOrphansUntil, c.Clock.Now().Add(time.Hour).UTC().Format(time.RFC3339)),
	})
}
