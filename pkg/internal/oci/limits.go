package oci

import (
	"context"

	"github.com/oracle/oci-go-sdk/v65/limits"
	"github.com/samber/lo"
)

// Headroom is how much of a compute service limit is used, and how much is left.
type Headroom struct{ Used, Available int64 }

// Headroom reads one compute limit. The domain must be empty for a regional limit, and set for any other.
func (c *Client) Headroom(ctx context.Context, compartmentID, limitName, domain string) (Headroom, error) {
	resp, err := call(ctx, c, "GetResourceAvailability", c.limits.GetResourceAvailability, limits.GetResourceAvailabilityRequest{
		ServiceName: new("compute"), LimitName: &limitName, CompartmentId: &compartmentID, AvailabilityDomain: lo.EmptyableToPtr(domain),
	})
	return Headroom{Used: lo.FromPtr(resp.Used), Available: lo.FromPtr(resp.Available)}, err
}
