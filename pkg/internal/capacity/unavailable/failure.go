package unavailable

import (
	"cmp"
	"errors"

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
