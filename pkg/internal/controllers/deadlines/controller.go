// Package deadlines evacuates the nodes that maintenance or expiry is about to end. It runs apart from core's
// disruption loop, which stops while a launch is pending and never sees a node with a protected pod.
package deadlines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
)

const (
	interval = time.Second
	// knownFor is how long a deadline is known before it is acted on. Meanwhile the rest of a wave of maintenance
	// arrives, a group's status warns of what it must do, and core's loop finishes starting what it had chosen.
	knownFor = 3 * time.Second
)

// Controller begins evacuations as deadline.Schedule plans them.
type Controller struct {
	Kube     client.Client
	Cluster  *state.Cluster
	Clock    clock.Clock
	Recorder events.Recorder
	// HasPolled keeps a new process from evacuating a node for maintenance that was cancelled while none was running.
	HasPolled func() bool

	// known has when each node's present deadline was first seen.
	known map[nodeDeadline]time.Time
}

type nodeDeadline struct {
	node string
	unix int64
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "deadlines", interval, c.Round)
}

// Round starts the nodes whose time has come, and cancels the evacuations whose maintenance has gone away.
func (c *Controller) Round(ctx context.Context) error {
	if !c.Cluster.HasSynced() || !c.HasPolled() {
		return nil
	}
	policies, err := advisory.ReadPolicies(ctx, c.Kube)
	if err != nil {
		return err
	}
	// Groups that cannot be read must not keep a node past its deadline, so the plan is then made without them.
	groups, groupsErr := draingroup.ReadGroups(ctx, c.Kube)
	nodes, now := draingroup.Nodes(c.Cluster), c.Clock.Now()
	plan, err := deadline.NewSchedule(ctx, c.Kube, groups, policies, nodes, now)
	if err != nil {
		return err
	}

	errs, known := []error{groupsErr}, map[nodeDeadline]time.Time{}
	keyOf := func(node draingroup.Node) nodeDeadline {
		return nodeDeadline{node.Name, deadline.Of(node.Claim, policies.Of(node.Claim)).DrainAt.Unix()}
	}
	for _, node := range nodes {
		if node.Claim == nil || node.Outage == draingroup.Deleting {
			continue
		}
		known[keyOf(node)] = now
		if deadline.NoLongerDue(node.Claim, policies.Of(node.Claim)) {
			errs = append(errs, c.cancel(ctx, node.Claim))
		}
	}
	maps.DeleteFunc(c.known, func(key nodeDeadline, _ time.Time) bool { return known[key].IsZero() })
	maps.Copy(known, c.known)
	c.known = known
	for _, due := range plan.Starting() {
		if now.Sub(known[keyOf(due.Node)]) >= knownFor {
			errs = append(errs, draingroup.RecordStart(ctx, c.Kube, groups, nodes, draingroup.Start{Node: due.Node, Time: now}), c.begin(ctx, due))
		}
	}
	return errors.Join(errs...)
}

func (c *Controller) begin(ctx context.Context, due deadline.NodeWithDeadline) error {
	claim, end := due.Claim.DeepCopy(), due.Record.Deadline.UTC().Format(time.RFC3339)
	if err := drain.Begin(ctx, c.Kube, claim, due.Record); err != nil {
		return unlessOutOfDate(fmt.Errorf("evacuating NodeClaim %s for its deadline: %w", claim.Name, err))
	}
	// The next round must see the slot taken, whether or not the cache has caught up.
	c.Cluster.UpdateNodeClaim(claim.DeepCopy())
	if due.Record.Reason == string(advisory.ExpiryDue) {
		c.publish(ctx, claim, corev1.EventTypeNormal, "ExpiryDeadline", "Its pods move now, replacement first, because it expires at "+end)
	} else {
		c.publish(ctx, claim, corev1.EventTypeWarning, "MaintenanceDeadline",
			"Its pods move now, replacement first. Any that are left will be deleted in time for the window at "+end)
	}
	return nil
}

func (c *Controller) cancel(ctx context.Context, claim *karpv1.NodeClaim) error {
	if err := drain.Forget(ctx, c.Kube, claim, time.Time{}); err != nil {
		return unlessOutOfDate(fmt.Errorf("cancelling the evacuation of NodeClaim %s: %w", claim.Name, err))
	}
	c.publish(ctx, claim, corev1.EventTypeNormal, "EvacuationCalledOff", "The node stays, because its maintenance was cancelled, put off or is now ignored")
	return nil
}

// unlessOutOfDate drops an error that the next round, with a newer copy of the claim, will not have.
func unlessOutOfDate(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func (c *Controller) publish(ctx context.Context, claim *karpv1.NodeClaim, eventType, reason, message string) {
	log.FromContext(ctx).Info(message, "NodeClaim", claim.Name)
	c.Recorder.Publish(events.Event{InvolvedObject: claim, Type: eventType, Reason: reason, Message: message, DedupeValues: []string{string(claim.UID), message}})
}
