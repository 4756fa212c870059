package instance

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// Loss is a claim whose instance is ending, or is of no use.
type Loss struct {
	Claim *karpv1.NodeClaim
	// Deadline is when its pods must be gone, whatever protects them.
	Deadline time.Time
	// Announced says that the instance runs until the deadline, so that there is time to evacuate it.
	Announced       bool
	Reason, Message string
}

// writeTimeout keeps a claim whose write hangs, in a webhook for example, from delaying the next notice for long.
const writeTimeout = 3 * time.Second

// ReasonPreempted is the Reason of a spot instance that OCI reclaims.
const ReasonPreempted = "Preempted"

// Reclaimer removes claims whose instances are ending or unusable. Waiting would not save those instances, so it
// bypasses disruption budgets, drain groups and node repair.
type Reclaimer struct {
	Kube     client.Client
	Live     client.Reader
	Cache    *unavailable.Cache
	Recorder events.Recorder
	Clock    clock.PassiveClock
}

// StartCooldown keeps launches out of the capacity pool of a spot claim that OCI is reclaiming, and returns a sentence for
// the claim's event. When several claims are preempted together, call it for all of them before HandleLosses. Otherwise
// the first replacement could be launched into a capacity pool whose cooldown has not begun.
func (r Reclaimer) StartCooldown(claim *karpv1.NodeClaim, source string) string {
	shape, zone := claim.Labels[v1alpha1.LabelInstanceShape], claim.Labels[corev1.LabelTopologyZone]
	cooldown, news := r.Cache.Preempted(unavailable.PoolOf(claim), claim.Status.ProviderID)
	if news {
		metrics.Preemptions.WithLabelValues(source, shape, zone).Inc()
	}
	text := fmt.Sprintf("Spot %s in %s is in a cooldown until %s (%s).", shape, zone, cooldown.Until.UTC().Format(time.RFC3339), cooldown.Cause)
	if all, cooling := r.Cache.View().AllSpotCooldown(); cooling {
		text += fmt.Sprintf(" All spot is in a cooldown until %s.", all.Until.UTC().Format(time.RFC3339))
	}
	return text
}

// HandleLosses begins to evacuate the claims whose loss is announced, and deletes the others, all at once. Core drains a
// deleted claim's node and launches for its pods. The errors are in the order of the losses.
func (r Reclaimer) HandleLosses(ctx context.Context, losses []Loss) []error {
	return loop.InParallel(ctx, writeTimeout, losses, func(ctx context.Context, loss Loss) error {
		if err := client.IgnoreNotFound(r.handle(ctx, loss)); err != nil {
			return fmt.Errorf("giving up NodeClaim %s: %w", loss.Claim.Name, err)
		}
		return nil
	})
}

func (r Reclaimer) handle(ctx context.Context, loss Loss) error {
	claim := loss.Claim.DeepCopy()
	r.Recorder.Publish(events.Event{
		InvolvedObject: loss.Claim, Type: corev1.EventTypeWarning, Reason: loss.Reason, Message: loss.Message, DedupeValues: []string{string(claim.UID)},
	})
	if loss.Reason == ReasonPreempted {
		// Cooldowns are saved in the NodeClass's status, but only a moment later. If the controller dies before that, the
		// next one restores the cooldown from this annotation.
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationPreempted, "true")
		if err := r.Kube.Patch(ctx, claim, client.MergeFrom(loss.Claim)); err != nil {
			return err
		}
	}
	stale := false
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if stale {
			claim = &karpv1.NodeClaim{}
			if err := r.Live.Get(ctx, client.ObjectKeyFromObject(loss.Claim), claim); err != nil || claim.UID != loss.Claim.UID {
				return err
			}
		}
		stale = true
		if loss.Announced {
			if err := drain.Begin(ctx, r.Kube, claim, drain.Record{Reason: loss.Reason, Since: r.Clock.Now(), Deadline: loss.Deadline}); err != nil {
				return err
			}
		}
		// This bounds core's drain, whoever deletes the claim and whenever they do.
		return nodeclaimutils.TightenTerminationTimestampAnnotation(ctx, r.Kube, claim, loss.Deadline)
	})
	if err != nil || loss.Announced || claim.UID != loss.Claim.UID || !claim.DeletionTimestamp.IsZero() {
		return err
	}
	return r.Kube.Delete(ctx, claim, client.Preconditions{UID: &claim.UID})
}
