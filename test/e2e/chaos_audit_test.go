package e2e

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// audit judges what was done to the cloud by the cloud's own record, and not by the controller's account of it.
func (c *chaos) audit(cloud ocisim.State) {
	voluntary, overlaps := c.ledger.disruptions(cloud.Maintenance)
	c.t.Logf("%d voluntary disruptions in the group", voluntary)
	for _, overlap := range overlaps {
		c.t.Error(overlap)
	}
	deleted := lo.Reject(c.ledger.deletions(), func(claim *karpv1.NodeClaim, _ int) bool { return c.lost.Has(claim.UID) })
	for _, before := range c.foreign {
		now := lo.Must(c.Sim.Instance(before.ID))
		postponed := slices.ContainsFunc(cloud.Maintenance, func(m ocisim.Maintenance) bool { return m.InstanceID == now.ID && m.Postponed > 0 })
		c.check(now.TerminateCalls == 0 && len(now.Actions) == 0 && maps.Equal(now.FreeformTags, before.FreeformTags) && !postponed,
			"a foreign instance was touched: %+v", now)
	}
	latest := map[string]ocisim.Instance{}
	for _, instance := range lo.Reject(cloud.Instances, func(i ocisim.Instance, _ int) bool { return i.Foreign }) {
		uid := instance.FreeformTags[v1alpha1.TagNodeClaim]
		if earlier, seen := latest[uid]; seen {
			ended := earlier.TerminatedBy == ocisim.ByLaunchFailure || !earlier.Alive() && earlier.TerminatedAt.Before(instance.Created)
			c.check(ended, "claim %s had two instances at once: %s and %s", instance.Name, earlier.ID, instance.ID)
		}
		latest[uid] = instance
		if instance.TerminatedBy == ocisim.ByAPI {
			// A claim that was adopted or restored has another UID than the instance's tag.
			justified := slices.ContainsFunc(deleted, func(claim *karpv1.NodeClaim) bool {
				return (string(claim.UID) == uid || claim.Status.ProviderID == instance.ID) && c.hadCause(instance, claim)
			})
			c.check(justified || doomed(instance, cloud), "instance %s of claim %s was terminated without cause", instance.ID, instance.Name)
		}
	}
}

// doomed reports whether OCI was going to end or reboot the instance anyway.
func doomed(instance ocisim.Instance, cloud ocisim.State) bool {
	return !instance.PreemptAt.IsZero() || slices.ContainsFunc(cloud.Maintenance, func(m ocisim.Maintenance) bool { return m.InstanceID == instance.ID })
}

// hadCause judges a termination by the instance's claim, as that was when it was deleted.
func (c *chaos) hadCause(instance ocisim.Instance, claim *karpv1.NodeClaim) bool {
	if claim.DeletionTimestamp != nil && claim.DeletionTimestamp.After(instance.TerminatedAt) {
		return false
	}
	conditions := claim.StatusConditions()
	elastic := claim.Labels[karpv1.NodePoolLabelKey] == "default"
	switch disruption := conditions.Get(karpv1.ConditionTypeDisruptionReason); {
	case claim.Status.ProviderID == "":
		// The claim was given up before OCI's answer arrived.
		return true
	case slices.ContainsFunc(claim.Spec.Taints, func(t corev1.Taint) bool { return t.Key == v1alpha1.TaintTrial }):
		// It was launched only to show whether a changed NodeClass works.
		return true
	case claim.Annotations[v1alpha1.AnnotationEvacuation] != "" && !disruption.IsTrue():
		// A preempted instance is doomed, and core has given no reason, so this is a move to cheaper nodes.
		return elastic
	case !disruption.IsTrue():
		registered := conditions.Get(karpv1.ConditionTypeRegistered)
		joined := registered.IsTrue() && (claim.DeletionTimestamp == nil || claim.DeletionTimestamp.Sub(registered.LastTransitionTime.Time) > blindSpot)
		return !joined && instance.TerminatedAt.Sub(instance.Created) >= chaosJoinTimeout
	case disruption.Reason == string(karpv1.DisruptionReasonDrifted):
		if elastic {
			// The bad edit may drift a few nodes, which then go if their pods fit elsewhere.
			began := disruption.LastTransitionTime.Time
			return began.After(c.badEdit.from.Add(-time.Second)) && began.Before(c.badEdit.until.Add(blindSpot))
		}
		// The tier is rolled only once.
		return lo.FromPtr(instance.Request.SourceDetails.BootVolumeSizeInGBs) != 60
	default:
		return elastic
	}
}
