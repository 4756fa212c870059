package oci

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/oracle/oci-go-sdk/v65/limits"
	"github.com/samber/lo"
)

// LimitUsage is how much of a compute service limit is used, and how much is left within it and the compartment's quota.
// Burstable instances use fractions of a core.
type LimitUsage struct{ Used, Available float64 }

// advisory keeps to a pace without changing it. OCI throttles each service apart, and a 429 for a reading that is only
// advice must not slow down terminations and polls.
type advisory struct{ pace }

func (advisory) throttled(time.Time) {}

// LimitUsage reads one compute limit. The domain must be empty for a regional limit, and set for any other. For a limit
// whose usage OCI does not report, the error's class is NotFound.
func (c *Client) LimitUsage(ctx context.Context, compartmentID, limitName, domain string) (LimitUsage, error) {
	const op = "GetResourceAvailability"
	resp, err := callAtPace(ctx, c, advisory{c.others}, op, c.limits.GetResourceAvailability, limits.GetResourceAvailabilityRequest{
		ServiceName: new("compute"), LimitName: &limitName, CompartmentId: &compartmentID, AvailabilityDomain: lo.EmptyableToPtr(domain),
	})
	if err != nil {
		return LimitUsage{}, err
	}
	if resp.FractionalAvailability == nil && resp.Available == nil {
		return LimitUsage{}, &Error{Op: op, Class: NotFound, Message: fmt.Sprintf("OCI does not say how much of %s is left", limitName)}
	}
	return LimitUsage{Used: fractionOr(resp.FractionalUsage, resp.Used), Available: fractionOr(resp.FractionalAvailability, resp.Available)}, nil
}

func fractionOr(fraction *float32, rounded *int64) float64 {
	if fraction != nil {
		return float64(*fraction)
	}
	return float64(lo.FromPtr(rounded))
}

// Headroom is a LimitUsage in whole numbers.
type Headroom struct{ Used, Available int64 }

// Headroom is LimitUsage, rounded as OCI's console shows it.
func (c *Client) Headroom(ctx context.Context, compartmentID, limitName, domain string) (Headroom, error) {
	usage, err := c.LimitUsage(ctx, compartmentID, limitName, domain)
	return Headroom{Used: int64(math.Ceil(usage.Used)), Available: int64(usage.Available)}, err
}
