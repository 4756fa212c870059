// Package draingroup reports on DrainGroups, in their status, in events and in metrics, and queues members that are
// about to expire. Nothing that enforces a group reads what it reports.
package draingroup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/draingroup"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/metrics"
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
)

func gauge(name, help string) *prometheus.GaugeVec {
	return promauto.With(crmetrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: metrics.Prefix + name, Help: help}, []string{"draingroup"})
}

// Controller keeps the status of all DrainGroups current.
type Controller struct {
	Kube     client.Client
	Cluster  *state.Cluster
	Clock    clock.Clock
	Recorder events.Recorder
	Timing   settings.Timing

	// measured is the groups that have gauges.
	measured sets.Set[string]
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return ctrl.NewControllerManagedBy(m).Named("oci.draingroup").WatchesRawSource(singleton.Source()).Complete(singleton.AsReconciler(c))
}

// Reconcile reports on every group.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	if !c.Cluster.HasSynced() {
		return reconciler.Result{RequeueAfter: interval}, nil
	}
	var list v1alpha1.DrainGroupList
	if err := c.Kube.List(ctx, &list); err != nil {
		return reconciler.Result{}, fmt.Errorf("listing DrainGroups: %w", err)
	}
	groups := lo.FilterMap(list.Items, func(in v1alpha1.DrainGroup, _ int) (draingroup.Group, bool) {
		group, err := draingroup.Compile(&in)
		return group, err == nil
	})
	members, err := c.members(ctx, groups)
	if err != nil {
		return reconciler.Result{}, err
	}
	errs := []error{c.queueExpiring(ctx, groups)}
	names := sets.New[string]()
	for i := range list.Items {
		names.Insert(list.Items[i].Name)
		errs = append(errs, c.report(ctx, &list.Items[i], members))
	}
	for name := range c.measured.Difference(names) {
		for _, gauge := range []*prometheus.GaugeVec{membersGauge, downGauge, waitingGauge} {
			gauge.DeleteLabelValues(name)
		}
	}
	c.measured = names
	if err := errors.Join(errs...); err != nil {
		return reconciler.Result{}, err
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func (c *Controller) report(ctx context.Context, object *v1alpha1.DrainGroup, members []member) error {
	stored := object.DeepCopy()
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "InForce", ObservedGeneration: object.Generation}
	var waiting []member
	if group, err := draingroup.Compile(object); err != nil {
		object.Status = v1alpha1.DrainGroupStatus{}
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "InvalidSelector", err.Error()
	} else if object.Status, waiting = summarize(group, members); object.Status.Members == 0 {
		ready.Message = "No node matches the nodeSelector"
	}
	object.Status.Conditions = stored.DeepCopy().Status.Conditions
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
		expiry, near := draingroup.NearExpiry(n.NodeClaim, c.Clock.Now(), c.Timing.ExpiryLead)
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
