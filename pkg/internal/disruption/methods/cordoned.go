package methods

import (
	"context"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// emptyCordoned removes cordoned nodes that have emptied. It is a method of core's loop, and not part of the controller
// that cordons, so that it cannot race with another method for a slot.
type emptyCordoned struct{ wrapper *Wrapper }

// ShouldDisrupt picks the nodes that have been cordoned and empty for long enough.
func (m emptyCordoned) ShouldDisrupt(_ context.Context, c *disruption.Candidate) bool {
	since, err := time.Parse(time.RFC3339, c.NodeClaim.Annotations[v1alpha1.AnnotationEmptySince])
	return err == nil && c.IsEmpty() && m.wrapper.Clock.Since(since) >= m.wrapper.Timing.EmptyFor
}

// ComputeCommands deletes as many of them as groups and budgets allow.
func (m emptyCordoned) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*disruption.Candidate) ([]disruption.Command, error) {
	v, candidates, err := m.wrapper.Begin(ctx, budgets, candidates)
	if err != nil {
		return nil, err
	}
	going := v.Admit(Keep(candidates, v.Cordoned), Spend(budgets))
	if len(going) == 0 {
		return nil, nil
	}
	m.wrapper.Starting(ctx, v, going, false)
	return []disruption.Command{{Candidates: going}}, nil
}

// Reason puts the removal under the budget that would apply under the Replace policy.
func (emptyCordoned) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonDrifted }

// Class makes core honour do-not-disrupt.
func (emptyCordoned) Class() string { return disruption.GracefulDisruptionClass }

// ConsolidationType is empty, as for every method that is not consolidation.
func (emptyCordoned) ConsolidationType() string { return "" }
