package placement

import (
	"cmp"
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread"
)

// Plan gives one claim's placements, one after another. It keeps the claim's requirements to itself.
type Plan struct {
	chooser      *Chooser
	class        *resolve.Class
	uid          types.UID
	name         string
	nodePool     string
	own, pool    instancetype.Constraints
	shares       Shares
	requirements scheduling.Requirements
	requests     corev1.ResourceList
	tried        map[target]bool
	// plannedPool is the capacity pool that consolidation has reckoned with, if it made the claim.
	plannedPool string
	// listingsBefore is how often the claims had been listed when the plan was made, or at its last choice.
	listingsBefore uint64
	// overShare says that the last call of Next passed over spot because of the NodePool's shares.
	overShare bool
	// withheld says that the last call of Next passed over GPU or bare metal types that the claim has no need of.
	withheld bool
	// overLimit has the pools that the last call of Next ranked last because of a service limit.
	overLimit []SkippedPool
	// last is what the last call of Next chose from.
	last choice
	// rankHook and restrictedTo are nil unless the distribution has that hook, or a decorator.
	rankHook     RankFunc
	restrictedTo map[string]*cloudprovider.InstanceType
	// exact is nil unless the claim may be launched in a smaller size than those that it lists.
	exact *exactfit.Fit

	// offGrid, fits and allowed were worked out for this catalog. They do not depend on what is available.
	catalog *instancetype.Catalog
	offGrid []*instancetype.Entry
	fits    []fit
	allowed map[*instancetype.Location]bool
}

// target is what one launch call is aimed at.
type target struct {
	key                       unavailable.Key
	faultDomain, reservation  string
	instanceType, subnet, pod string
}

func (p Placement) pool() target {
	t := target{key: p.Location.Key, faultDomain: p.FaultDomain}
	if p.Location.Reservation != nil {
		t.reservation = p.Location.Reservation.Slot
	}
	return t
}

func (p Placement) target() target {
	t := p.pool()
	t.instanceType, t.subnet, t.pod = p.Entry.Name, p.SubnetID, strings.Join(p.PodSubnetIDs, " ")
	return t
}

