package e2e

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// history has the NodeClaims that come and go, however briefly they last.
type history struct{ *recording[*karpv1.NodeClaim] }

func (s *scenario) watchClaims() *history {
	s.t.Helper()
	return &history{recordAll[*karpv1.NodeClaim](s, &karpv1.NodeClaimList{}, "")}
}

// counts includes the claims that were there at the start.
func (h *history) counts() (created, deleted int) {
	h.s.t.Helper()
	going := map[string]bool{}
	for _, c := range h.changes() {
		going[c.object.Name] = going[c.object.Name] || c.gone || c.object.DeletionTimestamp != nil
	}
	return len(going), lo.Count(lo.Values(going), true)
}

// still holds while exactly n claims have been made and none deleted.
func (h *history) still(n int) func() error {
	return func() error {
		created, deleted := h.counts()
		return expect(created == n && deleted == 0, "want %d claims made and none deleted, got %d and %d", n, created, deleted)
	}
}

// watchUnavailable returns all that the NodeClass "default" has listed as unavailable since now, each once and in order.
func (s *scenario) watchUnavailable() func() []v1alpha1.UnavailableOffering {
	s.t.Helper()
	classes := recordAll[*v1alpha1.OCINodeClass](s, &v1alpha1.OCINodeClassList{}, "")
	return func() []v1alpha1.UnavailableOffering {
		return lo.Uniq(lo.FlatMap(classes.changes(), func(c change[*v1alpha1.OCINodeClass], _ int) []v1alpha1.UnavailableOffering {
			return lo.Ternary(c.object.Name == "default", c.object.Status.UnavailableOfferings, nil)
		}))
	}
}

// tallyGoing counts the matching nodes that are being drained, evacuated or deleted.
func (s *scenario) tallyGoing(selector string) func() tally {
	s.t.Helper()
	nodes := recordAll[*corev1.Node](s, &corev1.NodeList{}, selector)
	return func() tally {
		return nodes.tally(func(n *corev1.Node) bool { return n.DeletionTimestamp != nil || draining(*n) })
	}
}

// tallyAgainstBudget counts the nodes that are going as a NodePool's budget does: until their instance is terminating.
func (s *scenario) tallyAgainstBudget() func() tally {
	s.t.Helper()
	claims := s.watchClaims()
	return func() tally {
		return claims.tally(func(c *karpv1.NodeClaim) bool {
			is := c.StatusConditions().IsTrue
			going := c.DeletionTimestamp != nil || c.Annotations[v1alpha1.AnnotationEvacuation] != "" || is(karpv1.ConditionTypeDisruptionReason)
			return going && is(karpv1.ConditionTypeInitialized) && !is(karpv1.ConditionTypeInstanceTerminating)
		})
	}
}

// tallyServing counts an app's pods that are ready.
func (s *scenario) tallyServing(app string) func() tally {
	s.t.Helper()
	pods := recordAll[*corev1.Pod](s, &corev1.PodList{}, "app="+app)
	return func() tally { return pods.tally(func(pod *corev1.Pod) bool { return podReady(*pod) }) }
}

// tallyWorking counts the matching nodes that are initialized and not being deleted.
func (s *scenario) tallyWorking(selector string) func() tally {
	s.t.Helper()
	nodes := recordAll[*corev1.Node](s, &corev1.NodeList{}, selector+","+karpv1.NodeInitializedLabelKey)
	return func() tally { return nodes.tally(func(n *corev1.Node) bool { return n.DeletionTimestamp == nil }) }
}
