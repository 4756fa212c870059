package oci

import (
	"errors"
	"fmt"
	"strings"
)

// Grants returns the verbs and resource types of the IAM policy statements that an operation needs.
func Grants(op string) []string {
	switch op {
	case "LaunchInstance":
		return []string{"manage instance-family", "use volume-family", "use virtual-network-family", "read app-catalog-listing"}
	case "GetCluster", "GetNodePoolOptions":
		return []string{"read clusters"}
	case "ListSubnets", "GetSubnet", "GetSubnetCidrUtilization", "ListNetworkSecurityGroups", "GetNetworkSecurityGroup":
		return []string{"use virtual-network-family"}
	case "ListAvailabilityDomains":
		return []string{"inspect compartments"}
	case "ListComputeCapacityReservations", "GetComputeCapacityReservation":
		return []string{"use compute-capacity-reservations"}
	case "ListWorkRequests":
		return []string{"inspect work-requests"}
	case "GetResourceAvailability":
		return []string{"read resource-availability"}
	case "GetStream":
		return []string{"read streams"}
	case "CreateGroupCursor", "GetMessages":
		return []string{"use stream-pull"}
	case "ListInstanceMaintenanceEvents":
		return []string{"{INSTANCE_MAINTENANCE_EVENT_INSPECT}"}
	case "UpdateInstanceMaintenanceEvent":
		return []string{"{INSTANCE_MAINTENANCE_EVENT_UPDATE}"}
	default:
		return []string{"manage instance-family"}
	}
}

// Explain is the error's text, followed by what to do about it where its class tells.
func Explain(err error) string {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		return err.Error()
	}
	switch e.Class {
	case NotFound:
		return fmt.Sprintf("%v. Check that what it refers to exists in this region, and that an IAM policy allows the controller to %s in its compartment",
			err, strings.Join(Grants(e.Op), ", "))
	case Unauthenticated:
		return fmt.Sprintf("%v. Check auth.mode, the credentials and the clock", err)
	case Uncertain, Throttled:
		return fmt.Sprintf("%v. OCI is not answering; this is retried", err)
	default:
		return err.Error()
	}
}