// Next returns the best placement as things stand now, and counts it towards the NodePool's spread. In a hurry, it
// passes over spot if there is anything else.
func (p *Plan) Next(ctx context.Context, hurry bool) (Placement, bool, error) {
	snapshot := p.snapshot()
	candidates := p.candidates(snapshot)
	if len(candidates) == 0 && p.withheld {
		if err := p.releaseNamedTypes(ctx, snapshot); err != nil {
			return Placement{}, false, err
		}
		candidates = p.candidates(snapshot)
	}
	if err := p.askRankHook(ctx, candidates); err != nil {
		return Placement{}, false, err
	}
	c := p.chooser
	var siblings sets.Set[string]
	if c.siblingHosts != nil && slices.ContainsFunc(candidates, func(c Placement) bool { return c.Location.Key.IsSpot() }) {
		var err error
		if siblings, err = c.siblingHosts(ctx, p.name); err != nil {
			return Placement{}, false, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.recount(ctx, p.listingsBefore); err != nil {
		return Placement{}, false, err
	}
	p.listingsBefore = c.listings.Load()
	c.tally.remove(p.uid)
	f := c.tally.fleet(p.nodePool)
	candidates = slices.DeleteFunc(candidates, func(candidate Placement) bool {
		r := candidate.Location.Reservation
		// The count is read again under the lock, since an accepted launch leaves the fleet's tally as it enters it.
		return r != nil && c.tally.reserving[r.Slot] >= c.builder.Snapshot(p.class, p.pool).Free(r)
	})
	launchable := len(candidates)
	candidates = slices.DeleteFunc(candidates, func(candidate Placement) bool {
		return !p.shares.Allow(f, candidate.Location.Key, candidate.Entry.Machine.VCPUs())
	})
	p.overShare, p.last = len(candidates) < launchable, choice{snapshot: snapshot, candidates: candidates, hurried: hurry}
	if len(candidates) == 0 {
		if p.overShare {
			c.overShare[p.nodePool] = f.size()
		}
		return Placement{}, false, nil
	}
	p.noteShortages(candidates)
	rank(candidates, f, *p.class.Spec.Spot.PriceTolerancePercent, p.plannedPool, c.tally.poolsOf(siblings))
	best := 0
	if hurry {
		best = max(slices.IndexFunc(candidates, func(c Placement) bool { return c.Location.CapacityType != karpv1.CapacityTypeSpot }), 0)
	}
	p.intend(candidates[best], candidates[best].pool().reservation)
	return candidates[best], true, nil
}

// SpreadGroup returns the spread group of the claim's node.
func (p *Plan) SpreadGroup(chosen Placement) string {
	allowed := p.requirements.Get(v1alpha1.LabelSpreadGroup)
	groups := lo.Filter(spread.GroupsFor(chosen.Entry.Labels), func(group string, _ int) bool { return allowed.Has(group) })
	if len(groups) == 0 {
		// Only the replay of a launch that the claim's requirements no longer allow gets here.
		groups = spread.Groups
	}
	// Core names a group only for pods that it spreads. Other claims are dealt out by UID, so that a replay gives the same.
	return groups[int(crc32.ChecksumIEEE([]byte(p.uid))%uint32(len(groups)))]
}

// intend needs the chooser's lock. The reservation is the slot that the launch may yet take, if any.
func (p *Plan) intend(chosen Placement, reservation string) {
	p.chooser.tally.intend(p.uid, intent{
		nodePool: p.nodePool, host: p.name, reservation: reservation,
		member: member{key: chosen.Location.Key, zone: chosen.Location.Zone.Name, faultDomain: chosen.FaultDomain, vcpus: chosen.Entry.Machine.VCPUs()},
	})
}

// Failed keeps a placement from coming up again, even if its offering should become available first.
func (p *Plan) Failed(chosen Placement) {
	p.tried[chosen.target()] = true
	p.chooser.mu.Lock()
	defer p.chooser.mu.Unlock()
	p.chooser.tally.remove(p.uid)
}

// FailedInAnySize is Failed for all sizes in the placement's capacity pool.
func (p *Plan) FailedInAnySize(chosen Placement) {
	p.tried[chosen.pool()] = true
	p.Failed(chosen)
}

// Class returns the NodeClass that the claim is launched from.
func (p *Plan) Class() *resolve.Class { return p.class }

// Accepted notes that OCI took the launch.
func (p *Plan) Accepted(chosen Placement, record Record) {
	c := p.chooser
	c.mu.Lock()
	defer c.mu.Unlock()
	if slot := chosen.pool().reservation; slot != "" {
		c.builder.Reserve(slot, record.Time)
	}
	if chosen.Location.Reservation == nil && !record.Started {
		c.limits.Launched(p.class.CompartmentID, chosen.Location.Zone.Name, chosen.Entry.Machine)
	}
	c.builder.AddNodeSize(p.class.Name, record.NodeSize(), record.Time)
	p.intend(chosen, "")
}

// Recall returns the placement of an earlier launch call, whether or not it is available now.
func (p *Plan) Recall(r Record) (Placement, bool) {
	snapshot := p.chooser.builder.Snapshot(p.class, p.pool)
	if m, offered := p.class.MachineNamed(r.InstanceType); offered && r.OffGrid {
		snapshot = snapshot.With(snapshot.EntryFor(m))
	}
	i := slices.IndexFunc(snapshot.Entries, func(e *instancetype.Entry) bool { return e.Name == r.InstanceType && e.Image != nil })
	if i < 0 || len(r.PodVNICs) != len(p.class.PodVNICs) {
		return Placement{}, false
	}
	entry := snapshot.Entries[i]
	overlaid := p.chooser.overlayEntry(p.nodePool, snapshot, entry, snapshot.Types[i])
	for j, location := range entry.Locations {
		otherFaultDomain := r.FaultDomain != "" && location.FaultDomain != "" && location.FaultDomain != r.FaultDomain
		if location.Key != r.Request().Key || location.GroupID != r.GroupID || otherFaultDomain || location.Reservation != nil && location.Reservation.ID != r.ReservationID {
			continue
		}
		return Placement{
			Snapshot: snapshot, Entry: entry, Location: location, Type: overlaid, Price: overlaid.Offerings[j].Price,
			FaultDomain: r.FaultDomain, SubnetID: r.SubnetID, PodSubnetIDs: r.PodSubnetIDs(),
		}, true
	}
	return Placement{}, false
}

func (p *Plan) allows(location *instancetype.Location) bool {
	allowed, known := p.allowed[location]
	if !known {
		allowed = location.Requirements.Intersects(p.requirements) == nil
		p.allowed[location] = allowed
	}
	return allowed
}

// candidates returns the cheapest size that can be launched for each pool, or for each fault domain where one is named.
func (p *Plan) candidates(snapshot *instancetype.Snapshot) []Placement {
	var candidates []Placement
	p.withheld = false
	cheapest := map[target]int{}
	wanted := p.requirements.Get(v1alpha1.LabelFaultDomain)
	faultDomains := lo.Filter(instancetype.FaultDomains, func(fd string, _ int) bool { return wanted.Has(fd) })
	oneZone := len(p.class.Zones) == 1
	for _, f := range p.fits {
		entry := snapshot.Entries[f.index]
		decorated := p.decoratedType(snapshot, entry)
		for j, location := range entry.Locations {
			if !snapshot.Types[f.index].Offerings[j].Launchable() || !p.allows(location) || !p.decoratorOffers(decorated, location) {
				continue
			}
			if f.withheld && location.Reservation == nil {
				p.withheld = true
				continue
			}
			c := Placement{Snapshot: snapshot, Entry: entry, Location: location, Type: f.overlaid, Price: f.overlaid.Offerings[j].Price}
			// With one zone, fault domains are all the spread there is. After a failure OCI is left to choose,
			// since one call then answers for all three.
			spreads := oneZone && location.CapacityType == karpv1.CapacityTypeSpot && len(snapshot.View.Entries(location.Key)) == 0
			if len(faultDomains) < len(instancetype.FaultDomains) {
				c.FaultDomain = cmp.Or(location.FaultDomain, lo.FirstOrEmpty(faultDomains))
			} else if spreads || location.Reservation != nil {
				c.FaultDomain = location.FaultDomain
			}
			i, seen := cheapest[c.pool()]
			if seen && candidates[i].Price <= c.Price {
				continue
			}
			c.SubnetID, _ = snapshot.FreeSubnet(location.Subnets)
			for _, subnets := range location.PodSubnets {
				id, _ := snapshot.FreeSubnet(subnets)
				c.PodSubnetIDs = append(c.PodSubnetIDs, id)
			}
			switch {
			case p.tried[c.target()], p.tried[c.pool()]:
			case seen:
				candidates[i] = c
			default:
				cheapest[c.pool()] = len(candidates)
				candidates = append(candidates, c)
			}
		}
	}
	return candidates
}
