// Package draingroup says whether the DrainGroups of a node let its disruption start: it counts their slots, and
// applies their pauses, windows and order.
package draingroup

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/draingroup/window"
)

// Group is a DrainGroup that is ready to match nodes.
type Group struct {
	Name     string
	selector labels.Selector
	object   *v1alpha1.DrainGroup
	windows  window.Set
	// WindowsErr is set if a window is invalid. The group is then never open.
	WindowsErr error
}

// Bucket is the part of a group whose members share slots.
type Bucket struct {
	Group string
	// Values is the members' groupBy labels in the form of a selector. A label that they lack is left out.
	Values string
}

// Compile prepares a DrainGroup. It fails only for one that the CRD's validation should have refused. The Group reads
// the object's status as it is at the time of each question.
func Compile(in *v1alpha1.DrainGroup) (Group, error) {
	plain := metav1.LabelSelector{
		MatchLabels: lo.MapValues(in.Spec.NodeSelector.MatchLabels, func(v v1alpha1.LabelValue, _ string) string { return string(v) }),
	}
	for _, r := range in.Spec.NodeSelector.MatchExpressions {
		plain.MatchExpressions = append(plain.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: string(r.Key), Operator: r.Operator,
			Values: lo.Map(r.Values, func(v v1alpha1.LabelValue, _ int) string { return string(v) }),
		})
	}
	selector, err := metav1.LabelSelectorAsSelector(&plain)
	if err != nil {
		return Group{}, fmt.Errorf("no node is disrupted until the nodeSelector of DrainGroup %s is fixed: %w", in.Name, err)
	}
	g := Group{Name: in.Name, selector: selector, object: in}
	g.windows, g.WindowsErr = window.Parse(in.Spec.Windows)
	return g, nil
}

// Limit is the group's maxConcurrent.
func (g Group) Limit() int { return int(lo.FromPtrOr(g.object.Spec.MaxConcurrent, 1)) }

// Halted reports whether the group has had as many failures in a row as it allows.
func (g Group) Halted() bool {
	return g.object.Spec.HaltAfterFailures != nil && g.object.Status.Failures >= *g.object.Spec.HaltAfterFailures
}

// FollowsPods reports whether a member's slot is kept until its pods are Ready elsewhere. Halting needs that too, or
// the rollout would be over before its first failure was known.
func (g Group) FollowsPods() bool {
	return g.object.Spec.SettleFor != nil || g.object.Spec.HaltAfterFailures != nil
}

// Sequential reports whether the group finishes one bucket before it starts the next.
func (g Group) Sequential() bool { return g.object.Spec.BucketOrder == v1alpha1.BucketOrderSequential }

// Closed says, in a few words, what the group waits for before it starts anything voluntary, or "" if it is open.
func (g Group) Closed(now time.Time) string {
	switch {
	case g.Halted():
		return "Halted: see the status"
	case g.object.Spec.Paused:
		return "Paused"
	case g.WindowsErr != nil:
		return "Invalid window: see the status"
	case !g.windows.Open(now):
		return "Window at " + g.windows.Next(now).UTC().Format(time.RFC3339)
	default:
		return ""
	}
}

// replacements leaves out those that are still in the status after the spec has stopped asking for them.
func (g Group) replacements() []v1alpha1.DrainGroupReplacement {
	return lo.Ternary(g.FollowsPods(), g.object.Status.Replacements, nil)
}

// Contains reports whether a node with these labels is a member.
func (g Group) Contains(nodeLabels labels.Set) bool { return g.selector.Matches(nodeLabels) }

// Bucket returns the bucket of a node with these labels, if it is a member.
func (g Group) Bucket(nodeLabels labels.Set) (Bucket, bool) {
	if !g.Contains(nodeLabels) {
		return Bucket{}, false
	}
	values := labels.Set{}
	for _, key := range g.object.Spec.GroupBy {
		if value, ok := nodeLabels[string(key)]; ok {
			values[string(key)] = value
		}
	}
	return Bucket{Group: g.Name, Values: values.String()}, true
}

// Groups is all of a cluster's groups.
type Groups []Group

// Contain reports whether a node with these labels is a member of any group.
func (gs Groups) Contain(nodeLabels labels.Set) bool {
	return lo.SomeBy(gs, func(g Group) bool { return g.Contains(nodeLabels) })
}

// ReadGroups fails if any group has an invalid selector.
func ReadGroups(ctx context.Context, kube client.Reader) (Groups, error) {
	var list v1alpha1.DrainGroupList
	if err := kube.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing DrainGroups: %w", err)
	}
	return lo.MapErr(list.Items, func(in v1alpha1.DrainGroup, _ int) (Group, error) { return Compile(&in) })
}

// Boots returns how long each member took to boot.
func (g Group) Boots(nodes []Node) []time.Duration {
	return lo.FilterMap(nodes, func(node Node, _ int) (time.Duration, bool) {
		boot, known := node.Boot()
		return boot, known && g.Contains(node.Labels)
	})
}

// ReplacementTimes returns how long the group's latest replacements took.
func (g Group) ReplacementTimes() []time.Duration {
	return lo.Map(g.object.Status.ReplacementTimes, func(d metav1.Duration, _ int) time.Duration { return d.Duration })
}
