package exposure

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Kind is the Kubernetes kind of a workload.
type Kind string

// The kinds whose replicas are counted.
const (
	Deployment  Kind = "Deployment"
	StatefulSet Kind = "StatefulSet"
)

// Workload names a Deployment or a StatefulSet.
type Workload struct {
	Namespace string
	Kind      Kind
	Name      string
}

// workloadOf returns the workload of a pod, and the name of the ReplicaSet or StatefulSet that controls the pod.
//
// A Deployment names each ReplicaSet after itself and the hash that its pods carry as a label. Reading the name from
// there saves the controller from caching every ReplicaSet, and the doctor from needing permission to list them.
func workloadOf(pod *corev1.Pod) (workload Workload, controller string, ok bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.APIVersion != "apps/v1" {
		return Workload{}, "", false
	}
	switch owner.Kind {
	case "StatefulSet":
		return Workload{pod.Namespace, StatefulSet, owner.Name}, owner.Name, true
	case "ReplicaSet":
		name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
		return Workload{pod.Namespace, Deployment, name}, owner.Name, hashed
	default:
		return Workload{}, "", false
	}
}
