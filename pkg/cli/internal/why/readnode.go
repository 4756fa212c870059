package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
)

// Node explains the Node or the NodeClaim that has the name.
func (e *Explainer) Node(ctx context.Context, name string) ([]Answer, error) {
	f, err := e.fleet()
	if err != nil {
		return nil, err
	}
	found, exists := lo.Find(f.all, func(n *state.StateNode) bool {
		return slices.Contains([]string{lo.FromPtr(n.Node).Name, lo.FromPtr(n.NodeClaim).Name}, name)
	})
	switch {
	case !exists:
		return nil, fmt.Errorf("there is no Node or NodeClaim %s: see `kubectl get nodes,nodeclaims`. If it has gone, ask about a pod that moved off it", name)
	case found.NodeClaim == nil:
		return []Answer{answer(Disruption, "Karpenter neither consolidates nor replaces node "+name, because(Unmanaged, "it has no NodeClaim"))}, nil
	}
	n := node{fleet: f, Node: found.Node, claim: found.NodeClaim, events: e.readEvents(ctx, found.NodeClaim)}
	if n.pool, err = readNamed[karpv1.NodePool](ctx, e.in.Kube, n.label(karpv1.NodePoolLabelKey)); err != nil {
		return nil, fmt.Errorf("reading its NodePool: %w", err)
	}
	if n.class, err = readNamed[v1alpha1.OCINodeClass](ctx, e.in.Kube, n.claim.Spec.NodeClassRef.Name); err != nil {
		return nil, fmt.Errorf("reading its OCINodeClass: %w", err)
	}
	if n.Node != nil {
		var pods corev1.PodList
		if err := e.in.Kube.List(ctx, &pods, client.MatchingFields{"spec.nodeName": n.Name}); err != nil {
			return nil, fmt.Errorf("listing its pods, in all namespaces: %w", err)
		}
		n.pods = lo.ToSlicePtr(pods.Items)
	}
	return n.answers(), nil
}

// readNamed returns nil if there is no such object.
func readNamed[T any, P interface {
	*T
	client.Object
}](ctx context.Context, kube client.Reader, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := kube.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

func (e *Explainer) readFleet(ctx context.Context) (f fleet, err error) {
	claims, err := e.claims()
	if err != nil {
		return f, fmt.Errorf("%w: check that the chart is installed", err)
	}
	var nodes corev1.NodeList
	var groups v1alpha1.DrainGroupList
	if err := cmp.Or(e.in.Kube.List(ctx, &nodes), e.in.Kube.List(ctx, &groups)); err != nil {
		return f, fmt.Errorf("listing Nodes and DrainGroups: %w", err)
	}
	// Gates that cannot be parsed keep the controller from starting, which doctor reports.
	gates, _ := options.ParseFeatureGates(e.in.Env["FEATURE_GATES"])
	f = fleet{
		clock: clock.RealClock{}, all: paired(lo.ToSlicePtr(nodes.Items), claims), groups: groups.Items,
		restAfterMove: e.in.Settings.Timing.RestAfterMove, spotToSpot: gates.SpotToSpotConsolidation,
	}
	if f.pdbs, err = pdb.NewLimits(ctx, e.in.Kube); err != nil {
		return f, fmt.Errorf("listing the PodDisruptionBudgets of all namespaces: %w", err)
	}
	f.policies, err = advisory.ReadPolicies(ctx, e.in.Kube)
	return f, err
}

// paired gives each Node its claim, in the form that core's and the controller's rules take.
func paired(nodes []*corev1.Node, claims []*karpv1.NodeClaim) []*state.StateNode {
	unclaimed := lo.KeyBy(nodes, func(n *corev1.Node) string { return cmp.Or(n.Spec.ProviderID, n.Name) })
	var all []*state.StateNode
	for _, claim := range claims {
		all = append(all, &state.StateNode{NodeClaim: claim, Node: unclaimed[claim.Status.ProviderID]})
		delete(unclaimed, claim.Status.ProviderID)
	}
	return append(all, lo.MapToSlice(unclaimed, func(_ string, n *corev1.Node) *state.StateNode { return &state.StateNode{Node: n} })...)
}
