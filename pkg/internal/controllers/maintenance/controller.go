// Package maintenance polls OCI's maintenance events, records them on NodeClaims, and postpones them where the policy
// asks for it. Package deadlines acts on what it records.
package maintenance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// retryAfter is how soon a round is repeated when a NodeClaim could not be written.
const retryAfter = 2 * time.Second

var nodesDue = metrics.Gauge("maintenance_nodes", "Nodes with a pending maintenance event, by their NodeClass's policy.", "policy")

// Cloud is the part of OCI that the controller uses.
type Cloud interface {
	MaintenanceEvents(ctx context.Context, compartmentID string) ([]oci.MaintenanceEvent, error)
	RescheduleMaintenance(ctx context.Context, id string, start time.Time) error
}

// Controller keeps the claims' maintenance annotations current.
type Controller struct {
	Kube  client.Client
	Cloud Cloud
	// Compartments returns every compartment that holds the cluster's instances.
	Compartments func(context.Context) ([]string, error)
	Clock        clock.Clock
	Recorder     events.Recorder
	Timing       settings.Timing

	// moves holds the postponements that OCI accepted, by event.
	moves  map[string]move
	polled atomic.Bool
	// next is when the next round is due.
	next time.Time
}

// HasPolled reports whether the annotations have been brought up to date, as far as OCI allowed, since the process began.
func (c *Controller) HasPolled() bool { return c.polled.Load() }

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "maintenance", min(retryAfter, c.Timing.MaintenancePollInterval), c.Poll)
}

// Poll runs a round if one is due. After an error the next is due at once.
func (c *Controller) Poll(ctx context.Context) error {
	if c.Clock.Now().Before(c.next) {
		return nil
	}
	wait, err := c.round(ctx)
	if err == nil {
		c.next = c.Clock.Now().Add(wait)
	}
	return err
}

func (c *Controller) round(ctx context.Context) (wait time.Duration, err error) {
	claims, policies, err := c.read(ctx)
	if err != nil {
		return 0, err
	}
	found := poll{complete: true}
	if slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool { return policies.Of(claim).Maintenance != v1alpha1.PolicyIgnore }) {
		found = c.poll(ctx)
	}
	// Core starts on a node as soon as it is annotated, so the most urgent comes first.
	slices.SortStableFunc(claims, func(a, b *karpv1.NodeClaim) int {
		return notice.CompareDeadlines(found.maintenance(a).Window, found.maintenance(b).Window)
	})

	var errs []error
	counts := map[v1alpha1.Policy]int{}
	wait = c.Timing.MaintenancePollInterval
	for _, claim := range claims {
		policy, m := policies.Of(claim), found.maintenance(claim)
		if event, ok := found.next[claim.Status.ProviderID]; ok {
			m = c.postpone(ctx, claim, event, policy)
		}
		if m.Pending() {
			counts[policy.Maintenance]++
		}
		if left := m.DrainAt(policy).Sub(c.Clock.Now()); left > 0 {
			wait = min(wait, left)
		}
		if err := c.handle(ctx, claim, m, policy); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("NodeClaim %s: %w", claim.Name, err))
		}
	}
	for _, policy := range []v1alpha1.Policy{v1alpha1.PolicyReplace, v1alpha1.PolicyCordon, v1alpha1.PolicyIgnore} {
		nodesDue.WithLabelValues(string(policy)).Set(float64(counts[policy]))
	}
	c.polled.Store(true)
	return wait, errors.Join(errs...)
}

// read returns the launched claims of this provider.
func (c *Controller) read(ctx context.Context) ([]*karpv1.NodeClaim, advisory.Policies, error) {
	var list karpv1.NodeClaimList
	if err := c.Kube.List(ctx, &list); err != nil {
		return nil, nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	policies, err := advisory.ReadPolicies(ctx, c.Kube)
	return lo.Filter(lo.ToSlicePtr(list.Items), func(claim *karpv1.NodeClaim, _ int) bool {
		return claim.Status.ProviderID != "" && instance.IsOurs(claim)
	}), policies, err
}

func (c *Controller) handle(ctx context.Context, claim *karpv1.NodeClaim, m notice.Maintenance, policy v1alpha1.Disruption) error {
	if err := c.record(ctx, claim, m, policy); err != nil {
		return err
	}
	// A drain of core's may be under way, held up by a protected pod. It must be over when the window opens.
	if drainAt := m.DrainAt(policy); drainAt.IsZero() || c.Clock.Now().Before(drainAt) || claim.DeletionTimestamp.IsZero() {
		return nil
	}
	if err := nodeclaimutils.TightenTerminationTimestampAnnotation(ctx, c.Kube, claim, m.Window); err != nil {
		return fmt.Errorf("setting its termination time: %w", err)
	}
	return nil
}

func (c *Controller) record(ctx context.Context, claim *karpv1.NodeClaim, m notice.Maintenance, policy v1alpha1.Disruption) error {
	before := notice.MaintenanceOf(claim)
	if before.Equal(m) {
		return nil
	}
	stored := claim.DeepCopy()
	m.Annotate(claim)
	if err := c.Kube.Patch(ctx, claim, client.MergeFrom(stored)); err != nil {
		return fmt.Errorf("recording its maintenance: %w", err)
	}
	if !m.Pending() {
		c.publish(ctx, claim, corev1.EventTypeNormal, "MaintenanceCleared", fmt.Sprintf("Maintenance event %s is no longer pending", before.EventID))
		return nil
	}
	when := lo.Ternary(m.Window.IsZero(), "has no window yet", "starts at "+m.Window.Format(time.RFC3339))
	c.publish(ctx, claim, corev1.EventTypeNormal, "MaintenanceScheduled", fmt.Sprintf("Maintenance event %s %s; the policy is %s", m.EventID, when, policy.Maintenance))
	return nil
}

func (c *Controller) publish(ctx context.Context, claim *karpv1.NodeClaim, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "NodeClaim", claim.Name)
	c.Recorder.Publish(events.Event{
		InvolvedObject: claim, Type: eventType, Reason: reason, Message: message, DedupeValues: []string{string(claim.UID), message},
	})
}
