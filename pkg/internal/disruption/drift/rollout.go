package drift

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
)

// canaries is how many nodes a change may drift before it is proven.
const canaries = 2

// Rollout is the replacement of the nodes that one change has made out of date.
type Rollout struct {
	v1alpha1.Rollout
	// Waiting has the outdated claims that may not drift yet.
	Waiting []*karpv1.NodeClaim
	// Launching has the claims that would prove the change if their nodes came up.
	Launching []*karpv1.NodeClaim

	hardware hardware
}

// Plan brings the rollouts in a NodeClass's status up to date with its claims.
func Plan(class *resolve.Class, stored []v1alpha1.Rollout, claims []*karpv1.NodeClaim) []Rollout {
	outdated := map[string][]*karpv1.NodeClaim{}
	var current []*karpv1.NodeClaim
	for _, claim := range claims {
		switch reason := Difference(claim, class); {
		case !needsProof(reason):
			current = append(current, claim)
		// Core drifts only the claims of a NodePool.
		case claim.DeletionTimestamp.IsZero() && claim.Labels[karpv1.NodePoolLabelKey] != "":
			name := hardwareToProve(claim, class).name()
			outdated[name] = append(outdated[name], claim)
		}
	}
	return lo.Map(slices.Sorted(maps.Keys(outdated)), func(name string, _ int) Rollout {
		r := Rollout{Rollout: v1alpha1.Rollout{Revision: revision(class), Hardware: name}, hardware: hardwareToProve(outdated[name][0], class)}
		if before, ok := find(stored, r.Revision, name); ok {
			r.Proven, r.Canaries = before.Proven, slices.Clone(before.Canaries)
		}
		for _, claim := range current {
			r.weigh(claim, class)
		}
		if !r.Proven {
			r.chooseCanaries(outdated[name])
		}
		return r
	})
}

// weigh counts a claim that is not outdated as proof of the change, or as proof to come.
func (r *Rollout) weigh(claim *karpv1.NodeClaim, class *resolve.Class) {
	record, _ := placement.RecordOf(claim)
	likeNew := record.ClassHash == class.Hash && slices.Contains(resolve.IDs(class.Images), record.ImageID) && r.hardware.includes(claim)
	switch {
	case likeNew && is(claim, karpv1.ConditionTypeInitialized):
		r.Proven = true
	case (likeNew || claim.Status.ProviderID == "") && claim.DeletionTimestamp.IsZero():
		r.Launching = append(r.Launching, claim)
	}
}

// chooseCanaries never replaces one that has gone. A change that cannot launch would otherwise take the whole fleet,
// a few nodes at a time, as cordoned nodes empty.
func (r *Rollout) chooseCanaries(outdated []*karpv1.NodeClaim) {
	// Nodes that have drifted already go first, so that a second bad edit touches the same ones as the first.
	rank := func(claim *karpv1.NodeClaim) int { return lo.Ternary(is(claim, karpv1.ConditionTypeDrifted), 0, 1) }
	slices.SortFunc(outdated, func(a, b *karpv1.NodeClaim) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, claim := range outdated {
		switch {
		case slices.Contains(r.Canaries, claim.Name):
		case len(r.Canaries) < canaries:
			r.Canaries = append(r.Canaries, claim.Name)
		default:
			r.Waiting = append(r.Waiting, claim)
		}
	}
}

// Drift returns the claim's Difference if the rollouts in its NodeClass's status let it drift now, and otherwise "".
func Drift(claim *karpv1.NodeClaim, class *resolve.Class, stored []v1alpha1.Rollout) cloudprovider.DriftReason {
	reason := Difference(claim, class)
	if !needsProof(reason) {
		return reason
	}
	r, planned := find(stored, revision(class), hardwareToProve(claim, class).name())
	// The status follows a change by a moment. Until it has, a claim stays as it is.
	if r.Proven || slices.Contains(r.Canaries, claim.Name) || !planned && advisory.DriftReason(claim) == reason {
		return reason
	}
	return ""
}

// needsProof leaves out the loss of a reservation, after which nodes are launched just as they were before.
func needsProof(reason cloudprovider.DriftReason) bool {
	return reason != "" && reason != CapacityReservationDrifted
}

// revision changes whenever Difference could give another answer that needs proof.
func revision(class *resolve.Class) string {
	text := []byte(class.Hash)
	lists := [][]string{
		resolve.IDs(class.Images), resolve.IDs(class.Nodes.Subnets), resolve.IDs(class.Pods.Subnets),
		resolve.IDs(class.Nodes.SecurityGroups), resolve.IDs(class.Pods.SecurityGroups),
	}
	// The status stores the revision, so a NodeClass without these must keep the one that it has.
	for _, vnic := range class.PodVNICs {
		lists = append(lists, resolve.IDs(vnic.Subnets), resolve.IDs(vnic.SecurityGroups))
	}
	if groups := class.Groups.Selected; len(groups) > 0 {
		lists = append(lists, resolve.IDs(groups))
	}
	for _, ids := range lists {
		slices.Sort(ids)
		text = fmt.Append(text, ids)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

func find(stored []v1alpha1.Rollout, revision, hardware string) (v1alpha1.Rollout, bool) {
	return lo.Find(stored, func(r v1alpha1.Rollout) bool { return r.Revision == revision && r.Hardware == hardware })
}

// is only observes, since the claim may be the cache's own.
func is(claim *karpv1.NodeClaim, conditionType string) bool {
	return claim.StatusConditions(status.WithObservedOnly()).IsTrue(conditionType)
}
