package methods

import (
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
)

// View is the cluster at one moment. Its maps are by provider ID.
type View struct {
	groups   draingroup.Groups
	policies advisory.Policies
	nodes    map[string]draingroup.Node
	// Claims are not to be changed.
	Claims map[string]*karpv1.NodeClaim
	// unmarked counts, by NodePool, the nodes that are being evacuated and that core does not know to be going.
	unmarked map[string]int
	// deadlines is the plan for the nodes that have one.
	deadlines *deadline.Schedule
}

// Evacuating reports whether the candidate's node is being evacuated.
func (v *View) Evacuating(c *disruption.Candidate) bool {
	_, evacuating := drain.Of(v.Claim(c))
	return evacuating
}

// Claim is newer than the candidate's own copy, which dates from before the method slept.
func (v *View) Claim(c *disruption.Candidate) *karpv1.NodeClaim {
	return lo.CoalesceOrEmpty(v.Claims[c.ProviderID()], c.NodeClaim)
}

// Cordoned reports whether the Cordon policy keeps the candidate's node.
func (v *View) Cordoned(c *disruption.Candidate) bool {
	return v.policies.CordonReason(v.Claim(c)) != ""
}

// Member reports whether the candidate is in any DrainGroup.
func (v *View) Member(c *disruption.Candidate) bool {
	node, ok := v.nodes[c.ProviderID()]
	return ok && v.groups.Contain(node.Labels)
}

// WithRoom returns the candidates of which any one could go.
func (v *View) WithRoom(candidates []*disruption.Candidate, forRepair bool) []*disruption.Candidate {
	mayStart := v.deadlines.Admission().Allows
	if forRepair {
		mayStart = draingroup.CountSlots(v.groups, lo.Values(v.nodes), true).HasRoom
	}
	return Keep(candidates, func(c *disruption.Candidate) bool { return !v.Member(c) || mayStart(v.nodes[c.ProviderID()]) })
}

// Admit returns candidates that could all go together, favouring the first.
func (v *View) Admit(candidates []*disruption.Candidate, allowed func(*disruption.Candidate) bool) []*disruption.Candidate {
	admission := v.deadlines.Admission()
	return Keep(candidates, func(c *disruption.Candidate) bool {
		node, member := v.nodes[c.ProviderID()], v.Member(c)
		if member && !admission.Allows(node) || !allowed(c) {
			return false
		}
		return !member || admission.Take(node)
	})
}

// Spend returns a test that uses up a NodePool's budget, one node for each call.
func Spend(budgets map[string]int) func(*disruption.Candidate) bool {
	spent := map[string]int{}
	return func(c *disruption.Candidate) bool {
		spent[c.NodePool.Name]++
		return spent[c.NodePool.Name] <= budgets[c.NodePool.Name]
	}
}

// Keep returns the wanted candidates, in a new slice.
func Keep(candidates []*disruption.Candidate, wanted func(*disruption.Candidate) bool) []*disruption.Candidate {
	return slices.DeleteFunc(slices.Clone(candidates), func(c *disruption.Candidate) bool { return !wanted(c) })
}
