package consolidate

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/backoff"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// attempts are the moves back that have been begun for a node. While the node is still there, all of them have failed.
//
// A failed launch marks its pool, which already spaces the attempts out. But marks are lost in a restart, and an
// evacuation can be cancelled without leaving one, so the count is kept in an annotation too. Users' clusters hold it,
// so fields can only be added.
type attempts struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// attemptsOf takes an annotation that is missing or unreadable for no attempt.
func attemptsOf(claim *karpv1.NodeClaim) attempts {
	var a attempts
	if json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationMoveBackAttempts]), &a) != nil {
		return attempts{}
	}
	return a
}

// next is the earliest time for another attempt. The pause doubles just as the mark of a shortage does.
func (a attempts) next(timing settings.Timing) time.Time {
	return a.Last.Add(backoff.After(a.Count, timing.UnavailableTTL, timing.UnavailableMaxTTL))
}

// countAttempt adds one to the claim's attempts, and updates the given copy.
func (p *Planner) countAttempt(ctx context.Context, claim *karpv1.NodeClaim) error {
	stored, counted := claim.DeepCopy(), attempts{Count: attemptsOf(claim).Count + 1, Last: p.Clock.Now().UTC().Truncate(time.Second)}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationMoveBackAttempts, string(lo.Must(json.Marshal(counted))))
	if err := p.Kube.Patch(ctx, claim, client.MergeFrom(stored)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("counting the attempt to move NodeClaim %s to a better shape: %w", claim.Name, err)
	}
	return nil
}
