package drain

import (
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Departure says why a claim is being evacuated or deleted, and by when. It reports false if the claim stays.
func Departure(claim *karpv1.NodeClaim) (Record, bool) {
	r, _ := evacuationOf(claim)
	// An instance that ended without a notice had no evacuation.
	if claim.Annotations[v1alpha1.AnnotationPreempted] != "" {
		r.Reason = "Preempted"
	}
	return r, IsLeaving(claim)
}

// CauseOfRoute says why the pod is meant to leave a node that stays, or "" if it is not. It may be called from any goroutine.
func (e *Mover) CauseOfRoute(pod types.UID) string {
	list := lo.FromPtr(e.routes.Load())
	if e.Clock.Now().After(list.until) {
		return ""
	}
	route, _ := lo.Find(list.routes, func(r Route) bool { return r.Pod.UID == pod })
	return route.Cause
}
