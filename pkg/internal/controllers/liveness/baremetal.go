package liveness

import (
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

const (
	// A bare metal host can take over ten minutes to be provisioned, and longer than a VM to boot. It is billed for an
	// hour at least, so giving it up sooner would save nothing.
	bareMetalLastCall   = time.Hour
	bareMetalBootFactor = 2
)

func isBareMetal(claim *karpv1.NodeClaim) bool {
	return claim.Labels[v1alpha1.LabelInstanceBareMetal] == "true"
}
