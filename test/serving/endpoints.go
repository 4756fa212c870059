package serving

import (
	"context"
	"iter"

	"github.com/samber/lo"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	discoveryinformers "k8s.io/client-go/informers/discovery/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// RecordEndpoints is [Record] as a load balancer would see it. For each workload, it counts the ready endpoints on
// live nodes of the Service that has the workload's name.
func RecordEndpoints(ctx context.Context, kube kubernetes.Interface, liveNodes func() sets.Set[string], replicas map[Workload]int) (*Recorder, error) {
	return record(ctx, discoveryinformers.NewEndpointSliceInformer(kube, metav1.NamespaceAll, 0, cache.Indexers{}), countEndpoints, liveNodes, replicas)
}

func countEndpoints(w Workload, endpointSlices iter.Seq[any], liveNodes sets.Set[string]) int {
	// One pod can be in several slices.
	pods := sets.New[string]()
	for object := range endpointSlices {
		slice, ok := object.(*discoveryv1.EndpointSlice)
		if !ok || slice.Namespace != w.Namespace || slice.Labels[discoveryv1.LabelServiceName] != w.Name {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			if lo.FromPtr(endpoint.Conditions.Ready) && liveNodes.Has(lo.FromPtr(endpoint.NodeName)) {
				pods.Insert(lo.FromPtr(endpoint.TargetRef).Name)
			}
		}
	}
	return pods.Len()
}
