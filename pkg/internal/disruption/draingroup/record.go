package draingroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
)

// mostReplacements keeps a group's status small when many members go at once. The others keep their slots only until
// their nodes are gone.
const mostReplacements = 50

// Start is the beginning of a node's disruption.
type Start struct {
	Node Node
	Time time.Time
	// MustGo says that the replacement has failed if the node stays. That is not so for consolidation, for a reboot, or
	// for an evacuation that ends because its maintenance is put off.
	MustGo bool
}

// RecordStart notes a start in the status of each of the node's groups that needs it. The nodes are all of the cluster's.
// This must come before the first eviction, since afterwards nothing says which pods the node had.
func RecordStart(ctx context.Context, kube client.Client, groups Groups, nodes []Node, start Start) error {
	var errs []error
	for _, group := range groups {
		bucket, member := group.Bucket(start.Node.Labels)
		if !member || !group.FollowsPods() && !group.Sequential() {
			continue
		}
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			object := &v1alpha1.DrainGroup{}
			if err := kube.Get(ctx, client.ObjectKey{Name: group.Name}, object); err != nil {
				return err
			}
			if current := object.Status.CurrentBucket; group.Sequential() && (current == nil || group.Finished(*current, nodes)) {
				object.Status.CurrentBucket = &bucket.Values
			}
			if err := group.Follow(ctx, kube, &object.Status, start); err != nil {
				return err
			}
			return kube.Status().Update(ctx, object)
		})
		if client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("updating the status of DrainGroup %s: %w", group.Name, err))
		}
	}
	return errors.Join(errs...)
}

// Follow adds a member's replacement to the status, if the group follows pods and has no record of it yet.
func (g Group) Follow(ctx context.Context, kube client.Client, status *v1alpha1.DrainGroupStatus, start Start) error {
	node := start.Node
	known := slices.ContainsFunc(status.Replacements, func(r v1alpha1.DrainGroupReplacement) bool { return r.Node == node.Name && r.GoneAt == nil })
	if known || !g.FollowsPods() || len(status.Replacements) >= mostReplacements {
		return nil
	}
	pods, err := nodeutils.ReschedulablePods(ctx, kube, node.Name)
	if err != nil {
		return fmt.Errorf("listing the pods of node %s: %w", node.Name, err)
	}
	bucket, _ := g.Bucket(node.Labels)
	status.Replacements = append(status.Replacements, v1alpha1.DrainGroupReplacement{
		Node: node.Name, Bucket: bucket.Values, Due: start.MustGo, StartedAt: metav1.NewTime(start.Time).Rfc3339Copy(), Pods: movedPods(pods),
	})
	return nil
}

// movedPods leaves out the pods whose successors say nothing about the new node: those that were not Ready on the old
// one either, and those of Jobs.
func movedPods(pods []*corev1.Pod) []v1alpha1.MovedPods {
	counts := map[v1alpha1.MovedPods]int32{}
	for _, pod := range pods {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind != "Job" && !drain.ReadySince(pod).IsZero() {
			counts[v1alpha1.MovedPods{Namespace: pod.Namespace, Owner: owner.UID}]++
		}
	}
	moved := lo.MapToSlice(counts, func(m v1alpha1.MovedPods, count int32) v1alpha1.MovedPods {
		m.Count = count
		return m
	})
	slices.SortFunc(moved, func(a, b v1alpha1.MovedPods) int { return cmp.Compare(a.Owner, b.Owner) })
	return moved
}
