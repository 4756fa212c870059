// Package draingroup decides when a node may be disrupted. It counts the slots of DrainGroups, applies the
// NodeClass's disruption policies, and enforces both by wrapping the methods of core's disruption loop.
package draingroup

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Group is a DrainGroup that is ready to match nodes.
type Group struct {
	Name     string
	selector labels.Selector
	groupBy  []v1alpha1.LabelKey
	limit    int
}

// Bucket is the part of a group whose members share slots.
type Bucket struct {
	Group string
	// Values is the members' groupBy labels in the form of a selector. A label that they lack is left out.
	Values string
}

// Compile prepares a DrainGroup. It fails only for one that the CRD's validation should have refused.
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
	return Group{Name: in.Name, selector: selector, groupBy: in.Spec.GroupBy, limit: int(lo.FromPtrOr(in.Spec.MaxConcurrent, 1))}, nil
}

// Bucket returns the bucket of a node with these labels, if it is a member.
func (g Group) Bucket(nodeLabels labels.Set) (Bucket, bool) {
	if !g.selector.Matches(nodeLabels) {
		return Bucket{}, false
	}
	values := labels.Set{}
	for _, key := range g.groupBy {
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
	return lo.SomeBy(gs, func(g Group) bool { return g.selector.Matches(nodeLabels) })
}

func readGroups(ctx context.Context, kube client.Reader) (Groups, error) {
	var list v1alpha1.DrainGroupList
	if err := kube.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing DrainGroups: %w", err)
	}
	groups := make(Groups, len(list.Items))
	for i := range list.Items {
		var err error
		if groups[i], err = Compile(&list.Items[i]); err != nil {
			return nil, err
		}
	}
	return groups, nil
}
