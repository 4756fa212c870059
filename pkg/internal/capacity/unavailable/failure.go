package unavailable

import (
	"cmp"
	"errors"

	"github.com/samber/lo"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// Failure describes a failed launch, with the details that are needed to decide what to mark unavailable.
type Failure struct {
	Cause Cause
	// Err is OCI's answer, or the provider's own account of what happened.
	Err error
	// Request is the launch that failed. It is empty if the failure is a NodePool's.
	Request                              Request
	SubnetID, PodSubnetID, ReservationID string
	NodePool                             string
	Offered                              Offered
	// Uncommon says that the launch had options that most have not, such as block volumes or secure boot.
	Uncommon bool
	// Confidential says that the launch needed one of the few hosts that encrypt memory.
	Confidential bool
}

// classAtFault returns the launch's NodeClass if its options may be why OCI refused a shape, or had no room for its
// volumes. Other NodeClasses then keep the shape. Otherwise it returns zero, which in a Scope stands for all.
func (f Failure) classAtFault() Resource {
	if f.Uncommon {
		return f.Request.NodeClass
	}
	return Resource{}
}

// Offered is what else the launch's NodeClass could have launched.
type Offered struct {
	// RegionZones are all of the region's zones, and ClassZones is how many of them the NodeClass has subnets in.
	RegionZones []string
	ClassZones  int
	// Limits has, for each shape, the names of the service limits that it counts against.
	Limits map[string][]string
}

// Report marks as unavailable whatever the failure shows to be unusable, and returns the reason that users will see.
func (c *Cache) Report(f Failure) Reason {
	reason := f.reason()
	if scope := rules[f.Cause].scope; scope != nil {
		found := scope(f)
		for _, launches := range found.launches {
			c.Mark(launches, reason)
		}
		for _, resource := range found.resources {
			c.Block(resource, reason)
		}
	}
	if rules[f.Cause].classLasts != nil {
		c.noteFailure(f, reason)
	}
	return reason
}

func (f Failure) reason() Reason {
	r := rules[f.Cause]
	reason := Reason{Cause: cmp.Or(r.shownAs, f.Cause), Message: f.words()}
	if r.message != nil {
		reason.Message = r.message(f)
	}
	return reason
}

// words returns the error's message. An event may list several failures, so it leaves out the operation and the status
// code, which would be the same for each.
func (f Failure) words() string {
	if answer, ok := errors.AsType[*oci.Error](f.Err); ok {
		return answer.Message
	}
	return f.Err.Error()
}

// KeepToSmallest follows the report of a shortage. A refusal says nothing about smaller sizes, so a burst of mixed sizes
// could cost an empty pool one call for each. From the second refusal in a spot pool, this rules out every size but the
// smallest, so that one more call shows whether the pool has any room at all.
//
// On-demand pools are left alone. They are the last resort, and there a refused call costs less than a pod that waits.
func (c *Cache) KeepToSmallest(refused Request, smallest Size) {
	refusals := lo.CountBy(c.View().Entries(refused.Key), func(m Entry) bool {
		return m.Cause == OutOfCapacity && m.Scope.FaultDomain == refused.FaultDomain && m.Scope.GroupID == refused.GroupID
	})
	if !refused.Key.IsSpot() || refusals < 2 {
		return
	}
	reason := Reason{LowCapacity, "OCI has refused two sizes in this capacity pool, so only the smallest is tried"}
	sizes := []Size{{OCPUs: smallest.OCPUs + 1}, {MemoryGB: smallest.MemoryGB + 1}}
	if refused.Size.within(smallest) {
		// An exact fit can have less memory still, which is not worth a further call for each GB.
		reason.Message, sizes = "OCI has refused even the smallest size in this capacity pool", append(sizes, Size{OCPUs: refused.Size.OCPUs})
	}
	for _, size := range sizes {
		c.Mark(Scope{Key: refused.Key, Size: size, FaultDomain: refused.FaultDomain, GroupID: refused.GroupID}, reason)
	}
}
