// Package draingroup keeps the status of DrainGroups: who is down and who waits, how replacements turned out, and
// whether deadlines can be met. It also queues members that are about to expire.
package draingroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/advisory"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/loop"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/process/metrics"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/settings"
)

const (
	// interval is the pace of the reports. Core marks nodes in memory only, so there is nothing to watch.
	interval = 2 * time.Second
	// announced is how many waiting members get events. Each slot that changes hands would otherwise cost an event for
	// every member of the group.
	announced = 10
)

var (
	membersGauge = gauge("draingroup_members", "Members of a DrainGroup.")
	downGauge    = gauge("draingroup_down", "Members of a DrainGroup that are being replaced, deleting, rebooting or not ready.")
	waitingGauge = gauge("draingroup_waiting", "Members of a DrainGroup that are due to go and have not started.")
	heldGauge    = gauge("draingroup_held", "1 while a DrainGroup is paused or outside its windows.")
	haltedGauge  = gauge("draingroup_halted", "1 while a DrainGroup has halted after failed replacements.")
	excessGauge  = gauge("draingroup_deadline_excess", "How many more members than maxConcurrent must be down at once to meet their deadlines.")
)

func gauge(name, help string) *prometheus.GaugeVec { return metrics.Gauge(name, help, "draingroup") }

// Controller keeps the status of all DrainGroups current.
type Controller struct {
	Kube     client.Client
	Cluster  *state.Cluster
	Clock    clock.Clock
	Recorder events.Recorder
	Timing   settings.Timing

	// measured is the groups that have gauges.
	measured sets.Set[string]
	// began is when this process first looked at the groups.
	began time.Time
	// waitedForPods has the names of the members whose replacement is not to be timed.
	waitedForPods sets.Set[string]
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return loop.Add(m, "draingroup", interval, c.Report)
}

// Report reports on every group.
func (c *Controller) Report(ctx context.Context) error {
	c.began = cmp.Or(c.began, c.Clock.Now().Truncate(time.Second))
	if !c.Cluster.HasSynced() {
		return nil
	}
	var list v1alpha1.DrainGroupList
	if err := c.Kube.List(ctx, &list); err != nil {
		return fmt.Errorf("listing DrainGroups: %w", err)
	}
	groups := lo.FilterMap(list.Items, func(in v1alpha1.DrainGroup, _ int) (draingroup.Group, bool) {
		group, err := draingroup.Compile(&in)
		return group, err == nil
	})
	seen, err := c.survey(ctx, groups)
	if err != nil {
		return err
	}
	errs := []error{c.queueExpiring(ctx, groups)}
	names := sets.New[string]()
	for i := range list.Items {
		names.Insert(list.Items[i].Name)
		errs = append(errs, c.report(ctx, list.Items[i].DeepCopy(), seen))
	}
	for name := range c.measured.Difference(names) {
		for _, gauge := range []*prometheus.GaugeVec{membersGauge, downGauge, waitingGauge, heldGauge, haltedGauge, excessGauge} {
			gauge.DeleteLabelValues(name)
		}
	}
	c.measured = names
	errs = append(errs, c.notePodsThatStay(ctx, seen.members))
	return errors.Join(errs...)
}

func (c *Controller) report(ctx context.Context, object *v1alpha1.DrainGroup, seen survey) error {
	stored := object.DeepCopy()
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "InForce", ObservedGeneration: object.Generation}
	var waiting []member
	if group, err := draingroup.Compile(object); err != nil {
		object.Status = v1alpha1.DrainGroupStatus{Conditions: object.Status.Conditions}
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "InvalidSelector", err.Error()
	} else {
		if waiting, err = c.update(ctx, object, &stored.Status, group, seen); err != nil {
			return err
		}
		if group.WindowsErr != nil {
			ready.Status, ready.Reason = metav1.ConditionFalse, "InvalidWindow"
			ready.Message = fmt.Sprintf("No voluntary disruption starts until this is fixed: %v", group.WindowsErr)
		} else if object.Status.Members == 0 {
			ready.Message = "No node matches the nodeSelector"
		}
	}
	meta.SetStatusCondition(&object.Status.Conditions, ready)

	membersGauge.WithLabelValues(object.Name).Set(float64(object.Status.Members))
	downGauge.WithLabelValues(object.Name).Set(float64(object.Status.Down))
	waitingGauge.WithLabelValues(object.Name).Set(float64(object.Status.Waiting))
	if equality.Semantic.DeepEqual(stored.Status, object.Status) {
		return nil
	}
	c.announce(object, waiting)
	// A merge patch would leave out a count that starts at zero.
	if err := c.Kube.Status().Update(ctx, object); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("updating the status of DrainGroup %s: %w", object.Name, err)
	}
	return nil
}

