package unavailable

import (
	"math/rand/v2"
	"time"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/settings"
)

// Cause says why something is set aside. Users see these words in events, metrics and the NodeClass's status.
type Cause string

// The causes.
const (
	OutOfCapacity      Cause = "OutOfCapacity"
	ServiceLimit       Cause = "ServiceLimit"
	Quota              Cause = "Quota"
	ShapeRefused       Cause = "ShapeRefused"
	PreemptibleRefused Cause = "PreemptibleRefused"
	ImageRefused       Cause = "ImageRefused"
	SubnetFull         Cause = "SubnetFull"
	PodSubnetFull      Cause = "PodSubnetFull"
	ReservationFailed  Cause = "ReservationFailed"
	LaunchRejected     Cause = "LaunchRejected"
	LaunchFailed       Cause = "LaunchFailed"
	NoAnswer           Cause = "NoAnswer"
	NotJoining         Cause = "NotJoining"
	Preempted          Cause = "Preempted"
	PreemptionStorm    Cause = "PreemptionStorm"
)

// IsHold reports whether the cause is a hold on a spot pool, which binds only NodePools that can use on-demand.
func (c Cause) IsHold() bool { return c == Preempted || c == PreemptionStorm }

// Reason is a cause and the words that came with it.
type Reason struct {
	Cause   Cause
	Message string
}

// Obstacle is a reason that holds until some time.
type Obstacle struct {
	Reason
	Until time.Time
}

// lifetime is how long the nth failure in a row lasts. Without the doubling, the first of a long list of dead
// offerings would be back before the last had been tried.
func (c Cause) lifetime(t settings.Timing, strikes int) time.Duration {
	var d time.Duration
	switch c {
	case ShapeRefused, PreemptibleRefused, ImageRefused:
		d = t.RefusedTTL
	case LaunchRejected:
		// A person mends this one, and should not then wait half an hour.
		d = t.RecheckInterval
	case ServiceLimit, Quota:
		d = doubled(t.LimitTTL, max(t.LimitTTL, t.UnavailableMaxTTL), strikes)
	default:
		d = doubled(t.UnavailableTTL, t.UnavailableMaxTTL, strikes)
	}
	return d + rand.N(d/10+1)
}

func doubled(first, limit time.Duration, strikes int) time.Duration {
	for ; strikes > 1 && first < limit; strikes-- {
		first *= 2
	}
	return min(first, limit)
}
