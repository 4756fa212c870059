// Package serving measures what a workload's users would see: how many of its replicas serve, over time.
//
// A replica serves while its pod is Ready, is not being deleted and is on a live instance. A Deployment's own status
// is not enough, because Kubernetes goes on calling a pod Ready for a while after its machine has died.
package serving

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-oci/karpenter-provider-oci/test/ocisim"
)

// Kind is the kind of a workload.
type Kind string

// The kinds of workload whose replicas are counted.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
)

// releasedAnnotation marks a pod that the provider has taken from its ReplicaSet, so that a successor starts beside it.
const releasedAnnotation = "karpenter.k8s.oci/released"

// Workload names a Deployment or a StatefulSet.
type Workload struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (w Workload) String() string { return fmt.Sprintf("%s %s/%s", w.Kind, w.Namespace, w.Name) }

// Compare orders workloads by kind, namespace and name.
func (w Workload) Compare(other Workload) int { return strings.Compare(w.String(), other.String()) }

// Owns reports whether the pod is one of the workload's replicas. It follows the pod's owner rather than the
// workload's selector, because a selector may also match the pods of another workload, such as a canary. A released
// pod loses its owner, and still counts for the Deployment that it came from.
func (w Workload) Owns(pod *corev1.Pod) bool {
	var origin struct{ ReplicaSet, Hash string }
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case pod.Namespace != w.Namespace:
		return false
	case json.Unmarshal([]byte(pod.Annotations[releasedAnnotation]), &origin) == nil:
		return w.hasReplicaSet(origin.ReplicaSet, origin.Hash)
	case owner == nil:
		return false
	case owner.Kind == "ReplicaSet":
		return w.hasReplicaSet(owner.Name, pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	default:
		return w.Kind == StatefulSet && owner.Kind == string(StatefulSet) && owner.Name == w.Name
	}
}

// hasReplicaSet relies on a Deployment naming each ReplicaSet after itself and the hash of the pod template.
func (w Workload) hasReplicaSet(name, hash string) bool {
	return w.Kind == Deployment && name == w.Name+"-"+hash
}

// Serves reports whether the pod is Ready, is not being deleted and is on one of the live nodes.
func Serves(pod *corev1.Pod, liveNodes sets.Set[string]) bool {
	return pod.DeletionTimestamp == nil && liveNodes.Has(pod.Spec.NodeName) &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
}

// LiveNodes returns the names of the nodes whose instances are up. One that is stopped or rebooting is not.
func LiveNodes(sim *ocisim.Sim) sets.Set[string] {
	names := sets.New[string]()
	for _, instance := range sim.State().Live() {
		if guest, _ := sim.Guest(instance.ID); guest.Up && guest.Node != "" {
			names.Insert(guest.Node)
		}
	}
	return names
}
