package serving_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

func TestEachReadyEndpointOnALiveNodeCountsOnceForItsService(t *testing.T) {
	endpoint := func(pod, node string, ready bool) discoveryv1.Endpoint {
		return discoveryv1.Endpoint{TargetRef: &corev1.ObjectReference{Name: pod}, NodeName: &node, Conditions: discoveryv1.EndpointConditions{Ready: &ready}}
	}
	slice := func(name, service string, endpoints ...discoveryv1.Endpoint) *discoveryv1.EndpointSlice {
		meta := metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: service}}
		return &discoveryv1.EndpointSlice{ObjectMeta: meta, Endpoints: endpoints}
	}
	kube := fake.NewClientset(
		slice("web-1", "web", endpoint("a", "live", true), endpoint("starting", "live", false), endpoint("stranded", "dead", true)),
		slice("web-2", "web", endpoint("a", "live", true), endpoint("b", "live", true)),
		slice("other-1", "other", endpoint("c", "live", true)),
	)
	recorder, err := serving.RecordEndpoints(t.Context(), kube, func() sets.Set[string] { return sets.New("live") }, map[serving.Workload]int{web: 5})
	if err != nil {
		t.Fatal(err)
	}
	if got := recorder.Timelines()[0].Fewest(); got != 2 {
		t.Errorf("counted %d endpoints, want 2", got)
	}
}
