package rehearsal

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// callbackKinds make the API server call a server of the user's. The lab's pods run no containers, so none would answer.
var callbackKinds = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"}

// splitWorkloads separates the Deployments and StatefulSets from what must be in place before them.
func (m Manifests) splitWorkloads() (workloads, others Manifests) {
	for _, object := range m {
		if _, ok := WorkloadOf(object); ok {
			workloads = append(workloads, object)
		} else {
			others = append(others, object)
		}
	}
	return workloads, others
}

// apply applies the objects that make sense in a lab, and notes each of the others.
func (r *run) apply(ctx context.Context, manifests Manifests) error {
	groups, err := r.lab.Kube.Discovery().ServerGroups()
	if err != nil {
		return fmt.Errorf("listing the lab's API groups: %w", err)
	}
	for _, object := range manifests {
		if reason := reasonToSkip(object, groups.Groups); reason != "" {
			r.note("Skipped %s %s, because %s.", object.GetKind(), object.GetName(), reason)
			continue
		}
		if name := object.GetNamespace(); name != "" {
			if err := r.lab.EnsureNamespace(ctx, name); err != nil {
				return fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
			}
		}
		if err := r.lab.ApplyObject(ctx, withoutClusterState(object)); err != nil {
			return err
		}
	}
	return nil
}

// reasonToSkip returns "" for an object that should be applied.
func reasonToSkip(object *unstructured.Unstructured, served []metav1.APIGroup) string {
	group := object.GroupVersionKind().Group
	_, isWorkload := WorkloadOf(object)
	switch owner := metav1.GetControllerOf(object); {
	case isWorkload:
		return ""
	case !slices.ContainsFunc(served, func(g metav1.APIGroup) bool { return g.Name == group }):
		return "the lab does not serve the API group " + group
	case slices.Contains(callbackKinds, object.GetKind()):
		return "no server in the lab would answer its calls"
	case owner != nil:
		return fmt.Sprintf("it is made by %s %s", owner.Kind, owner.Name)
	case object.GetName() == "":
		return "it has no fixed name"
	}
	return ""
}

// withoutClusterState returns a copy that lacks what another cluster filled in, as in the output of `kubectl get -o yaml`.
func withoutClusterState(original *unstructured.Unstructured) *unstructured.Unstructured {
	object := original.DeepCopy()
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "ownerReferences"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if address, _, _ := unstructured.NestedString(object.Object, "spec", "clusterIP"); object.GetKind() == "Service" && address != corev1.ClusterIPNone {
		unstructured.RemoveNestedField(object.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(object.Object, "spec", "clusterIPs")
	}
	return object
}
