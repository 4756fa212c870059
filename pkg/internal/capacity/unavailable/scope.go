package unavailable

import (
	"net/http"
	"slices"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
)

// targets is what one failure makes unavailable. The functions of this file are the scopes in the table of causes.
type targets struct {
	launches  []Scope
	resources []Resource
}

// bought are the capacity types that are not paid for in advance.
var bought = []string{karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand}

func theTenancy(Failure) targets       { return only(Tenancy) }
func theNodeClass(f Failure) targets   { return only(f.Request.NodeClass) }
func theSubnet(f Failure) targets      { return only(OCID(f.SubnetID)) }
func thePodSubnet(f Failure) targets   { return only(OCID(f.PodSubnetID)) }
func theReservation(f Failure) targets { return only(OCID(f.ReservationID)) }
func theNodePool(f Failure) targets    { return only(NodePool(f.NodePool)) }

func theNodePoolsSpecialHardware(f Failure) targets { return only(SpecialHardware(f.NodePool)) }

func only(resource Resource) targets { return targets{resources: []Resource{resource}} }

func thePool(f Failure) targets { return targets{launches: []Scope{{Key: f.Request.Key}}} }

// theOffering keeps a shortage inside a placement group or compute cluster to that group, which has only a few hosts.
// For the same reason, it keeps a shortage of confidential hosts to the NodeClass that asked for one.
func theOffering(f Failure) targets {
	r := f.Request
	scope := Scope{Key: r.Key, Size: r.Size, FaultDomain: r.FaultDomain, GroupID: r.GroupID}
	if f.Confidential {
		scope.NodeClass = r.NodeClass
	}
	return targets{launches: []Scope{scope}}
}

// theOfferingForItsClass is for a failure whose cause is not known. The NodeClass may be at fault, so other NodeClasses
// can still use the offering.
func theOfferingForItsClass(f Failure) targets {
	r := f.Request
	return targets{launches: []Scope{{Key: r.Key, Size: r.Size, FaultDomain: r.FaultDomain, Burstable: r.Burstable, NodeClass: r.NodeClass}}}
}

// theShapeInItsZoneForItsClass is for an instance that did not join. A machine boots in the same way however it is paid
// for, so the scope includes every capacity type.
func theShapeInItsZoneForItsClass(f Failure) targets {
	key := f.Request.Key
	capacityTypes := append([]string{karpv1.CapacityTypeReserved}, bought...)
	return targets{launches: inPools(Scope{NodeClass: f.Request.NodeClass}, key.shape, []string{key.zone}, capacityTypes)}
}

func theShapeAsSpot(f Failure) targets {
	return targets{launches: inPools(Scope{NodeClass: f.classAtFault()}, f.Request.Key.shape, f.Offered.RegionZones, []string{karpv1.CapacityTypeSpot})}
}

func theShapeWithItsImage(f Failure) targets {
	return targets{launches: inPools(Scope{ImageID: f.Request.ImageID, NodeClass: f.classAtFault()}, f.Request.Key.shape, f.Offered.RegionZones, bought)}
}

// theSizeInItsZone covers the refused size and larger ones. If OCI does not know the shape in that zone, it covers
// every size, and if OCI refused a burstable size, every burstable size.
func theSizeInItsZone(f Failure) targets {
	r := f.Request
	scope := Scope{Burstable: r.Burstable, NodeClass: f.classAtFault()}
	if oci.AsError(f.Err).Status != http.StatusNotFound && !r.Burstable {
		scope.Size = r.Size
	}
	return targets{launches: inPools(scope, r.Key.shape, []string{r.Key.zone}, bought)}
}

func allUnderTheLimit(f Failure) targets { return sharingLimits(f, Scope{}) }

func allUnderTheQuota(f Failure) targets {
	return sharingLimits(f, Scope{CompartmentID: f.Request.CompartmentID})
}

// sharingLimits covers every shape that counts against one of the limits that OCI named. Spot and on-demand count
// against the same limits, so it covers both.
func sharingLimits(f Failure, scope Scope) targets {
	key, size := f.Request.Key, f.Request.Size
	names := oci.AsError(f.Err).LimitNames()
	if len(names) == 0 {
		return targets{launches: inPools(scope, key.shape, []string{key.zone}, bought)}
	}
	var found targets
	for _, name := range names {
		zones := []string{key.zone}
		if strings.Contains(name, "-regional-") {
			zones = f.Offered.RegionZones
		}
		// A smaller size may still fit, but only if it is smaller in what the limit counts.
		everyShape := false
		scope.NodeClass = Resource{}
		switch {
		case strings.Contains(name, "memory"):
			scope.Size = Size{MemoryGB: size.MemoryGB}
		case strings.Contains(name, "core"), strings.Contains(name, "gpu"):
			scope.Size = Size{OCPUs: size.OCPUs}
		default:
			// A limit on volumes binds every shape, since each needs a boot volume.
			scope.Size, everyShape = Size{}, strings.Contains(name, "storage") || strings.Contains(name, "volume")
			if everyShape {
				scope.NodeClass = f.classAtFault()
			}
		}
		for shape, limits := range f.Offered.Limits {
			if everyShape || fold(shape) == key.shape || slices.Contains(limits, name) {
				found.launches = append(found.launches, inPools(scope, shape, zones, bought)...)
			}
		}
	}
	return found
}

// inPools repeats a scope for a shape's pools in the zones and capacity types.
func inPools(scope Scope, shape string, zones, capacityTypes []string) []Scope {
	var all []Scope
	for _, zone := range zones {
		for _, capacityType := range capacityTypes {
			scope.Key = NewKey(shape, zone, capacityType)
			all = append(all, scope)
		}
	}
	return all
}
