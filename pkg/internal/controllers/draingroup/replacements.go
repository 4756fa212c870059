package draingroup

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
)

const (
	// startsWithin is how long after a disruption was recorded its node may still look untouched.
	startsWithin = 15 * time.Second
	// successorsWithin is how long after a node has gone the owners of its pods may take to make their successors.
	successorsWithin = 5 * time.Second
)

// followReplacements brings the status's replacements and its count of failures up to date.
func (c *Controller) followReplacements(ctx context.Context, object *v1alpha1.DrainGroup, group draingroup.Group, nodes []draingroup.Node) error {
	status := &object.Status
	if resume := object.Annotations[v1alpha1.AnnotationResume]; resume != status.ObservedResume {
		// Taking the annotation away, as a GitOps tool may, is not a request to resume.
		if status.ObservedResume = resume; resume != "" {
			status.Failures, status.LastFailure = 0, ""
		}
	}
	if object.Spec.HaltAfterFailures == nil {
		status.Failures, status.LastFailure = 0, ""
	}
	if !group.FollowsPods() {
		status.Replacements = nil
		return nil
	}
	var open []v1alpha1.DrainGroupReplacement
	for _, r := range status.Replacements {
		over, err := c.advance(ctx, object, group, &r, nodes)
		if err != nil {
			return err
		}
		if !over {
			open = append(open, r)
		}
	}
	status.Replacements = open
	// Nothing has recorded a member that was preempted or deleted.
	for _, node := range nodes {
		if group.Contains(node.Labels) && node.Outage.Going() {
			if err := group.Follow(ctx, c.Kube, status, draingroup.Start{Node: node, Time: cmp.Or(node.DownSince, c.Clock.Now())}); err != nil {
				return err
			}
		}
	}
	return nil
}

// advance reports whether the replacement is over, and so gives its slot back.
func (c *Controller) advance(ctx context.Context, object *v1alpha1.DrainGroup, group draingroup.Group, r *v1alpha1.DrainGroupReplacement, nodes []draingroup.Node) (bool, error) {
	now, halts := c.Clock.Now(), object.Spec.HaltAfterFailures != nil
	fail := func(how string) {
		if halts && !r.Failed {
			r.Failed, object.Status.Failures, object.Status.LastFailure = true, object.Status.Failures+1, how
		}
	}
	switch old, present := find(nodes, r.Node, r.StartedAt.Time); {
	case !present:
		r.GoneAt = lo.CoalesceOrEmpty(r.GoneAt, stamp(now))
	case old.Outage.Going() || old.Outage == draingroup.Rebooting:
	case now.Sub(r.StartedAt.Time) < startsWithin:
		return false, nil
	default:
		// Core's commands end with its process, and have then not failed.
		if r.Due && old.Due() && !r.StartedAt.Time.Before(c.began) {
			fail(fmt.Sprintf("the replacement for node %s did not come up", r.Node))
		}
		return true, nil
	}

	successors, err := c.successors(ctx, r)
	if err != nil {
		return false, err
	}
	settled := r.GoneAt != nil && now.Sub(r.GoneAt.Time) >= successorsWithin
	for _, pod := range successors {
		since := drain.ReadySince(pod)
		// The API server rounds the time down to the second.
		settled = settled && !since.IsZero() && now.Sub(since) >= lo.FromPtr(object.Spec.SettleFor).Duration+time.Second
		if since.IsZero() && now.Sub(pod.CreationTimestamp.Time) > c.Timing.PodReadyTimeout {
			fail(fmt.Sprintf("pod %s/%s, which moved off node %s, is not Ready after %s", pod.Namespace, pod.Name, r.Node, c.Timing.PodReadyTimeout))
		}
	}
	short, err := c.ownerThatIsShort(ctx, r, successors)
	if err != nil {
		return false, err
	}
	if short != "" {
		if settled = false; now.Sub(r.GoneAt.Time) > c.Timing.PodReadyTimeout {
			fail(fmt.Sprintf("%s has not replaced its pods from node %s after %s", short, r.Node, c.Timing.PodReadyTimeout))
		}
	}
	// A node without pods to follow does not show that new nodes work.
	if settled && len(r.Pods) > 0 && !r.Failed && !group.Halted() {
		object.Status.Failures, object.Status.LastFailure = 0, ""
	}
	// After a failure the next member is tried, to learn whether it fails too.
	return settled || halts && r.Failed && r.GoneAt != nil, nil
}

// find returns the node that had the name at that time. A node is named for its address, which a new one may be given.
func find(nodes []draingroup.Node, name string, at time.Time) (draingroup.Node, bool) {
	return lo.Find(nodes, func(node draingroup.Node) bool { return node.Name == name && !node.Created.After(at) })
}

// stamp returns the time as it will be read back from the API server, or nil for the zero time.
func stamp(t time.Time) *metav1.Time {
	if t.IsZero() {
		return nil
	}
	return new(metav1.NewTime(t).Rfc3339Copy())
}
