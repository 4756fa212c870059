// Package garbagecollection deals with the nodes and instances that have no NodeClaim. It has a Node adopted if it can,
// and otherwise drains it and terminates its instance, unless there are so many that the cluster may have lost objects.
// It has no loop of its own: package liveness calls it in each round, so that both work from one listing.
package garbagecollection

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance/adoption"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Collector is not safe for concurrent use.
type Collector struct {
	Kube      client.Client
	Live      client.Reader
	Recorder  events.Recorder
	Clock     clock.PassiveClock
	Timing    settings.Timing
	Inventory *instance.Inventory
	Adopter   adoption.Adopter

	// keeping says that orphans are being kept because there were many at once. storeKeeping saves it for the next process.
	keeping bool
	// orphanedAt has, by instance, when each orphan was first seen.
	orphanedAt map[string]time.Time
	// drained has the instances whose Nodes have been seen draining without a claim.
	drained sets.Set[string]
}

// Collect removes the orphans of a listing. The claims are those that have an instance, and refused is the answer of
// AdoptNodes in the same round.
func (c *Collector) Collect(ctx context.Context, listing *instance.Listing, claims []*karpv1.NodeClaim, refused Refusals) error {
	if c.drained == nil {
		c.drained = sets.New[string]()
	}
	return errors.Join(c.collectInstances(ctx, listing, claims, refused), c.collectNodes(ctx, listing, claims))
}
