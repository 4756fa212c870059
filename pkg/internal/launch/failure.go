package launch

import (
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/cluster"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// ReportFailure makes unavailable what a failed launch shows to be so, and returns the reason that users will see. It
// serves failures in the answer to a launch and those that come later alike.
func ReportFailure(cache *unavailable.Cache, class *resolve.Class, record placement.Record, answer *oci.Error) unavailable.Reason {
	reason := cache.Report(failureOf(class, record, causeOf(record, answer), answer))
	metrics.Launches.WithLabelValues(string(reason.Cause), record.Shape, record.CapacityType).Inc()
	return reason
}

// causeOf reads OCI's answer in the light of what was asked for.
func causeOf(record placement.Record, answer *oci.Error) unavailable.Cause {
	cause := unavailable.CauseOf(answer.Class)
	unrelatedToReservations := []unavailable.Cause{unavailable.SubnetFull, unavailable.NoAnswer, unavailable.Throttled, unavailable.Unauthenticated, unavailable.TokenSpent, unavailable.DailyLimit}
	switch {
	case record.ReservationID != "" && !slices.Contains(unrelatedToReservations, cause):
		// How OCI says that a reservation is full is not known, so any other refusal is put down to the reservation.
		return unavailable.ReservationFailed
	case cause == unavailable.PreemptibleRefused && record.CapacityType != karpv1.CapacityTypeSpot:
		return unavailable.LaunchRejected
	case answer.Class == oci.NotFound && record.Baseline != "":
		return unavailable.ShapeRefused
	default:
		return cause
	}
}

func failureOf(class *resolve.Class, record placement.Record, cause unavailable.Cause, err error) unavailable.Failure {
	return unavailable.Failure{
		Cause: cause, Err: err, Request: requestOf(class, record), Offered: offeredBy(class),
		Uncommon: class.HasUncommonLaunches(), Confidential: class.Spec.Platform.Confidential,
		SubnetID: record.SubnetID, PodSubnetID: record.PodSubnetID, ReservationID: record.ReservationID,
	}
}

func requestOf(class *resolve.Class, record placement.Record) unavailable.Request {
	request := record.Request()
	request.NodeClass = class.Resource()
	return request
}

func offeredBy(class *resolve.Class) unavailable.Offered {
	return unavailable.Offered{
		RegionZones: lo.Map(class.Cluster.Zones, func(zone cluster.Zone, _ int) string { return zone.Name }),
		ClassZones:  len(class.Zones),
		Limits:      lo.SliceToMap(class.Shapes, func(shape resolve.Shape) (string, []string) { return shape.Name, shape.LimitNames }),
	}
}
