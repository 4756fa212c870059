package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	coremetrics "sigs.k8s.io/karpenter/pkg/metrics"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	// appearTimeout is how long a replacement may be missing from the cache after the record was written.
	appearTimeout = 5 * time.Second
	// stallTimeout is how long an evacuation may get no further. A voluntary one first waits for its replacements to
	// join. One that never does is deleted after a time that depends on its shape, and that cancels the evacuation too.
	stallTimeout = 15 * time.Minute
	// restFactor times PodReadyTimeout is how long a node is left alone after its pods could not be moved.
	restFactor = 3
)

// Replace begins the voluntary evacuation of the claims' nodes, launches the replacements, and returns their names. They
// must be pinned to what makes the move worthwhile, since nothing else is launched in their place. The claims are
// updated. It may be called from any goroutine.
func (e *Mover) Replace(ctx context.Context, claims []*karpv1.NodeClaim, replacements []*scheduling.NodeClaim) ([]string, error) {
	record := Record{Reason: string(karpv1.DisruptionReasonUnderutilized), Since: e.Clock.Now(), Replacements: len(replacements), ID: string(uuid.NewUUID())}
	// The records come first, so that placement does not count these nodes when it chooses pools for the replacements.
	// If anything fails from here on, replacements are missing, and a later round cancels the evacuation.
	for _, claim := range claims {
		if err := Begin(ctx, e.Kube, claim, record); err != nil {
			return nil, fmt.Errorf("recording the evacuation of NodeClaim %s: %w", claim.Name, err)
		}
		e.Cluster.UpdateNodeClaim(claim.DeepCopy())
	}
	for _, replacement := range replacements {
		replacement.Annotations = lo.Assign(replacement.Annotations, map[string]string{v1alpha1.AnnotationReplacementFor: record.ID})
	}
	names, err := e.Provisioner.CreateNodeClaims(ctx, replacements, provisioning.WithReason(strings.ToLower(record.Reason)))
	if err != nil {
		return nil, fmt.Errorf("launching replacements: %w", err)
	}
	return names, nil
}

// reviewVoluntary reports whether the node's pods may begin to move, or else what rules the evacuation out.
func (e *Mover) reviewVoluntary(s *source, node *corev1.Node, claims []*karpv1.NodeClaim) (ready bool, obstacle string) {
	replacements := lo.Filter(claims, func(claim *karpv1.NodeClaim, _ int) bool {
		_, evacuating := Of(claim)
		return s.Replacements > 0 && claim.Annotations[v1alpha1.AnnotationReplacementFor] == s.ID && claim.DeletionTimestamp.IsZero() && !evacuating
	})
	s.replacements = lo.Map(replacements, func(claim *karpv1.NodeClaim, _ int) string { return claim.Status.ProviderID })
	if slices.ContainsFunc(replacements, func(claim *karpv1.NodeClaim) bool { return claim.Status.NodeName == "" }) {
		s.progressed = e.Clock.Now()
	}
	missing := len(replacements) < s.Replacements
	switch {
	case missing && e.Clock.Since(s.Since) > appearTimeout:
		return false, "a replacement could not be launched, or was lost"
	case node != nil && node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true",
		slices.ContainsFunc(s.moves, func(m move) bool { return podutils.IsDoNotDisruptActive(m.pod, e.Clock, nil) }):
		return false, "it or one of its pods now has the annotation " + karpv1.DoNotDisruptAnnotationKey
	case slices.ContainsFunc(s.moves, e.successorIsLate):
		return false, fmt.Sprintf("the successor of one of its pods is not Ready after %s", e.PodReadyTimeout)
	case e.lacksRoom(s):
		return false, "other pods have taken the room that was meant for its own"
	case e.Clock.Since(s.progressed) > stallTimeout:
		return false, fmt.Sprintf("no pod could be moved for %s", stallTimeout)
	}
	ready = !missing && lo.EveryBy(replacements, func(claim *karpv1.NodeClaim) bool { return !initializedAt(claim).IsZero() })
	if ready && !s.replacementsReady {
		s.replacementsReady, s.progressed = true, e.Clock.Now()
	}
	return ready, ""
}

func (e *Mover) lacksRoom(s *source) bool {
	return s.planned() && !s.roomless.IsZero() && e.Clock.Since(s.roomless) > roomTimeout
}

// retryAfter returns until when a node whose evacuation is cancelled now is left alone, or zero.
func (e *Mover) retryAfter(s *source) time.Time {
	now, rest := e.Clock.Now(), restFactor*e.PodReadyTimeout
	again := IsResting(s.claim, now.Add(-rest))
	switch {
	case slices.ContainsFunc(s.moves, e.successorIsLate), e.Clock.Since(s.progressed) > stallTimeout, e.lacksRoom(s) && again:
		// Whatever kept the pods from moving would most likely do so again.
		return now.Add(rest)
	case e.lacksRoom(s):
		// Pods come and go while replacements boot, and a new plan allows for them. This only notes the failure.
		return now
	default:
		return time.Time{}
	}
}

// cancel leaves the node as it is, and Releases then puts its released pods back. Replacements that did come up are removed by core once it finds them empty.
func (e *Mover) cancel(ctx context.Context, s *source, obstacle string) error {
	if err := Forget(ctx, e.Kube, s.claim, e.retryAfter(s)); err != nil {
		return fmt.Errorf("cancelling it: %w", err)
	}
	log.FromContext(ctx).Info("cancelled an evacuation", "NodeClaim", s.claim.Name, "cause", obstacle)
	e.Publish(s.claim, corev1.EventTypeNormal, "EvacuationCalledOff", "The node stays, because "+obstacle)
	return nil
}

// countDisrupted counts the node in core's metric, as core would have if it had replaced the node itself.
func countDisrupted(s *source) {
	coremetrics.NodeClaimsDisruptedTotal.Inc(map[string]string{
		coremetrics.ReasonLabel:              strings.ToLower(s.Reason),
		coremetrics.NodePoolLabel:            s.claim.Labels[karpv1.NodePoolLabelKey],
		coremetrics.CapacityTypeLabel:        s.claim.Labels[karpv1.CapacityTypeLabelKey],
		coremetrics.ConsolidationPolicyLabel: "",
		coremetrics.TerminationModeLabel:     nodeclaimutils.DisruptionTerminationMode(s.claim),
	})
}

// initializedAt returns when the claim's node became ready for pods, or zero.
func initializedAt(claim *karpv1.NodeClaim) time.Time {
	if initialized := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeInitialized); initialized.IsTrue() {
		return initialized.LastTransitionTime.Time
	}
	return time.Time{}
}
