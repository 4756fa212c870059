package standby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instance"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/launch/placement"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/oci"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
)

// starter is the launch.Standby of one call of Create.
type starter struct {
	*Keeper
	claim *karpv1.NodeClaim
	plan  *placement.Plan
	order launch.Order
	storm v1alpha1.StormOutlook

	// tried has the instances that did not start. gaveUp is set once OCI or Kubernetes has failed in a way that would
	// cost each further try as much time.
	tried  []string
	gaveUp bool
}

// Resume implements launch.Standby.
func (s *starter) Resume(ctx context.Context) (launch.Result, bool) {
	class := &v1alpha1.OCINodeClass{}
	if err := s.Live.Get(ctx, client.ObjectKey{Name: s.plan.Class().Name}, class); err != nil {
		return launch.Result{Outcome: launch.Interrupted, Err: fmt.Errorf("reading the standby nodes: %w", err)}, true
	}
	node, taken := lo.Find(class.Status.StandbyNodes, func(node v1alpha1.StandbyNode) bool { return node.NodeClaimUID == s.claim.UID })
	if !taken {
		return launch.Result{}, false
	}
	p, offered := s.plan.Recall(LaunchOf(node))
	if why := WhyStale(node, s.plan.Class(), s.Clock.Now()); why != "" || !offered {
		s.discard(ctx, node, lo.CoalesceOrEmpty(why, "its NodeClass no longer offers it"))
		return launch.Result{}, false
	}
	return s.start(ctx, node, p, true)
}

// Start implements launch.Standby.
func (s *starter) Start(ctx context.Context, next *placement.Placement) (launch.Result, bool) {
	voluntary := s.claim.Annotations[v1alpha1.AnnotationReplacementFor] != ""
	urgent := !voluntary && s.launchIsTooLate(ctx)
	if next != nil && next.Location.CapacityType != karpv1.CapacityTypeOnDemand && !urgent {
		return launch.Result{}, false
	}
	worthIt := func(o option) bool {
		// A move that was planned to save money would be undone by a standby node that costs more than the launch.
		// Room for some of the pods in time is better than for all too late, and core makes another claim for the rest.
		return (!voluntary || next != nil && o.Price <= next.Price) && (o.share == 1 || o.share > 0 && urgent)
	}
	for !s.gaveUp {
		node, p, taken := s.take(ctx, worthIt)
		if !taken {
			break
		}
		if result, started := s.start(ctx, node, p, false); started {
			result.InPlaceOfSpot = next != nil && next.Location.CapacityType == karpv1.CapacityTypeSpot
			return result, true
		}
	}
	return launch.Result{}, false
}

// launchIsTooLate reports whether a node of the claim's NodePool is being preempted, and its pods must go before a new one has booted.
func (s *starter) launchIsTooLate(ctx context.Context) bool {
	claims, err := instance.Claims(ctx, s.Kube, client.MatchingLabels{karpv1.NodePoolLabelKey: s.order.NodePool})
	return err == nil && slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool {
		return isPreempted(claim) && (s.storm.BootSeconds == 0 || isTooLateFor(claim, s.Clock.Now().Add(seconds(s.storm.BootSeconds))))
	})
}

// option is what a claim would get with a standby node.
type option struct {
	placement.Placement
	// share is how much of the claim it has room for.
	share float64
}

// take records a suitable standby node as the claim's: of those with the most room for it, the cheapest that the fewest other
// claims depend on. That comes before the start, so that after a crash this claim finds the instance, and no other can have it.
func (s *starter) take(ctx context.Context, worthIt func(option) bool) (node v1alpha1.StandbyNode, _ placement.Placement, taken bool) {
	var best option
	err := s.Update(ctx, s.plan.Class().Name, func(class *v1alpha1.OCINodeClass) {
		var chosen *v1alpha1.StandbyNode
		tied := s.othersTiedToZones(ctx, class.Status.StandbyNodes)
		for i, candidate := range class.Status.StandbyNodes {
			o := s.optionOf(ctx, candidate)
			if worthIt(o) && (chosen == nil || cmp.Or(cmp.Compare(best.share, o.share), tied[o.Location.Zone.Name]-tied[best.Location.Zone.Name], cmp.Compare(o.Price, best.Price)) < 0) {
				chosen, best = &class.Status.StandbyNodes[i], o
			}
		}
		// The plan's reading of the NodeClass may be from before an edit that has made every standby node stale.
		if taken = chosen != nil && class.Generation == s.plan.Class().Generation; taken {
			chosen.State, chosen.NodeClaimUID = v1alpha1.StandbyStarting, s.claim.UID
			node = *chosen
		}
	})
	if err != nil {
		// If the write went through after all, the instance is terminated once the claim is seen to have another.
		log.FromContext(ctx).Error(err, "launching, because no standby node could be taken")
		s.gaveUp = true
	}
	return node, best.Placement, taken && err == nil
}

// othersTiedToZones counts, by zone, the NodePool's other claims that have no instance yet and can have one only there,
// as those for pods with a volume can.
func (s *starter) othersTiedToZones(ctx context.Context, standby []v1alpha1.StandbyNode) map[string]int {
	// Without the list, this claim just takes the cheapest.
	claims, _ := instance.Claims(ctx, s.Kube, client.MatchingLabels{karpv1.NodePoolLabelKey: s.order.NodePool})
	return lo.CountValues(lo.FilterMap(claims, func(claim *karpv1.NodeClaim, _ int) (string, bool) {
		if claim.UID == s.claim.UID || claim.Status.ProviderID != "" ||
			slices.ContainsFunc(standby, func(node v1alpha1.StandbyNode) bool { return node.NodeClaimUID == claim.UID }) {
			return "", false
		}
		zones := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...).Get(corev1.LabelTopologyZone)
		return lo.FirstOrEmpty(zones.Values()), zones.Len() == 1
	}))
}

