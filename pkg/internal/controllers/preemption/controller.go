// Package preemption reads OCI's preemption notices from a stream, and has each node evacuated at once.
package preemption

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci/notice"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Controller consumes the stream.
type Controller struct {
	Kube      client.Client
	Clock     clock.Clock
	Timing    settings.Timing
	Cloud     *oci.Client
	Reclaimer instance.Reclaimer
	StreamID  string
	ClusterID string

	// reader is nil until the first poll.
	reader *oci.StreamReader
	// waiting has the notices to try again: those whose claim could not be written, and those for nodes that have lost
	// their claims and may be adopted in time.
	waiting []notice.Preemption
}

// Register implements controller.Controller. Without a stream it does nothing.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	if c.StreamID == "" {
		return nil
	}
	return loop.Add(m, "preemption", c.Timing.StreamPollInterval, c.Poll)
}

// Poll handles messages until the stream has no more, and then the notices that were left over from earlier polls.
// Reading commits the batch before, so each batch is handled before the next is read.
func (c *Controller) Poll(ctx context.Context) error {
	if c.reader == nil {
		system, err := instance.SystemNamespace(ctx, c.Kube)
		if err != nil {
			return err
		}
		// Each cluster reads as a group of its own, so several can share a stream, even if they were given one ID.
		group := fmt.Sprintf("karpenter-%.8x", sha256.Sum256([]byte(c.ClusterID+"/"+string(system.UID))))
		c.reader = c.Cloud.StreamReader(c.StreamID, group, c.Timing.PreemptionNotice)
	}
	earlier := c.waiting
	c.waiting = nil
	var errs []error
	for {
		messages, err := c.reader.Read(ctx)
		if err != nil {
			errs = append(errs, fmt.Errorf("reading preemption notices from settings.streamID: %w", err))
		}
		if len(messages) == 0 {
			return errors.Join(append(errs, c.handle(ctx, earlier))...)
		}
		errs = append(errs, c.handle(ctx, parse(ctx, messages)))
	}
}

func parse(ctx context.Context, messages [][]byte) []notice.Preemption {
	return lo.FilterMap(messages, func(message []byte, _ int) (notice.Preemption, bool) {
		preemption, ok, err := notice.ParsePreemption(message)
		if err != nil {
			log.FromContext(ctx).V(1).Info("skipped a message", "cause", err.Error())
			metrics.StreamMessages.WithLabelValues("malformed").Inc()
		} else if !ok {
			metrics.StreamMessages.WithLabelValues("ignored").Inc()
		}
		return preemption, ok && err == nil
	})
}

func (c *Controller) handle(ctx context.Context, notices []notice.Preemption) error {
	var losses []instance.Loss
	var noticeOfLoss []notice.Preemption
	var errs []error
	now := c.Clock.Now()
	for _, preemption := range notices {
		// A notice without a time of its own must not get a later deadline each time that it is tried.
		deadline := preemption.Deadline(now, c.Timing.PreemptionNotice)
		preemption.Sent = deadline.Add(-c.Timing.PreemptionNotice)
		claim, adoptable, err := c.claimOf(ctx, preemption.InstanceID)
		switch {
		// A notice whose time has passed is left to the liveness controller, which sees whether the instance really ended.
		case !deadline.After(now):
			metrics.StreamMessages.WithLabelValues("ignored").Inc()
		case err != nil || adoptable:
			c.waiting, errs = append(c.waiting, preemption), append(errs, err)
		case claim != nil && claim.Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot:
			noticeOfLoss = append(noticeOfLoss, preemption)
			losses = append(losses, instance.Loss{
				Claim: claim, Deadline: deadline, Announced: true, Reason: instance.ReasonPreempted,
				Message: fmt.Sprintf("OCI ends the instance at %s. %s", deadline.UTC().Format(time.RFC3339), c.Reclaimer.StartCooldown(claim, "notice")),
			})
		default:
			metrics.StreamMessages.WithLabelValues("ignored").Inc()
		}
	}
	for i, err := range c.Reclaimer.HandleLosses(ctx, losses) {
		if err != nil {
			c.waiting, errs = append(c.waiting, noticeOfLoss[i]), append(errs, err)
		} else {
			metrics.StreamMessages.WithLabelValues("handled").Inc()
		}
	}
	return errors.Join(errs...)
}

// claimOf returns the instance's claim. If it has none, adoptable says whether it has one of the provider's Nodes.
func (c *Controller) claimOf(ctx context.Context, instanceID string) (claim *karpv1.NodeClaim, adoptable bool, err error) {
	claims, err := instance.Claims(ctx, c.Kube, nodeclaimutils.ForProviderID(instanceID))
	if err != nil || len(claims) > 0 {
		return lo.FirstOrEmpty(claims), false, err
	}
	var nodes corev1.NodeList
	if err := c.Kube.List(ctx, &nodes, client.MatchingFields{"spec.providerID": instanceID}); err != nil {
		return nil, false, fmt.Errorf("listing Nodes: %w", err)
	}
	return nil, slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return node.Labels[v1alpha1.LabelNodeClass] != "" }), nil
}
