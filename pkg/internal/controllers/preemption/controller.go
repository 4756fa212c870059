// Package preemption reads OCI's preemption notices from a stream, and has each node evacuated at once.
package preemption

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/controllers/periodic"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/notice"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

// Dependencies is what a Controller is built from.
type Dependencies struct {
	Kube      client.Client
	Clock     clock.Clock
	Timing    settings.Timing
	Cloud     *oci.Client
	Reclaimer instance.Reclaimer
	StreamID  string
	ClusterID string
}

// Controller consumes the stream.
type Controller struct {
	Dependencies
	reader *oci.StreamReader
	// unhandled has been read and not yet acted on. Reading again would commit it.
	unhandled []notice.Preemption
	// unclaimed has the notices for nodes that have lost their claims, and may be adopted in time.
	unclaimed []notice.Preemption
}

// NewController returns a Controller. Each cluster reads as a group of its own, so several can share a stream.
func NewController(d Dependencies) *Controller {
	group := fmt.Sprintf("karpenter-%.8x", sha256.Sum256([]byte(d.ClusterID)))
	return &Controller{Dependencies: d, reader: d.Cloud.StreamReader(d.StreamID, group, d.Timing.PreemptionNotice)}
}

// Register implements controller.Controller. Without a stream it does nothing.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	if c.StreamID == "" {
		return nil
	}
	return periodic.Add(m, "preemption", c.Timing.StreamPollInterval, c.Poll)
}

// Poll handles messages until the stream has no more.
func (c *Controller) Poll(ctx context.Context) error {
	for {
		if err := c.handle(ctx); err != nil {
			return err
		}
		c.unhandled = nil
		messages, err := c.reader.Read(ctx)
		if err != nil {
			return fmt.Errorf("reading preemption notices from settings.streamID: %w", err)
		}
		if len(messages) == 0 {
			return nil
		}
		for _, message := range messages {
			switch preemption, ok, err := notice.ParsePreemption(message); {
			case err != nil:
				log.FromContext(ctx).V(1).Info("skipped a message", "cause", err.Error())
				metrics.StreamMessages.WithLabelValues("malformed").Inc()
			case ok:
				c.unhandled = append(c.unhandled, preemption)
			default:
				metrics.StreamMessages.WithLabelValues("ignored").Inc()
			}
		}
	}
}

func (c *Controller) handle(ctx context.Context) error {
	var losses []instance.Loss
	var unclaimed []notice.Preemption
	now, all := c.Clock.Now(), slices.Concat(c.unclaimed, c.unhandled)
	for _, preemption := range all {
		// A notice whose time has passed is left to the poller, which sees whether the instance really ended.
		deadline := preemption.Deadline(now, c.Timing.PreemptionNotice)
		if !deadline.After(now) {
			continue
		}
		claims, err := instance.Claims(ctx, c.Kube, nodeclaimutils.ForProviderID(preemption.InstanceID))
		if err != nil {
			return err
		}
		switch {
		case len(claims) == 0:
			var nodes corev1.NodeList
			if err := c.Kube.List(ctx, &nodes, client.MatchingFields{"spec.providerID": preemption.InstanceID}); err != nil {
				return fmt.Errorf("listing Nodes: %w", err)
			}
			if slices.ContainsFunc(nodes.Items, func(node corev1.Node) bool { return node.Labels[v1alpha1.LabelNodeClass] != "" }) {
				// A notice without a time of its own must not get a later deadline in each round.
				preemption.Sent = deadline.Add(-c.Timing.PreemptionNotice)
				unclaimed = append(unclaimed, preemption)
			}
		case claims[0].Labels[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot:
			losses = append(losses, instance.Loss{
				Claim: claims[0], Deadline: deadline, Announced: true, Reason: instance.ReasonPreempted,
				Message: fmt.Sprintf("OCI ends the instance at %s. %s", deadline.UTC().Format(time.RFC3339), c.Reclaimer.Hold(claims[0], "notice")),
			})
		}
	}
	if err := c.Reclaimer.HandleLosses(ctx, losses); err != nil {
		return err
	}
	c.unclaimed = unclaimed
	metrics.StreamMessages.WithLabelValues("handled").Add(float64(len(losses)))
	metrics.StreamMessages.WithLabelValues("ignored").Add(float64(len(all) - len(losses) - len(unclaimed)))
	return nil
}
