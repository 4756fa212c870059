package garbagecollection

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

// deletionThreshold is how many orphans at once stop their deletion. Lost replies from OCI leave one or two. More suggest
// that the cluster has lost objects.
const deletionThreshold = 5

// applyThreshold returns the orphans that may be removed now. Once it is reached, they are kept until none is left or an
// administrator releases them, so that a restore which is half done does not cost the remaining nodes.
func (c *Collector) applyThreshold(orphans []orphan, listing *instance.Listing, system *corev1.Namespace) []orphan {
	expendable, held := lo.FilterReject(orphans, func(o orphan, _ int) bool { return o.expendable() })
	until, _ := time.Parse(time.RFC3339, system.Annotations[v1alpha1.AnnotationRemoveOrphansUntil])
	// The orphans that reached the threshold may be in a compartment that could not be listed this time.
	stillHeld := (c.keeping || metav1.HasAnnotation(system.ObjectMeta, v1alpha1.AnnotationOrphansHeldSince)) && (len(held) > 0 || listing.Err() != nil)
	if c.keeping = (len(held) >= deletionThreshold || stillHeld) && !c.Clock.Now().Before(until); !c.keeping {
		metrics.OrphansHeld.Set(0)
		// While a compartment that is in use cannot be listed, the count may be too low to reach the threshold.
		return lo.Ternary(listing.CurrentErr() == nil, orphans, expendable)
	}
	if len(held) > 0 {
		c.reportHeld(held, system)
	}
	return expendable
}

// storeKeeping records on kube-system whether orphans are being kept. A restart would otherwise release them, if
// they were below the threshold by then.
func (c *Collector) storeKeeping(ctx context.Context, system *corev1.Namespace) error {
	if c.keeping == metav1.HasAnnotation(system.ObjectMeta, v1alpha1.AnnotationOrphansHeldSince) {
		return nil
	}
	changed := system.DeepCopy()
	if c.keeping {
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, v1alpha1.AnnotationOrphansHeldSince, c.Clock.Now().UTC().Format(time.RFC3339))
	} else {
		delete(changed.Annotations, v1alpha1.AnnotationOrphansHeldSince)
	}
	if err := c.Kube.Patch(ctx, changed, client.MergeFrom(system)); err != nil {
		return fmt.Errorf("recording on the Namespace %s whether orphans are held: %w", system.Name, err)
	}
	return nil
}

func (c *Collector) reportHeld(held []orphan, system *corev1.Namespace) {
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
