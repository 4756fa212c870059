package launch

import (
	"net/http"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/unavailable"
)

// Marker sets aside all that a failure speaks for, and nothing more. It serves failures in the answer to a launch
// and those that come later alike.
type Marker struct{ cache *unavailable.Cache }

// NewMarker returns a Marker.
func NewMarker(cache *unavailable.Cache) *Marker { return &Marker{cache: cache} }

var bought = []string{karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand}

// Mark notes that the recorded launch failed, and returns the reason that users will see.
func (m *Marker) Mark(class *resolve.Class, record placement.Record, failure *oci.Error) unavailable.Reason {
	reason := unavailable.Reason{Cause: causeOf(record, failure), Message: failure.Message}
	metrics.Launches.WithLabelValues(string(reason.Cause), record.Shape, record.CapacityType).Inc()
	request := record.Request()
	offering := unavailable.Scope{Key: request.Key, Size: request.Size, FaultDomain: record.FaultDomain}

	switch {
	case failure.Class == oci.TokenSpent:
		// This says nothing about the offering.
	case failure.Class == oci.DailyLimit:
		m.cache.Block(unavailable.Tenancy, reason)
	case reason.Cause == unavailable.LaunchRejected:
		reason.Message = oci.Explain(failure)
		m.cache.Block(class.Resource(), reason)
	case reason.Cause == unavailable.SubnetFull:
		m.cache.Block(unavailable.OCID(record.SubnetID), reason)
	case reason.Cause == unavailable.ReservationFailed:
		m.cache.Block(unavailable.OCID(record.ReservationID), reason)
	case reason.Cause == unavailable.ServiceLimit, reason.Cause == unavailable.Quota:
		m.markLimit(class, record, failure, reason)
	case reason.Cause == unavailable.PreemptibleRefused:
		m.markPools(record.Shape, zoneNames(class), []string{karpv1.CapacityTypeSpot}, unavailable.Scope{}, reason)
	case reason.Cause == unavailable.ImageRefused:
		m.markPools(record.Shape, zoneNames(class), bought, unavailable.Scope{ImageID: record.ImageID}, reason)
	case reason.Cause == unavailable.ShapeRefused:
		scope := unavailable.Scope{Burstable: request.Burstable}
		if failure.Status != http.StatusNotFound && !request.Burstable {
			scope.Size = request.Size
		}
		m.markPools(record.Shape, []string{record.Zone}, bought, scope, reason)
	case reason.Cause == unavailable.LaunchFailed:
		// The cause is not known, and may lie in the NodeClass.
		offering.NodeClass = class.Resource()
		m.cache.Mark(offering, reason)
	default:
		m.cache.Mark(offering, reason)
	}
	return reason
}

// markMisfit is Mark for a rejection that another shape of the same class did not meet.
func (m *Marker) markMisfit(class *resolve.Class, record placement.Record, failure *oci.Error) unavailable.Reason {
	reason := unavailable.Reason{Cause: unavailable.LaunchFailed, Message: failure.Message}
	metrics.Launches.WithLabelValues(string(reason.Cause), record.Shape, record.CapacityType).Inc()
	m.markPools(record.Shape, zoneNames(class), bought, unavailable.Scope{NodeClass: class.Resource()}, reason)
	return reason
}

func causeOf(record placement.Record, failure *oci.Error) unavailable.Cause {
	switch class := failure.Class; {
	case class == oci.SubnetFull:
		return unavailable.SubnetFull
	case class == oci.Uncertain:
		return unavailable.NoAnswer
	case record.ReservationID != "" && class != oci.Unauthenticated:
		// How OCI says that a reservation is full is not known, so any refusal is put down to the reservation.
		return unavailable.ReservationFailed
	case class == oci.OutOfCapacity:
		return unavailable.OutOfCapacity
	case class == oci.ServiceLimit, class == oci.DailyLimit:
		return unavailable.ServiceLimit
	case class == oci.Quota:
		return unavailable.Quota
	case class == oci.PreemptibleRefused && record.CapacityType == karpv1.CapacityTypeSpot:
		return unavailable.PreemptibleRefused
	case class == oci.ImageRefused:
		return unavailable.ImageRefused
	case class == oci.ShapeRefused, class == oci.NotFound && record.Baseline != "":
		return unavailable.ShapeRefused
	case class == oci.Failed, class == oci.TokenSpent:
		return unavailable.LaunchFailed
	default:
		return unavailable.LaunchRejected
	}
}

// markLimit marks both capacity types, which count against the same limits, of every shape that shares the limit.
func (m *Marker) markLimit(class *resolve.Class, record placement.Record, failure *oci.Error, reason unavailable.Reason) {
	var scope unavailable.Scope
	if reason.Cause == unavailable.Quota {
		scope.CompartmentID = record.CompartmentID
	}
	names := failure.LimitNames()
	if len(names) == 0 {
		m.markPools(record.Shape, []string{record.Zone}, bought, scope, reason)
	}
	for _, name := range names {
		zones := []string{record.Zone}
		if strings.Contains(name, "-regional-") {
			zones = zoneNames(class)
		}
		// A smaller size may still fit, but only if it is smaller in what the limit counts.
		compute := true
		switch {
		case strings.Contains(name, "memory"):
			scope.Size = unavailable.Size{MemoryGB: record.MemoryGB}
		case strings.Contains(name, "core"), strings.Contains(name, "gpu"):
			scope.Size = unavailable.Size{OCPUs: record.OCPUs}
		default:
			scope.Size, compute = unavailable.Size{}, !strings.Contains(name, "storage") && !strings.Contains(name, "volume")
		}
		for _, shape := range class.Shapes {
			// A limit on volumes binds every shape, since each needs a boot volume.
			if shape.Name == record.Shape || !compute || slices.Contains(shape.LimitNames, name) {
				m.markPools(shape.Name, zones, bought, scope, reason)
			}
		}
	}
}

func (m *Marker) markPools(shape string, zones, capacityTypes []string, scope unavailable.Scope, reason unavailable.Reason) {
	for _, zone := range zones {
		for _, capacityType := range capacityTypes {
			scope.Key = unavailable.NewKey(shape, zone, capacityType)
			m.cache.Mark(scope, reason)
		}
	}
}

func zoneNames(class *resolve.Class) []string {
	var names []string
	for _, zone := range class.Cluster.Zones {
		names = append(names, zone.Name)
	}
	return names
}
