// Package hooks declares the functions through which a distribution changes the provider's decisions. Give them to
// operator.Attach, or to providertest.New in a test.
//
// A hook is called from several goroutines at once, and should answer from memory: Karpenter provisions nothing else
// while a launch is under way. It gets copies, so changing a NodeClaim has no effect. The text of its error or panic
// goes into events and logs.
//
// A NodeClaim that only tries out a changed OCINodeClass has no NodePool label. Its annotation
// karpenter.k8s.oci/trial-for names the NodePool that it stands for.
package hooks

import (
	"context"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Hooks are all optional.
type Hooks struct {
	// Price returns what the offering really costs, in USD an hour, such as after a discount. The offering has the list
	// price and no zone. Launches, consolidation and the nodes' price annotations all use the answer, which must not
	// change while the process runs. After an error, a panic or an answer that is not above zero, the list price is used.
	Price func(Offering) (float64, error)

	// Rank orders the offerings that could be launched for a NodeClaim: the lowest rank is tried first. Among equal
	// ranks the provider's own order holds, and capacity pools that are being reclaimed or whose nodes did not join come last
	// whatever their rank. Of each shape, zone and capacity type it is shown only the cheapest size that fits. An error
	// or a panic costs that one NodeClaim, which Karpenter then makes again.
	Rank func(ctx context.Context, claim *karpv1.NodeClaim, offering Offering) (int, error)

	// EditLaunch changes the tags and user data of one launch. It is called for each offering that is tried. The result
	// is checked as an OCINodeClass is, so it cannot hold the provider's own tags, and it does not drift any node.
	// An error, a panic or an invalid result costs that one NodeClaim.
	//
	// It should give the same result each time for the same NodeClaim and offering. When OCI's answer to a launch is
	// lost, only an identical request finds the instance again, so the provider gives the NodeClaim up if it differs.
	EditLaunch func(ctx context.Context, claim *karpv1.NodeClaim, offering Offering, launch *Launch) error
}

// Offering is one instance type as one capacity type.
type Offering struct {
	// InstanceType is the shape with its size, such as VM.Standard.E4.Flex-2-8.
	InstanceType string
	Shape        string
	OCPUs        int
	MemoryGB     int
	// CapacityType is spot, on-demand or reserved.
	CapacityType string
	// Zone is spelled as in a node's label, such as PHX-AD-1.
	Zone string
	// Price is in USD an hour.
	Price float64
}

// Launch is the part of a launch request that a hook may change. It starts as the OCINodeClass has it, and its maps
// are never nil.
type Launch struct {
	FreeformTags map[string]string
	// DefinedTags are by namespace, and then by key.
	DefinedTags map[string]map[string]string
	// UserData is in any format that the OCINodeClass's userData takes. The provider adds the steps that join the node.
	UserData string
}
