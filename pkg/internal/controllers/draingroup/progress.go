package draingroup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup"
)

// timesKept is how many replacement times the status holds.
const timesKept = 5

func going(n v1alpha1.DrainGroupNode) bool { return draingroup.Outage(n.Reason).Going() }

// countProgress counts and times the members that have gone since the status was last written.
func (c *Controller) countProgress(status, before *v1alpha1.DrainGroupStatus, group draingroup.Group, nodes []draingroup.Node) {
	left := status.Waiting + int32(lo.CountBy(nodes, func(node draingroup.Node) bool { return group.Contains(node.Labels) && node.Outage.Going() }))
	if wasIdle := before.Waiting == 0 && !slices.ContainsFunc(before.DownNodes, going); wasIdle && left > 0 {
		status.Replaced = 0
	}
	for _, n := range before.DownNodes {
		if !going(n) || n.Since == nil {
			continue
		}
		if _, present := find(nodes, n.Name, n.Since.Time); present {
			continue
		}
		status.Replaced++
		// A node that went in less than a boot had no replacement to wait for. And one that went while no controller
		// was running may have gone at any time.
		took := c.Clock.Since(n.Since.Time).Round(time.Second)
		if took >= lo.Min(group.Boots(nodes)) && !n.Since.Time.Before(c.began) && !c.waitedForPods.Has(n.Name) {
			status.ReplacementTimes = lo.Subset(append(status.ReplacementTimes, metav1.Duration{Duration: took}), -timesKept, timesKept)
		}
	}
	status.Progress = lo.Ternary(status.Replaced+left > 0, fmt.Sprintf("%d/%d", status.Replaced, status.Replaced+left), "")
}

// notePodsThatStay remembers the members that are going and have pods which are left to finish. Such a node may stay
// until its deadline, which says nothing about how long the replacement of another will take.
func (c *Controller) notePodsThatStay(ctx context.Context, members []member) error {
	noted := sets.New[string]()
	for _, m := range lo.Filter(members, func(m member, _ int) bool { return m.Outage.Going() }) {
		pods, err := nodeutils.ReschedulablePods(ctx, c.Kube, m.Name)
		if err != nil {
			return fmt.Errorf("listing the pods of node %s: %w", m.Name, err)
		}
		if c.waitedForPods.Has(m.Name) || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return drain.IsLeftToFinish(pod, c.Clock) }) {
			noted.Insert(m.Name)
		}
	}
	c.waitedForPods = noted
	return nil
}

// waitingFor says what holds the group up, which is nothing while any of its waiting members may start.
func waitingFor(status *v1alpha1.DrainGroupStatus, group draingroup.Group, waiting []member, now time.Time) string {
	settling, anySettling := lo.Find(status.Replacements, func(r v1alpha1.DrainGroupReplacement) bool { return r.GoneAt != nil })
	// Members of other buckets only wait for the current one, so one of its own says more.
	first, _ := lo.Find(waiting, func(m member) bool {
		bucket, _ := group.Bucket(m.Labels)
		return status.CurrentBucket == nil || *status.CurrentBucket == bucket.Values
	})
	free, anyFree := lo.Find(waiting, func(m member) bool { return m.heldBy == "" })
	switch closed := group.Closed(now); {
	case closed != "":
		return closed
	case anySettling:
		return fmt.Sprintf("Pods from %s to settle", settling.Node)
	case anyFree && free.cordoned:
		return fmt.Sprintf("Pods on %s to finish", free.Name)
	case anyFree:
		return fmt.Sprintf("Node %s to start: see its events", free.Name)
	case first.heldBy != "":
		return first.heldBy
	default:
		return lo.FirstOrEmpty(waiting).heldBy
	}
}
