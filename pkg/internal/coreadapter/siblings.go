package coreadapter

import (
	"context"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// Siblings finds the other replicas of the pods that core has planned a NodeClaim for.
type Siblings struct {
	// Kube reads from the informers' cache.
	Kube    client.Reader
	Cluster *state.Cluster
}

// Hosts returns the names of the Nodes that have such replicas, and of the NodeClaims that are to get them. It
// returns nil if the claim has no pod with an owner, or core has forgotten its pods in a restart.
func (s Siblings) Hosts(ctx context.Context, claimName string) (sets.Set[string], error) {
	var hosts sets.Set[string]
	for namespace, planned := range lo.GroupBy(s.Cluster.PodsMappedToNodeClaim(claimName), func(key types.NamespacedName) string { return key.Namespace }) {
		var list corev1.PodList
		if err := s.Kube.List(ctx, &list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing the pods of namespace %s: %w", namespace, err)
		}
		owned := lo.Filter(lo.ToSlicePtr(list.Items), func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) && ownerOf(pod) != "" })
		own := sets.New(planned...)
		owners := sets.New(lo.FilterMap(owned, func(pod *corev1.Pod, _ int) (types.UID, bool) {
			return ownerOf(pod), own.Has(client.ObjectKeyFromObject(pod))
		})...)
		for _, pod := range owned {
			if owners.Has(ownerOf(pod)) {
				hosts = lo.Ternary(hosts == nil, sets.New[string](), hosts).Insert(pod.Spec.NodeName, s.Cluster.PodNodeClaimMapping(client.ObjectKeyFromObject(pod)))
			}
		}
	}
	return hosts.Delete(""), nil
}

func ownerOf(pod *corev1.Pod) types.UID { return lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID }
