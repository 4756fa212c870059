// Package limits reads the service limits and quotas that the NodePools' launches count against, so that launches can
// avoid those that are used up and an alert can come before that. Nothing depends on it: a limit that cannot be read is
// taken to have room.
package limits

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/servicelimits"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/nodeclass/resolve"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

const (
	// nearlyUsed is the share of a limit from which it is read more often, since launches may soon be steered by it.
	nearlyUsed = 0.8
	// unreadableFor is how long a limit is left alone after OCI refused to report it. That is most often because the
	// controller lacks the permission, which is allowed.
	unreadableFor = time.Hour
)

// Controller keeps the Tracker's readings current.
type Controller struct {
	Kube          client.Reader
	Clock         clock.PassiveClock
	Timing        settings.Timing
	Cloud         *oci.Client
	Classes       *resolve.Store
	Offerings     *instancetype.Builder
	ServiceLimits *servicelimits.Tracker

	// attempts has the last attempt to read each limit.
	attempts map[servicelimits.Limit]attempt
	// regional has the limits that OCI has shown to be regional, although their names do not say so.
	regional []string
	// pausedUntil is set after OCI was throttling or not answering, when launches and polls need what calls there are.
	pausedUntil time.Time
}

type attempt struct {
	at      time.Time
	refused bool
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	if err := crmetrics.Registry.Register(Gauges{c.ServiceLimits}); err != nil {
		return fmt.Errorf("registering the gauges of service limits: %w", err)
	}
	return loop.Add(m, "limits", c.Timing.BusyPollInterval, c.Refresh)
}

// Refresh reads the limits that are due, one at a time.
func (c *Controller) Refresh(ctx context.Context) error {
	if c.Clock.Now().Before(c.pausedUntil) {
		return nil
	}
	watched, err := c.watched(ctx)
	if err != nil {
		return err
	}
	c.attempts = lo.PickByKeys(c.attempts, lo.Keys(watched))
	c.ServiceLimits.Forget(func(limit servicelimits.Limit) bool { return !lo.HasKey(watched, limit) })
	known := c.ServiceLimits.All()
	var refused []error
	for limit, domain := range watched {
		usage, isKnown := known[limit]
		if !c.due(limit, usage, isKnown) {
			continue
		}
		switch err := c.read(ctx, limit, domain); {
		case oci.IsTransient(err):
			// No reading will be renewed for a while, and an old one must not go on steering launches.
			c.ServiceLimits.Forget(func(servicelimits.Limit) bool { return true })
			c.pausedUntil = c.Clock.Now().Add(c.Timing.RecheckInterval)
			return fmt.Errorf("reading the service limit %s: %w", limit.Name, err)
		case err != nil:
			refused = append(refused, err)
		}
	}
	if len(refused) > 0 {
		log.FromContext(ctx).Info("some service limits cannot be read, so launches will find them by being refused", "limits", len(refused), "cause", oci.Explain(refused[0]))
	}
	return nil
}

func (c *Controller) due(limit servicelimits.Limit, usage oci.LimitUsage, isKnown bool) bool {
	last, interval := c.attempts[limit], c.Timing.RefreshInterval
	switch {
	case last.refused:
		interval = unreadableFor
	case !isKnown || usage.Used > 0 && usedShare(usage) >= nearlyUsed:
		interval = min(interval, c.Timing.RecheckInterval)
	}
	return c.Clock.Since(last.at) >= interval
}

func (c *Controller) read(ctx context.Context, limit servicelimits.Limit, domain string) error {
	usage, err := c.Cloud.LimitUsage(ctx, limit.CompartmentID, limit.Name, domain)
	c.attempts[limit] = attempt{at: c.Clock.Now(), refused: err != nil && !oci.IsTransient(err)}
	if err == nil {
		c.ServiceLimits.Set(limit, usage)
		return nil
	}
	c.ServiceLimits.Forget(func(other servicelimits.Limit) bool { return other == limit })
	// A limit's scope is only guessed from its name, and OCI rejects a wrong guess. The next round reads it for the region.
	if oci.Is(err, oci.Rejected) && domain != "" {
		c.regional = lo.Union(c.regional, []string{limit.Name})
		return nil
	}
	return err
}

func (c *Controller) isRegional(name string) bool {
	return strings.Contains(name, "-regional-") || slices.Contains(c.regional, name)
}

func usedShare(usage oci.LimitUsage) float64 { return usage.Used / (usage.Used + usage.Available) }
