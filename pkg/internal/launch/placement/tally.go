package placement

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
)

// tally adds up each NodePool's nodes and launches. It comes from the claims themselves, so it is right after a restart.
// The Chooser's lock guards it.
type tally struct {
	fleets map[string]Fleet
	// counted has what each claim adds to a fleet.
	counted map[types.UID]intent
	// intents has where each claim is headed, until its labels say where it is.
	intents map[types.UID]intent
	// reserving counts the unanswered launches of all NodePools, by reservation slot.
	reserving map[string]int
}

type intent struct {
	nodePool string
	// host is the name of its Node, or of the claim until that has one.
	host string
	member
	// reservation is set while a launch into a reservation has not been answered.
	reservation string
}

func newTally() *tally {
	return &tally{fleets: map[string]Fleet{}, counted: map[types.UID]intent{}, intents: map[types.UID]intent{}, reserving: map[string]int{}}
}

// fleet returns the tally's own Fleet, which changes with it.
func (t *tally) fleet(nodePool string) Fleet {
	if _, known := t.fleets[nodePool]; !known {
		t.fleets[nodePool] = newFleet()
	}
	return t.fleets[nodePool]
}

// intend counts a claim where it is headed, in place of wherever it was counted before.
func (t *tally) intend(uid types.UID, in intent) {
	t.remove(uid)
	t.count(uid, in)
	t.noteIntent(uid, in)
}

func (t *tally) count(uid types.UID, in intent) {
	t.counted[uid] = in
	t.fleet(in.nodePool).add(in.member)
}

func (t *tally) noteIntent(uid types.UID, in intent) {
	t.intents[uid] = in
	t.reserving[in.reservation]++
}

func (t *tally) remove(uid types.UID) {
	if in, ok := t.counted[uid]; ok {
		in.vcpus = -in.vcpus
		t.fleet(in.nodePool).add(in.member)
		delete(t.counted, uid)
	}
	if in, ok := t.intents[uid]; ok {
		t.reserving[in.reservation]--
		delete(t.intents, uid)
	}
}

// poolsOf returns the capacity pools of the named hosts, or nil for nil.
func (t *tally) poolsOf(hosts sets.Set[string]) sets.Set[unavailable.Key] {
	if hosts == nil {
		return nil
	}
	pools := sets.New[unavailable.Key]()
	for _, in := range t.counted {
		if hosts.Has(in.host) {
			pools.Insert(in.key)
		}
	}
	return pools
}

// recounted returns the tally of these claims, with the intents of those that are not launched yet.
func (t *tally) recounted(claims []karpv1.NodeClaim) *tally {
	fresh := newTally()
	for i := range claims {
		claim := &claims[i]
		nodePool := claim.Labels[karpv1.NodePoolLabelKey]
		m, placed := memberOf(claim)
		if in, intended := t.intents[claim.UID]; intended && !placed {
			m, placed = in.member, true
			fresh.noteIntent(claim.UID, in)
		}
		if placed && staysIn(nodePool, claim) {
			fresh.count(claim.UID, intent{nodePool: nodePool, host: cmp.Or(claim.Status.NodeName, claim.Name), member: m})
		}
	}
	return fresh
}

// recount brings the tally up to date, unless the claims have been listed since the caller read c.listings. In a burst
// many launches wait for the lock, and one listing then serves them all. With one each, the work would grow with the
// square of their number. The caller holds mu.
func (c *Chooser) recount(ctx context.Context, listingsBefore uint64) error {
	if c.tallied > listingsBefore {
		return nil
	}
	listing := c.listings.Add(1)
	var claims karpv1.NodeClaimList
	if err := c.kube.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing NodeClaims: %w", err)
	}
	c.tally, c.tallied = c.tally.recounted(claims.Items), listing
	return nil
}