// optionOf returns one with a share of 0 if the node does not suit the claim.
func (s *starter) optionOf(ctx context.Context, node v1alpha1.StandbyNode) option {
	if node.State != v1alpha1.StandbyStopped || node.NodePool != s.order.NodePool || slices.Contains(s.tried, node.InstanceID) ||
		WhyStale(node, s.plan.Class(), s.Clock.Now()) != "" {
		return option{}
	}
	record := LaunchOf(node)
	p, share := s.plan.ShareOn(record)
	return option{p, lo.Ternary(share > 0 && s.order.EditsAlike(ctx, p, record), share, 0)}
}

// start starts a standby node that the claim has taken. If that fails, it gives the node back or has it terminated.
// resumed says that the call may have been made before.
func (s *starter) start(ctx context.Context, node v1alpha1.StandbyNode, p placement.Placement, resumed bool) (launch.Result, bool) {
	s.tried = append(s.tried, node.InstanceID)
	record := LaunchOf(node)
	record.Time, record.Started = s.Clock.Now().UTC(), true

	found, err := s.read(ctx, node)
	switch {
	case errors.Is(err, instance.ErrGone):
		s.discard(ctx, node, "its instance is gone")
	case err != nil && resumed:
		s.gaveUp = true
		s.discard(ctx, node, "it is not known whether it has been started: "+oci.Explain(err))
	case err != nil:
		s.gaveUp = true
		s.giveBack(ctx, node, err)
	case p.Entry.Machine.Shape.Flex != nil && (found.OCPUs != record.OCPUs || found.MemoryGB != record.MemoryGB), found.Shape != record.Shape:
		s.discard(ctx, node, "someone has resized it")
	case found.State != oci.Stopped && (!resumed || !poweredOn(found)):
		s.discard(ctx, node, fmt.Sprintf("its instance is %s", found.State))
	case found.State != oci.Stopped || s.powerOn(ctx, node, record):
		s.Publish(s.claim, corev1.EventTypeNormal, "StandbyStarted", fmt.Sprintf("Started the standby node %s, %s, in place of a launch.", node.InstanceID, record))
		return launch.Result{Outcome: launch.Launched, Instance: oci.Launched{Instance: found}, Placement: p, Record: record}, true
	}
	return launch.Result{}, false
}

// powerOn reports whether OCI has accepted the start.
func (s *starter) powerOn(ctx context.Context, node v1alpha1.StandbyNode, record placement.Record) bool {
	// The token is the same in any process, and differs for each claim and instance.
	err := s.Cloud.Start(ctx, node.InstanceID, fmt.Sprintf("start-%s-%s", s.claim.UID, lo.Substring(node.InstanceID, -16, 16)))
	if oci.Is(err, oci.Uncertain) {
		if found, readErr := s.read(ctx, node); readErr == nil && poweredOn(found) {
			err = nil
		}
	}
	outcome := "refused"
	switch {
	case err == nil:
		outcome = "accepted"
	case oci.Is(err, oci.OutOfCapacity):
		launch.ReportFailure(s.Unavailable, s.plan.Class(), record, oci.AsError(err))
		s.giveBack(ctx, node, err)
	case oci.Is(err, oci.Throttled):
		s.gaveUp = true
		s.giveBack(ctx, node, err)
	case oci.Is(err, oci.Uncertain):
		// It may still start at any time, so it cannot be kept.
		outcome, s.gaveUp = "unanswered", true
		s.discard(ctx, node, "OCI did not answer its start")
	default:
		s.gaveUp = true
		s.discard(ctx, node, "OCI refused to start it: "+oci.Explain(err))
	}
	metrics.StandbyStarts.WithLabelValues(outcome).Inc()
	return err == nil
}

// read gives up early, since a launch must still fit into the time that is left.
func (s *starter) read(ctx context.Context, node v1alpha1.StandbyNode) (oci.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timing.RequestTimeout/2)
	defer cancel()
	return s.Inventory.Read(ctx, node.InstanceID)
}

func poweredOn(found oci.Instance) bool {
	return found.State == oci.Starting || found.State == oci.Running
}

func (s *starter) giveBack(ctx context.Context, node v1alpha1.StandbyNode, cause error) {
	s.reportFailure(ctx, node, oci.Explain(cause), s.MarkStopped(ctx, s.plan.Class().Name, node))
}

func (s *starter) discard(ctx context.Context, node v1alpha1.StandbyNode, why string) {
	s.reportFailure(ctx, node, why, s.Discard(ctx, s.plan.Class().Name, node, why))
}

func (s *starter) reportFailure(ctx context.Context, node v1alpha1.StandbyNode, why string, writeErr error) {
	s.Publish(s.claim, corev1.EventTypeWarning, "StandbyNotStarted", fmt.Sprintf("The standby node %s was not started: %s", node.InstanceID, why))
	if writeErr != nil {
		// The record still names this claim, which must not take a second node. Once it has launched, the first is terminated.
		log.FromContext(ctx).Error(writeErr, "could not record that a standby node did not start", "instance", node.InstanceID)
		s.gaveUp = true
	}
}
