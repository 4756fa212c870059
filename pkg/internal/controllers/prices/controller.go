// Package prices refreshes the price table from a list in Oracle's format.
package prices

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// fetchTimeout allows for a slow public server.
const fetchTimeout = time.Minute

// Controller refreshes prices.
type Controller struct {
	Clock        clock.Clock
	Timing       settings.Timing
	Offerings    *instancetype.Builder
	PriceListURL string

	refreshed time.Time
}

// Register implements controller.Controller. Without a URL it does nothing.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	if c.PriceListURL == "" {
		return nil
	}
	return loop.Add(m, "prices", min(c.Timing.RefreshInterval, c.Timing.PriceRefreshInterval), c.Refresh)
}

// Refresh reads the list if the last good reading is old. After any failure the prices stay as they were.
func (c *Controller) Refresh(ctx context.Context) error {
	if c.Clock.Since(c.refreshed) < c.Timing.PriceRefreshInterval {
		return nil
	}
	if err := c.fetch(ctx); err != nil {
		metrics.PriceRefreshes.WithLabelValues("failed").Inc()
		// The URL of a mirror may hold a token.
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return fmt.Errorf("keeping the last good prices, since settings.priceListURL failed: %w", err)
	}
	metrics.PriceRefreshes.WithLabelValues("ok").Inc()
	c.refreshed = c.Clock.Now()
	return nil
}

func (c *Controller) fetch(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.PriceListURL, nil)
	if err != nil {
		return err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %s", resp.Status)
	}
	updated, err := c.Offerings.Prices().Updated(resp.Body)
	if err != nil {
		return err
	}
	c.Offerings.SetPrices(updated)
	return nil
}
