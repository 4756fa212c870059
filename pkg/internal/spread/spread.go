// Package spread has Karpenter give each workload three nodes, where it would otherwise fill one.
//
// Every node is in one of three spread groups, and core's scheduler is told to spread pods over the groups. A group
// ties a node to no zone, shape or capacity type, so fallback and NodePool weights work as they do without it.
package spread

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Groups are the values of the spread group label.
var Groups = []string{"a", "b", "c"}

// Packs reports whether a node with these labels is a GPU or bare metal host. Those come in large, dear sizes only,
// so buying three for a workload that fits on one would triple its cost.
func Packs(labels map[string]string) bool {
	return labels[v1alpha1.LabelInstanceGPUCount] != "" || labels[v1alpha1.LabelInstanceBareMetal] == "true"
}

// Offered returns the groups that core is told an instance type with these labels can be in. A host that packs offers
// none, so core finds no node for any group and gives up spreading the pods that need it. Offering one would not do:
// core picks a group at random for each pod, and would buy another host for a pod that happened to get that one.
func Offered(labels map[string]string) *scheduling.Requirement {
	if Packs(labels) {
		return scheduling.NewRequirement(v1alpha1.LabelSpreadGroup, corev1.NodeSelectorOpDoesNotExist)
	}
	return scheduling.NewRequirement(v1alpha1.LabelSpreadGroup, corev1.NodeSelectorOpIn, Groups...)
}

// GroupsFor returns the groups that a running node with these labels can be given. A host that packs has one too, so
// that core plans other pods into its spare room.
func GroupsFor(labels map[string]string) []string {
	if Packs(labels) {
		return Groups[:1]
	}
	return Groups
}

// ByDefault returns a context in which core spreads the pods that have no spread constraint of their own. A scheduler
// configuration that the user gave core is left as it is.
func ByDefault(ctx context.Context) context.Context {
	core := *options.FromContext(ctx)
	if core.SchedulerConfig != nil {
		return ctx
	}
	core.SchedulerConfig = &options.SchedulerConfiguration{PodTopologySpread: &options.PodTopologySpreadConfig{
		DefaultConstraints: []corev1.TopologySpreadConstraint{{TopologyKey: v1alpha1.LabelSpreadGroup, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway}},
	}}
	return core.ToContext(ctx)
}

// Enabled reports whether core spreads pods over the groups.
func Enabled(ctx context.Context) bool {
	core := options.FromContext(ctx)
	if core.PreferencePolicy == options.PreferencePolicyIgnore || core.SchedulerConfig == nil || core.SchedulerConfig.PodTopologySpread == nil {
		return false
	}
	return slices.ContainsFunc(core.SchedulerConfig.PodTopologySpread.DefaultConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == v1alpha1.LabelSpreadGroup
	})
}
