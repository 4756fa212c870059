package maintenance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
)

// postponePolls is how many polls before a drain its postponement is first tried, so that a failed call can be repeated.
const postponePolls = 5

// poll is what OCI answered in one round.
type poll struct {
	// next is the next event of each instance that has one.
	next map[string]oci.MaintenanceEvent
	// complete is false if any compartment could not be read. The absence of an event then means nothing.
	complete bool
}

func (p poll) maintenance(claim *karpv1.NodeClaim) notice.Maintenance {
	if event, ok := p.next[claim.Status.ProviderID]; ok {
		return notice.MaintenanceFrom(event)
	}
	if p.complete {
		return notice.Maintenance{}
	}
	return notice.MaintenanceOf(claim)
}

func (c *Controller) poll(ctx context.Context) poll {
	compartments, err := c.Compartments(ctx)
	if err != nil {
		log.FromContext(ctx).Error(err, "failed finding the compartments to poll for maintenance events")
		return poll{}
	}
	var all []oci.MaintenanceEvent
	complete := len(compartments) > 0
	for _, compartment := range compartments {
		found, err := c.Cloud.MaintenanceEvents(ctx, compartment)
		if err != nil {
			log.FromContext(ctx).Error(errors.New(oci.Explain(err)), "failed listing maintenance events; what is known of them stands", "compartment", compartment)
			complete = false
			continue
		}
		all = append(all, found...)
	}
	next := notice.NextMaintenance(all)
	if complete {
		maps.DeleteFunc(c.moves, func(_ string, m move) bool { return next[m.instanceID].ID == "" })
	}
	return poll{next: next, complete: complete}
}

// move is a postponement that OCI accepted.
type move struct {
	instanceID   string
	from, to, at time.Time
}

// postpone moves the event if the policy asks for it, and returns the maintenance as it then stands.
func (c *Controller) postpone(ctx context.Context, claim *karpv1.NodeClaim, event oci.MaintenanceEvent, policy v1alpha1.Disruption) notice.Maintenance {
	m := notice.MaintenanceFrom(event)
	if last, ok := c.moves[event.ID]; ok && last.from.Equal(m.Window) {
		// OCI applies a change some time after accepting it. If it never does, the old window is the true one.
		if c.Clock.Since(last.at) < c.Timing.ListLag {
			m.Window = last.to
		}
		return m
	}
	window, ok := notice.PostponedWindow(event, policy, c.Clock.Now(), postponePolls*c.Timing.MaintenancePollInterval)
	if !ok || !claim.DeletionTimestamp.IsZero() {
		return m
	}
	if err := c.Cloud.RescheduleMaintenance(ctx, event.ID, window); err != nil {
		c.publish(ctx, claim, corev1.EventTypeWarning, "MaintenanceNotPostponed", fmt.Sprintf("Could not move maintenance event %s: %s", event.ID, oci.Explain(err)))
		return m
	}
	if c.moves == nil {
		c.moves = map[string]move{}
	}
	c.moves[event.ID] = move{instanceID: event.InstanceID, from: m.Window, to: window, at: c.Clock.Now()}
	c.publish(ctx, claim, corev1.EventTypeNormal, "MaintenancePostponed",
		fmt.Sprintf("Moved maintenance event %s from %s to %s", event.ID, m.Window.Format(time.RFC3339), window.Format(time.RFC3339)))
	m.Window = window
	return m
}
