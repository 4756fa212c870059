package disruptiontest

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/disruption/drain"
)

// listPods answers in the order of names. The fake client would send every pod through JSON before it selects any,
// and that is most of the time of a test with many pods.
func listPods(tracker clienttesting.ObjectTracker, into *corev1.PodList, opts *client.ListOptions) error {
	all, err := tracker.List(corev1.SchemeGroupVersion.WithResource("pods"), corev1.SchemeGroupVersion.WithKind("Pod"), opts.Namespace)
	if err != nil {
		return err
	}
	into.Items = slices.DeleteFunc(all.(*corev1.PodList).Items, func(pod corev1.Pod) bool {
		indexed := fields.Set{"spec.nodeName": pod.Spec.NodeName, drain.ReleasedIndex: lo.FirstOrEmpty(drain.IndexReleased(&pod))}
		return opts.LabelSelector != nil && !opts.LabelSelector.Matches(labels.Set(pod.Labels)) || opts.FieldSelector != nil && !opts.FieldSelector.Matches(indexed)
	})
	slices.SortFunc(into.Items, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return nil
}