// update works out the status of the object, which the group was compiled from, and returns its waiting members.
func (c *Controller) update(ctx context.Context, object *v1alpha1.DrainGroup, before *v1alpha1.DrainGroupStatus, group draingroup.Group, seen survey) ([]member, error) {
	status, now := &object.Status, c.Clock.Now()
	if err := c.followReplacements(ctx, object, group, seen.nodes); err != nil {
		return nil, err
	}
	if object.Spec.BucketOrder != v1alpha1.BucketOrderSequential || status.CurrentBucket != nil && group.Finished(*status.CurrentBucket, seen.nodes) {
		status.CurrentBucket = nil
	}
	waiting := summarize(status, before, group, seen.members, now)
	c.countProgress(status, before, group, seen.nodes)
	status.WaitingFor = waitingFor(status, group, waiting, now)
	c.reportHalt(object, group)
	c.reportPressure(object, group, seen.plan)
	heldGauge.WithLabelValues(object.Name).Set(lo.Ternary(group.Closed(now) != "" && !group.Halted() && group.WindowsErr == nil, 1.0, 0))
	return waiting, nil
}

func (c *Controller) announce(group *v1alpha1.DrainGroup, waiting []member) {
	blocked := lo.Filter(waiting, func(m member, _ int) bool { return len(m.waitsFor) > 0 })
	for _, m := range lo.Slice(blocked, 0, announced) {
		message := fmt.Sprintf("Node %s (%s) of DrainGroup %s waits for %s", m.Name, m.due, group.Name, strings.Join(m.waitsFor, ", "))
		for _, object := range []client.Object{group, m.state.Node, m.state.NodeClaim} {
			c.Recorder.Publish(events.Event{
				InvolvedObject: object, Type: corev1.EventTypeNormal, Reason: "WaitingForSlot", Message: message,
				DedupeValues: []string{string(object.GetUID()), message},
			})
		}
	}
}

// queueExpiring annotates the members that are near their expiry. The annotation gives their place in the queue, and
// makes core ask about drift now and not within five minutes.
func (c *Controller) queueExpiring(ctx context.Context, groups draingroup.Groups) error {
	var errs []error
	for _, n := range c.nodes() {
		if n.NodeClaim == nil || n.Deleted() {
			continue
		}
		expiry, near := advisory.NearExpiry(n.NodeClaim, c.Clock.Now(), c.Timing.ExpiryLead)
		queued := near && groups.Contain(n.Labels())
		if queued == metav1.HasAnnotation(n.NodeClaim.ObjectMeta, v1alpha1.AnnotationExpiresAt) {
			continue
		}
		claim := n.NodeClaim.DeepCopy()
		if queued {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationExpiresAt, expiry.UTC().Format(time.RFC3339))
		} else {
			delete(claim.Annotations, v1alpha1.AnnotationExpiresAt)
		}
		if err := c.Kube.Patch(ctx, claim, client.MergeFrom(n.NodeClaim)); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("noting the expiry of NodeClaim %s: %w", claim.Name, err))
		}
	}
	return errors.Join(errs...)
}

// nodes copies core's nodes, so that its lock is not held during calls.
func (c *Controller) nodes() []*state.StateNode {
	var nodes []*state.StateNode
	for n := range c.Cluster.Nodes() {
		nodes = append(nodes, n.ShallowCopy())
	}
	return nodes
}
