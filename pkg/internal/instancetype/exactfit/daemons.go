package exactfit

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/instancetype/podrules"
)

// DaemonPods is core's cluster state. It has a running pod of each DaemonSet, whose requests include what admission
// has added to the template's, such as a LimitRange's defaults.
type DaemonPods interface {
	GetDaemonSetPod(*appsv1.DaemonSet) *corev1.Pod
}

// daemon is a DaemonSet that runs on some or all of a NodePool's nodes.
type daemon struct {
	requests corev1.ResourceList
	// choices are the kinds of node that it runs on.
	choices []scheduling.Requirements
	// coreMayMiss is set if its node affinity has several terms. Core drops terms for good as it tries one NodePool or
	// type after another, and can then leave the DaemonSet out of a claim's requests.
	coreMayMiss bool
}

func (d daemon) runsOn(instanceType scheduling.Requirements) bool {
	return slices.ContainsFunc(d.choices, func(choice scheduling.Requirements) bool { return instanceType.Intersects(choice) == nil })
}

// Daemons are the DaemonSets of some nodes.
type Daemons []daemon

// OverheadOn returns what the daemons request on a node of an instance type.
func (all Daemons) OverheadOn(instanceType scheduling.Requirements) corev1.ResourceList {
	overhead := corev1.ResourceList{}
	for _, d := range all {
		if d.runsOn(instanceType) {
			overhead = resources.MergeInto(overhead, d.requests)
		}
	}
	return overhead
}

// DaemonsOf returns the DaemonSets that core counts for new nodes with these requirements and taints.
func (s *Sizer) DaemonsOf(ctx context.Context, nodes scheduling.Requirements, taints []corev1.Taint) (Daemons, error) {
	var list appsv1.DaemonSetList
	if err := s.Kube.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	nodes = scheduling.NewRequirements(nodes.Values()...)
	nodes.Add(scheduling.NewLabelRequirements(map[string]string{karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"}).Values()...)
	var all Daemons
	for i := range list.Items {
		pod := s.podOf(&list.Items[i])
		// A running pod's own affinity only ties it to its node.
		terms := podrules.RequiredTerms(list.Items[i].Spec.Template.Spec.Affinity)
		choices := lo.Filter(podrules.Alternatives(pod.Spec.NodeSelector, terms), func(choice scheduling.Requirements, _ int) bool {
			return nodes.IsCompatible(choice, scheduling.AllowUndefinedWellKnownLabels)
		})
		if len(choices) > 0 && podrules.Tolerates(pod, taints) {
			all = append(all, daemon{requests: resources.RequestsForPods(pod), choices: choices, coreMayMiss: len(terms) > 1})
		}
	}
	return all, nil
}

func (s *Sizer) podOf(set *appsv1.DaemonSet) *corev1.Pod {
	if s.DaemonPods != nil {
		if pod := s.DaemonPods.GetDaemonSetPod(set); pod != nil {
			return pod
		}
	}
	return daemonset.PodForDaemonSet(set.DeepCopy())
}
