// Package consolidationtrigger has consolidation look again when an offering comes back. Core looks only when the cluster
// changes, or every five minutes, and it cannot see an offering become available again.
package consolidationtrigger

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Controller watches for the end of unavailable offerings and of cooldowns.
type Controller struct {
	Clock       clock.PassiveClock
	Timing      settings.Timing
	Unavailable *unavailable.Cache
	// Cluster is core's cluster state.
	Cluster interface{ MarkUnconsolidated() time.Time }

	// next is when the first of those that were last seen ends.
	next time.Time
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "consolidation.trigger", c.Timing.BusyPollInterval, c.poll)
}

func (c *Controller) poll(context.Context) error {
	ended := c.next
	c.next = c.Unavailable.View().Expires()
	if !ended.IsZero() && !c.Clock.Now().Before(ended) {
		c.Cluster.MarkUnconsolidated()
	}
	return nil
}
