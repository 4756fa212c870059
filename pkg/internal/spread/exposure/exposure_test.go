package exposure

import (
	"fmt"
	"slices"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/pkg/internal/spread/exposure/exposuretest"
)

var fleet = []*karpv1.NodeClaim{
	exposuretest.Claim("spot", "VM.Standard.E4.Flex", "AD-1", "spot"),
	exposuretest.Claim("same-pool", "VM.Standard.E4.Flex", "AD-1", "spot"),
	exposuretest.Claim("other-zone", "VM.Standard.E4.Flex", "AD-2", "spot"),
	exposuretest.Claim("other-shape", "VM.Standard.E5.Flex", "AD-1", "spot"),
	exposuretest.Claim("on-demand", "VM.Standard.E4.Flex", "AD-1", "on-demand"),
}

func web(nodes ...string) []corev1.Pod { return exposuretest.Deployment("my-web", "5d9f", nodes...) }

func edited(pods []corev1.Pod, edit func(*corev1.Pod)) []corev1.Pod {
	for i := range pods {
		edit(&pods[i])
	}
	return pods
}

func TestWhichWorkloadsAreExposed(t *testing.T) {
	deleting := func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.Now()) }
	evicted := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed }
	starting := func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodPending }
	for _, c := range []struct {
		name string
		pods []corev1.Pod
		want []string
	}{
		{"one node", web("spot", "spot"), []string{"Deployment shop/my-web OneNode 2"}},
		{"one pool", web("spot", "same-pool", "spot"), []string{"Deployment shop/my-web OnePool 3"}},
		{"a StatefulSet", exposuretest.Pods("StatefulSet", "db", "spot", "spot"), []string{"StatefulSet shop/db OneNode 2"}},
		{"two zones", web("spot", "other-zone"), nil},
		{"two shapes", web("spot", "other-shape"), nil},
		{"one replica on on-demand", web("spot", "spot", "on-demand"), nil},
		{"one replica on a node that is not ours", web("spot", "spot", "unmanaged"), nil},
		{"all on one on-demand node", web("on-demand", "on-demand"), nil},
		{"nothing runs", web("", ""), nil},
		{"a replica that is being deleted protects nothing", append(web("spot", "spot"), edited(web("on-demand"), deleting)...), []string{"Deployment shop/my-web OneNode 2"}},
		{"nor does one that has not started", append(web("spot", "spot"), edited(web("on-demand"), starting)...), []string{"Deployment shop/my-web OneNode 2"}},
		{"a rollout's ReplicaSets count together", append(web("spot", "spot"), exposuretest.Deployment("my-web", "77c4", "other-zone")...), nil},
		{"a single replica", web("spot"), []string{"Deployment shop/my-web SingleReplica 1"}},
		{"a single replica in a rollout", append(web("spot"), exposuretest.Deployment("my-web", "77c4", "spot")...), []string{"Deployment shop/my-web SingleReplica 2"}},
		{"a single replica beside its failed predecessor", append(web("spot"), edited(web("spot"), evicted)...), []string{"Deployment shop/my-web SingleReplica 1"}},
		{"the last of three replicas is not a single one", web("spot", "", ""), []string{"Deployment shop/my-web OneNode 1"}},
		{"namespaces count apart", append(web("spot", "spot"), edited(web("on-demand"), func(pod *corev1.Pod) { pod.Namespace = "other" })...), []string{"Deployment shop/my-web OneNode 2"}},
		{"a DaemonSet", exposuretest.Pods("DaemonSet", "agent", "spot", "same-pool"), nil},
		{"a ReplicaSet without a Deployment", exposuretest.Pods("ReplicaSet", "bare-set", "spot", "spot"), nil},
		{"bare pods", edited(web("spot", "spot"), func(pod *corev1.Pod) { pod.OwnerReferences = nil }), nil},
		{"another API's StatefulSet", edited(exposuretest.Pods("StatefulSet", "db", "spot"), func(pod *corev1.Pod) { pod.OwnerReferences[0].APIVersion = "example.com/v1" }), nil},
		{
			"the largest come first, and single replicas last",
			slices.Concat(exposuretest.Deployment("a", "1", "spot"), exposuretest.Deployment("d", "1", "spot", "spot"), exposuretest.Deployment("b", "1", "spot", ""),
				exposuretest.Deployment("c", "1", "spot", "spot"), exposuretest.Deployment("e", "1", "spot", "spot", "same-pool")),
			[]string{"Deployment shop/e OnePool 3", "Deployment shop/c OneNode 2", "Deployment shop/d OneNode 2", "Deployment shop/b OneNode 1", "Deployment shop/a SingleReplica 1"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			// The answer must depend neither on the order of the pods nor on how they are split into pages.
			for range 2 {
				census := NewCensus(fleet)
				for page := range slices.Chunk(c.pods, 2) {
					census.Add(page)
				}
				got := lo.Map(census.Exposed(), func(e Exposure, _ int) string {
					return fmt.Sprintf("%s %s/%s %s %d", e.Kind, e.Namespace, e.Name, e.Cause, e.Running)
				})
				if !slices.Equal(got, c.want) {
					t.Errorf("got %q, want %q", got, c.want)
				}
				slices.Reverse(c.pods)
			}
		})
	}
}
