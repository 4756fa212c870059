// Package drain moves the pods off every live node that goes, without taking their workloads down. It waits for room,
// starts a pod's successor first where its Deployment allows that, evicts the others as their workloads can spare them,
// and deletes what is left at a deadline. designs/evacuation.md gives the reasons.
//
// An evacuation is asked for by writing a Record on the NodeClaim, or by deleting the claim. The rest follows from the
// stored objects, so it carries on after a restart.
package drain

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Record is an evacuation as it is stored in an annotation. Users' clusters hold it, so fields can only be added.
type Record struct {
	// Reason is why the node goes, such as Preempted or Underutilized.
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	// Deadline is when the instance ends. An evacuation without one is voluntary: it forces no pod, and is cancelled
	// if it cannot finish.
	Deadline time.Time `json:"deadline,omitzero"`
	// ForceFrom, if set, is the earliest that a pod is forced off, even if that cuts its grace period short.
	// If it is after the deadline, the pods are paced to finish by the deadline, and none is forced.
	ForceFrom time.Time `json:"forceFrom,omitzero"`
	// Replacements is how many NodeClaims were made for a voluntary evacuation. Each has ID in an annotation.
	Replacements int    `json:"replacements,omitempty"`
	ID           string `json:"id,omitempty"`
	// ByCore says that core's disruption queue has launched the replacements, marked the node and counted it in metrics.
	ByCore bool `json:"byCore,omitempty"`
}

// Of returns a claim's Record, if it is being evacuated.
func Of(claim *karpv1.NodeClaim) (Record, bool) {
	var r Record
	if claim == nil || claim.Annotations[v1alpha1.AnnotationEvacuation] == "" {
		return r, false
	}
	err := json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationEvacuation]), &r)
	return r, err == nil
}

// Voluntary reports whether the node could stay.
func (r Record) Voluntary() bool { return r.Deadline.IsZero() }

// Forces reports whether pods that have not moved in time are deleted.
func (r Record) Forces() bool { return !r.Voluntary() && !r.ForceFrom.After(r.Deadline) }

// Begin writes the record on the claim, and updates the given copy. An earlier deadline that is already there stands.
// It fails with a conflict if the copy is out of date. The next [Mover.Round], which package wiring
// runs on a timer, finds the record.
func Begin(ctx context.Context, kube client.Writer, claim *karpv1.NodeClaim, r Record) error {
	if old, ok := Of(claim); ok && !old.Voluntary() && (r.Voluntary() || !old.Deadline.After(r.Deadline)) {
		return nil
	}
	stored := claim.DeepCopy()
	r.Since, r.Deadline, r.ForceFrom = r.Since.UTC(), r.Deadline.UTC(), r.ForceFrom.UTC()
	encoded, err := json.Marshal(r)
	if err != nil {
		return fmt.Errorf("its deadline is out of range: %w", err)
	}
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationEvacuation, string(encoded))
	return kube.Patch(ctx, claim, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

// Forget removes the record, and notes until when the claim rests, unless that time is zero.
// The lock keeps it from removing a deadline that has arrived since the claim was read.
func Forget(ctx context.Context, kube client.Writer, stored *karpv1.NodeClaim, retryAfter time.Time) error {
	claim := stored.DeepCopy()
	delete(claim.Annotations, v1alpha1.AnnotationEvacuation)
	if !retryAfter.IsZero() {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha1.AnnotationRetryAfter, retryAfter.UTC().Format(time.RFC3339))
	}
	return kube.Patch(ctx, claim, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
}

// IsResting reports whether the claim's pods could not be moved a short while ago, so that no voluntary move should begin.
func IsResting(claim *karpv1.NodeClaim, now time.Time) bool {
	until, _ := time.Parse(time.RFC3339, claim.Annotations[v1alpha1.AnnotationRetryAfter])
	return now.Before(until)
}
