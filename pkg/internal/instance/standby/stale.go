package standby

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drift"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// asClaim returns a claim with the standby node's launch record, for the code that judges claims by that.
func asClaim(node v1alpha1.StandbyNode) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationLaunch: node.Launch}}}
}

// LaunchOf returns how a standby node was launched.
func LaunchOf(node v1alpha1.StandbyNode) placement.Record {
	record, _ := placement.RecordOf(asClaim(node))
	return record
}

// WhyStale says why a standby node must not be started, or "" if it may be. It does not wait for a change of the NodeClass
// to be proven, as a running node does: a claim that got it would only drift.
func WhyStale(node v1alpha1.StandbyNode, class *resolve.Class, now time.Time) string {
	if difference := drift.Difference(asClaim(node), class); difference != "" {
		return fmt.Sprintf("it differs from its NodeClass (%s)", difference)
	}
	if now.Sub(node.Since.Time) >= class.Spec.Standby.MaxAge.Duration {
		return "it has reached standby.maxAge"
	}
	return ""
}
