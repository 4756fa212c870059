// Package consolidationtrigger has consolidation look again when an offering comes back. Core looks only when the cluster
// changes, or every five minutes, and it cannot see an offering become available again.
package consolidationtrigger

import (
	"context"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/capacity/unavailable"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Dependencies is what a Controller is built from.
type Dependencies struct {
	Clock       clock.Clock
	Timing      settings.Timing
	Unavailable *unavailable.Cache
}

// Controller watches for the end of unavailable offerings and of cooldowns.
type Controller struct {
	Dependencies
	cluster *state.Cluster
	// next is when the first of those that were last seen ends.
	next time.Time
}

// NewController returns a Controller.
func NewController(d Dependencies, cluster *state.Cluster) *Controller {
	return &Controller{Dependencies: d, cluster: cluster}
}

// Register implements controller.Controller.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "consolidation.trigger", c.Timing.BusyPollInterval, func(context.Context) error {
		ended := c.next
		c.next = c.Unavailable.View().Expires()
		if !ended.IsZero() && !c.Clock.Now().Before(ended) {
			c.cluster.MarkUnconsolidated()
		}
		return nil
	})
}
