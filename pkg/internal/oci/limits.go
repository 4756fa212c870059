package oci

import (
	"context"
	"fmt"
	"time"

	"github.com/oracle/oci-go-sdk/v65/limits"
	"github.com/samber/lo"
)

// LimitUsage is how much of a compute service limit is used, and how much is left within it and the compartment's quota.
// Burstable instances use fractions of a core.
type LimitUsage struct{ Used, Available float64 }

// advisory keeps to a limiter without changing it. OCI throttles each service apart, and a 429 for a reading that is only
// advice must not slow down terminations and polls.
type advisory struct{ limiter }

func (advisory) throttled(time.Time) {}

// LimitUsage reads one compute limit. The domain must be empty for a regional limit, and set for any other. For a limit
// whose usage OCI does not report, the error's class is NotFound.
func (c *Client) LimitUsage(ctx context.Context, compartmentID, limitName, domain string) (LimitUsage, error) {
	resp, err := callLimited(ctx, c, advisory{c.others}, c.limits.GetResourceAvailability, limits.GetResourceAvailabilityRequest{
		ServiceName: new("compute"), LimitName: &limitName, CompartmentId: &compartmentID, AvailabilityDomain: lo.EmptyableToPtr(domain),
	})
	if err != nil {
		return LimitUsage{}, err
	}
	if resp.FractionalAvailability == nil && resp.Available == nil {
		return LimitUsage{}, &Error{Op: "GetResourceAvailability", Class: NotFound, Message: fmt.Sprintf("OCI does not say how much of %s is left", limitName)}
	}
	return LimitUsage{Used: fractionOr(resp.FractionalUsage, resp.Used), Available: fractionOr(resp.FractionalAvailability, resp.Available)}, nil
}

func fractionOr(fraction *float32, rounded *int64) float64 {
	if fraction != nil {
		return float64(*fraction)
	}
	return float64(lo.FromPtr(rounded))
}
