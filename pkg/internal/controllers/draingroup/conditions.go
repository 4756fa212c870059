package draingroup

import (
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/deadline"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
)

func (c *Controller) reportHalt(object *v1alpha1.DrainGroup, group draingroup.Group) {
	haltedGauge.WithLabelValues(object.Name).Set(lo.Ternary(group.Halted(), 1.0, 0))
	c.setWarning(object, v1alpha1.ConditionHalted, group.Halted(), "RolloutHalted", fmt.Sprintf(
		"Halted after %d failed replacements in a row. In the last, %s. Fix the cause, and then resume with: "+
			`kubectl annotate --overwrite draingroup %s %s="$(date +%%s)"`,
		object.Status.Failures, object.Status.LastFailure, object.Name, v1alpha1.AnnotationResume))
}

func (c *Controller) reportPressure(object *v1alpha1.DrainGroup, group draingroup.Group, plan *deadline.Schedule) {
	p, pressed := plan.Pressure(group)
	excessGauge.WithLabelValues(object.Name).Set(float64(max(0, p.Concurrency-group.Limit())))
	c.setWarning(object, v1alpha1.ConditionDeadlinePressure, pressed, "MaxConcurrentTooLow", fmt.Sprintf(
		"%d members will be down at once, where maxConcurrent is %d. The first must be replaced by %s, and %s is allowed for each. "+
			"To avoid this, postpone the maintenance, or recover the members that are down.",
		p.Concurrency, group.Limit(), p.First.UTC().Format(time.RFC3339), p.Takes.Round(time.Second)))
}

// setWarning keeps a condition that is present only while it is true, and repeats each new message as an event.
func (c *Controller) setWarning(object *v1alpha1.DrainGroup, conditionType string, holds bool, reason, message string) {
	if !holds {
		meta.RemoveStatusCondition(&object.Status.Conditions, conditionType)
		return
	}
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: reason, Message: message, ObservedGeneration: object.Generation}
	if meta.SetStatusCondition(&object.Status.Conditions, condition) {
		c.Recorder.Publish(events.Event{
			InvolvedObject: object, Type: corev1.EventTypeWarning, Reason: reason, Message: message, DedupeValues: []string{string(object.UID), message},
		})
	}
}
