package placement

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
)

// DaemonPods is core's cluster state. It has a running pod of each DaemonSet, whose requests include what admission
// has added to the template's, such as a LimitRange's defaults.
type DaemonPods interface {
	GetDaemonSetPod(*appsv1.DaemonSet) *corev1.Pod
}

// UseDaemonPods has the Chooser reckon with the same pods as core does. It must be called before the Chooser is in use.
func (c *Chooser) UseDaemonPods(pods DaemonPods) { c.daemonPods = pods }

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

type daemons []daemon

// overheadOn returns what the daemons request on a node of an instance type.
func (all daemons) overheadOn(instanceType scheduling.Requirements) corev1.ResourceList {
	overhead := corev1.ResourceList{}
	for _, d := range all {
		if d.runsOn(instanceType) {
			overhead = resources.MergeInto(overhead, d.requests)
		}
	}
	return overhead
}

// daemonsOf returns the DaemonSets that core counts for new nodes with these requirements and taints.
func (c *Chooser) daemonsOf(ctx context.Context, nodes scheduling.Requirements, taints []corev1.Taint) (daemons, error) {
	var list appsv1.DaemonSetList
	if err := c.kube.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing DaemonSets: %w", err)
	}
	nodes = scheduling.NewRequirements(nodes.Values()...)
	nodes.Add(scheduling.NewLabelRequirements(map[string]string{karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"}).Values()...)
	var all daemons
	for i := range list.Items {
		pod := c.podOf(&list.Items[i])
		// A running pod's own affinity only ties it to its node.
		terms := requiredTerms(list.Items[i].Spec.Template.Spec.Affinity)
		choices := lo.Filter(alternatives(pod.Spec.NodeSelector, terms), func(choice scheduling.Requirements, _ int) bool {
			return nodes.IsCompatible(choice, scheduling.AllowUndefinedWellKnownLabels)
		})
		if len(choices) > 0 && tolerates(pod, taints) {
			all = append(all, daemon{requests: resources.RequestsForPods(pod), choices: choices, coreMayMiss: len(terms) > 1})
		}
	}
	return all, nil
}

func (c *Chooser) podOf(set *appsv1.DaemonSet) *corev1.Pod {
	if c.daemonPods != nil {
		if pod := c.daemonPods.GetDaemonSetPod(set); pod != nil {
			return pod
		}
	}
	return daemonset.PodForDaemonSet(set.DeepCopy())
}

// tolerates reports whether the pod can run on a node with the taints, however unwillingly.
func tolerates(pod *corev1.Pod, taints []corev1.Taint) bool {
	binding := lo.Reject(taints, func(t corev1.Taint, _ int) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
	return scheduling.Taints(binding).ToleratesPod(pod) == nil
}
