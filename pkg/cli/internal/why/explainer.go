package why

import (
	"context"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/cli/internal/remote"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
)

// Explainer reads what the answers need, and reads what they share only once. So it serves for one moment.
type Explainer struct {
	in      *remote.Installation
	connect func() (*remote.Lookups, error)

	claims   func() ([]*karpv1.NodeClaim, error)
	pools    func() ([]nodePool, error)
	overlaid func() []corev1.ResourceName
	fleet    func() (fleet, error)
}

// New returns an Explainer whose shared reads use the context. It calls connect only to explain a pending pod, and says
// less if that fails.
func New(ctx context.Context, in *remote.Installation, connect func() (*remote.Lookups, error)) *Explainer {
	e := &Explainer{in: in, connect: sync.OnceValues(connect)}
	e.claims = sync.OnceValues(func() ([]*karpv1.NodeClaim, error) { return instance.Claims(ctx, in.Kube) })
	e.pools = sync.OnceValues(func() ([]nodePool, error) { return e.readPools(ctx) })
	e.overlaid = sync.OnceValue(func() []corev1.ResourceName { return e.readOverlaid(ctx) })
	e.fleet = sync.OnceValues(func() (fleet, error) { return e.readFleet(ctx) })
	return e
}

// Claims returns the NodeClaims that the answers go by.
func (e *Explainer) Claims() ([]*karpv1.NodeClaim, error) { return e.claims() }

// readEvents returns none to a caller who may not list them. They only add to an answer.
func (e *Explainer) readEvents(ctx context.Context, about client.Object) []corev1.Event {
	var list corev1.EventList
	// The events of a NodeClaim, which has no namespace, are in the default one.
	_ = e.in.Kube.List(ctx, &list, client.InNamespace(lo.CoalesceOrEmpty(about.GetNamespace(), corev1.NamespaceDefault)), client.MatchingFields{"involvedObject.uid": string(about.GetUID())})
	return list.Items
}
