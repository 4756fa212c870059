package draingroup

import (
	"context"
	"slices"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/coreadapter"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Gate makes core's disruption methods obey DrainGroups and the Cordon policy.
//
// It needs no lock: core runs one method at a time, and marks a command's nodes in its cluster state before it runs
// the next.
type Gate struct {
	Kube     client.Client
	Cluster  *state.Cluster
	Clock    clock.Clock
	Recorder events.Recorder
	Timing   settings.Timing
	// Provisioner and Evacuator plan and carry out the consolidation that core cannot.
	Provisioner *provisioning.Provisioner
	Evacuator   *drain.Evacuator
	// Provider is the one that core's loop was given.
	Provider cloudprovider.CloudProvider
	// Resizer gives the sizes that a NodeClass with exact fit would launch.
	Resizer placement.Resizer
}

// Wrap returns the methods that core's loop should run in place of the given ones.
func (g *Gate) Wrap(methods []disruption.Method) ([]disruption.Method, error) {
	var wrapped []disruption.Method
	for _, method := range methods {
		kind, err := coreadapter.KindOf(method)
		if err != nil {
			return nil, err
		}
		switch kind {
		case coreadapter.Repair:
			wrapped = append(wrapped, newReplacer(g, method, repair))
		case coreadapter.StaticDrift:
			wrapped = append(wrapped, newReplacer(g, method, staticDrift))
		case coreadapter.Drift:
			wrapped = append(wrapped, newReplacer(g, method, drift))
		case coreadapter.Emptiness:
			wrapped = append(wrapped, emptyCordoned{g}, newConsolidator(g, method, emptiness))
		case coreadapter.MultiNodeConsolidation:
			wrapped = append(wrapped, newMoveBack(g), newConsolidator(g, method, multiNode), newMerger(g, method))
		case coreadapter.SingleNodeConsolidation:
			wrapped = append(wrapped, newConsolidator(g, method, singleNode), newSplitter(g, method))
		}
	}
	return wrapped, nil
}

// MayDisrupt reports whether the node's groups and its NodePool's budget allow pods to be moved off it by choice. It
// may be called from any goroutine.
func (g *Gate) MayDisrupt(ctx context.Context, claim *karpv1.NodeClaim) (bool, error) {
	v, err := g.look(ctx)
	if err != nil {
		return false, err
	}
	nodePool := &karpv1.NodePool{}
	if err := g.Kube.Get(ctx, client.ObjectKey{Name: claim.Labels[karpv1.NodePoolLabelKey]}, nodePool); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	nodes := lo.CountBy(lo.Values(v.nodes), func(n Node) bool { return n.Labels[karpv1.NodePoolLabelKey] == nodePool.Name })
	node, known := v.nodes[claim.Status.ProviderID]
	return known && v.deadlines.Admission().Allows(node) && nodePool.MustGetAllowedDisruptions(g.Clock, nodes, karpv1.DisruptionReasonUnderutilized) > 0, nil
}

// view is the cluster at one moment. Its maps are by provider ID.
type view struct {
	groups   Groups
	policies Policies
	nodes    map[string]Node
	claims   map[string]*karpv1.NodeClaim
	// unmarked counts, by NodePool, the nodes that are being evacuated and that core does not know to be going.
	unmarked map[string]int
	// spot holds each NodeClass's settings for spot.
	spot map[string]v1alpha1.Spot
	// orders holds each NodeClass's order of shapes.
	orders shapeOrders
	// deadlines is the plan for the nodes that have one.
	deadlines *Deadlines
}

func (g *Gate) look(ctx context.Context) (*view, error) {
	groups, err := ReadGroups(ctx, g.Kube)
	if err != nil {
		return nil, err
	}
	policies, err := ReadPolicies(ctx, g.Kube)
	if err != nil {
		return nil, err
	}
	spot, err := readSpot(ctx, g.Kube)
	if err != nil {
		return nil, err
	}
	orders, err := readShapeOrders(ctx, g.Kube)
	if err != nil {
		return nil, err
	}
	v := &view{groups: groups, policies: policies, spot: spot, orders: orders, nodes: map[string]Node{}, claims: map[string]*karpv1.NodeClaim{}, unmarked: map[string]int{}}
	for n := range g.Cluster.Nodes() {
		v.claims[n.ProviderID()] = n.NodeClaim
		if _, evacuating := drain.Of(n.NodeClaim); evacuating && !n.MarkedForDeletion() {
			v.unmarked[n.Labels()[karpv1.NodePoolLabelKey]]++
		}
		if node, ok := NodeFrom(n); ok {
			v.nodes[n.ProviderID()] = node
		}
	}
	v.deadlines, err = PlanDeadlines(ctx, g.Kube, groups, policies, lo.Values(v.nodes), g.Clock.Now())
	return v, err
}

// begin looks at the cluster for a method that core is about to run. Core does not know of an evacuation whose
// replacements are still booting, so it takes those nodes out of the budgets and the candidates.
func (g *Gate) begin(ctx context.Context, budgets map[string]int, candidates []*disruption.Candidate) (*view, []*disruption.Candidate, error) {
	v, err := g.look(ctx)
	if err != nil {
		return nil, nil, err
	}
	for nodePool, going := range v.unmarked {
		budgets[nodePool] = max(0, budgets[nodePool]-going)
	}
	return v, keep(candidates, func(c *disruption.Candidate) bool { return !v.evacuating(c) }), nil
}

func (v *view) evacuating(c *disruption.Candidate) bool {
	_, evacuating := drain.Of(v.claim(c))
	return evacuating
}

// claim is newer than the candidate's own copy, which dates from before the method slept.
func (v *view) claim(c *disruption.Candidate) *karpv1.NodeClaim {
	return lo.CoalesceOrEmpty(v.claims[c.ProviderID()], c.NodeClaim)
}

func (v *view) cordoned(c *disruption.Candidate) bool {
	return v.policies.CordonReason(v.claim(c)) != ""
}

func (v *view) member(c *disruption.Candidate) bool {
	node, ok := v.nodes[c.ProviderID()]
	return ok && v.groups.Contain(node.Labels)
}

// withRoom returns the candidates of which any one could go.
func (v *view) withRoom(candidates []*disruption.Candidate, forRepair bool) []*disruption.Candidate {
	mayStart := v.deadlines.Admission().Allows
	if forRepair {
		mayStart = CountSlots(v.groups, lo.Values(v.nodes), true).HasRoom
	}
	return keep(candidates, func(c *disruption.Candidate) bool { return !v.member(c) || mayStart(v.nodes[c.ProviderID()]) })
}

// admit returns candidates that could all go together, favouring the first.
func (v *view) admit(candidates []*disruption.Candidate, allowed func(*disruption.Candidate) bool) []*disruption.Candidate {
	admission := v.deadlines.Admission()
	return keep(candidates, func(c *disruption.Candidate) bool {
		node, member := v.nodes[c.ProviderID()], v.member(c)
		if member && !admission.Allows(node) || !allowed(c) {
			return false
		}
		return !member || admission.Take(node)
	})
}

// starting notes in the groups' status that the candidates are about to be disrupted. A failure does not call that off,
// since a command may have reserved a node. The DrainGroup controller then makes the note a moment later.
func (g *Gate) starting(ctx context.Context, v *view, candidates []*disruption.Candidate, mustGo bool) {
	for _, c := range keep(candidates, v.member) {
		start := Start{Node: v.nodes[c.ProviderID()], Time: g.Clock.Now(), MustGo: mustGo}
		if err := RecordStart(ctx, g.Kube, v.groups, lo.Values(v.nodes), start); err != nil {
			log.FromContext(ctx).Error(err, "failed recording the start of a disruption", "Node", c.Name())
		}
	}
}

func candidatesOf(commands []disruption.Command) []*disruption.Candidate {
	return lo.FlatMap(commands, func(c disruption.Command, _ int) []*disruption.Candidate { return c.Candidates })
}

// spend returns a test that uses up a NodePool's budget, one node for each call.
func spend(budgets map[string]int) func(*disruption.Candidate) bool {
	spent := map[string]int{}
	return func(c *disruption.Candidate) bool {
		spent[c.NodePool.Name]++
		return spent[c.NodePool.Name] <= budgets[c.NodePool.Name]
	}
}

func keep(candidates []*disruption.Candidate, wanted func(*disruption.Candidate) bool) []*disruption.Candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *disruption.Candidate) bool { return !wanted(c) })
}
