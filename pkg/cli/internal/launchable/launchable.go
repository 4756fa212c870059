// Package launchable works out what a NodePool can launch, from the controller's catalog and from what the
// controller lists as unavailable in the NodeClass's status.
package launchable

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/exactfit"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Option is an instance type in one zone, as one capacity type.
type Option struct {
	*instancetype.Entry
	Zone, CapacityType string
	// Allowed are those of the type's locations there that the NodePool may use.
	Allowed []*instancetype.Location
}

// Snapshot returns the instance types that a NodePool is offered: the grid, and under exact fit the sizes that it names.
func Snapshot(builder *instancetype.Builder, class *resolve.Class, pool *karpv1.NodePool) *instancetype.Snapshot {
	constraints := instancetype.ConstraintsOf(pool)
	snapshot := builder.Snapshot(class, constraints)
	return snapshot.With(exactfit.Named(snapshot.Catalog, constraints.All())...)
}

// Options returns what the NodePool's requirements allow, by the test that core's scheduler applies.
func Options(snapshot *instancetype.Snapshot, pool *karpv1.NodePool) []Option {
	constraints := instancetype.ConstraintsOf(pool)
	requirements := constraints.All()
	var options []Option
	for i, entry := range snapshot.Entries {
		if !constraints.Admits(entry) || snapshot.Types[i].Requirements.Intersects(requirements) != nil {
			continue
		}
		locations := lo.Filter(entry.Locations, func(location *instancetype.Location, _ int) bool {
			return requirements.IsCompatible(location.Requirements, scheduling.AllowUndefinedWellKnownLabels)
		})
		for _, alike := range lo.PartitionBy(locations, func(location *instancetype.Location) unavailable.Key { return location.Key }) {
			options = append(options, Option{Entry: entry, Zone: alike[0].Zone.Name, CapacityType: alike[0].CapacityType, Allowed: alike})
		}
	}
	return options
}

// Obstacles is what the controller has found unavailable, as far as it binds one NodePool.
type Obstacles struct {
	snapshot *instancetype.Snapshot
	entries  []v1alpha1.UnavailableOffering
}

// NewObstacles leaves out what has expired, and cooldowns if the NodePool cannot use on-demand instead.
func NewObstacles(snapshot *instancetype.Snapshot, pool *karpv1.NodePool, class *v1alpha1.OCINodeClass, now time.Time) Obstacles {
	cooldownsBind := instancetype.ConstraintsOf(pool).Allows(karpv1.CapacityTypeOnDemand)
	return Obstacles{snapshot, lo.Filter(class.Status.UnavailableOfferings, func(u v1alpha1.UnavailableOffering, _ int) bool {
		return u.Until.After(now) && (cooldownsBind || !unavailable.Cause(u.Cause).IsCooldown())
	})}
}

// Block says why an option cannot be launched.
type Block struct {
	Cause   string `json:"cause"`
	Message string `json:"message,omitempty"`
	// Until is zero if time will not fix it.
	Until time.Time `json:"until,omitzero"`
}

// Blocked returns what keeps every location of an option closed, until the first of them opens. It is nil if one is open.
func (o Obstacles) Blocked(option Option) *Block {
	if obstacle, _ := o.snapshot.Obstacle(option.Entry, option.Allowed[0]); obstacle.Cause == instancetype.NoImage || obstacle.Cause == instancetype.OverMaxPrice {
		return &Block{Cause: string(obstacle.Cause), Message: obstacle.Message}
	}
	var blocks []Block
	for _, location := range option.Allowed {
		against := lo.Filter(o.entries, func(u v1alpha1.UnavailableOffering, _ int) bool { return o.covers(u, option.Entry, location) })
		switch {
		case len(against) > 0:
			last := slices.MaxFunc(against, func(a, b v1alpha1.UnavailableOffering) int { return a.Until.Compare(b.Until.Time) })
			blocks = append(blocks, Block{Cause: last.Cause, Message: last.Message, Until: last.Until.UTC()})
		case location.Reservation != nil && o.snapshot.Free(location.Reservation) == 0:
			blocks = append(blocks, Block{Cause: string(placement.ReservationFull), Message: "all of the reserved instances are in use"})
		default:
			return nil
		}
	}
	return new(slices.MinFunc(blocks, func(a, b Block) int { return a.Until.Compare(b.Until) }))
}

func (o Obstacles) covers(u v1alpha1.UnavailableOffering, entry *instancetype.Entry, location *instancetype.Location) bool {
	if u.ResourceID != "" {
		return location.Reservation != nil && location.Reservation.ID == u.ResourceID ||
			lo.SomeBy(location.SubnetChoices(), func(subnets []oci.Subnet) bool { return o.allFull(subnets, u.ResourceID) })
	}
	return unavailable.Scope{
		Key:  unavailable.NewKey(cmp.Or(u.Shape, entry.Name), cmp.Or(u.Zone, location.Zone.Name), cmp.Or(u.CapacityType, location.CapacityType)),
		Size: unavailable.Size{OCPUs: int(u.MinOCPUs), MemoryGB: int(u.MinMemoryGB)}, FaultDomain: u.FaultDomain, Burstable: u.BurstableOnly,
	}.Covers(o.snapshot.Request(entry, location))
}

// allFull reports whether the subnet with the ID is among the subnets, and every one of them is unavailable.
func (o Obstacles) allFull(subnets []oci.Subnet, id string) bool {
	return slices.ContainsFunc(subnets, func(s oci.Subnet) bool { return s.ID == id }) && lo.EveryBy(subnets, func(s oci.Subnet) bool {
		return slices.ContainsFunc(o.entries, func(u v1alpha1.UnavailableOffering) bool { return u.ResourceID == s.ID })
	})
}
