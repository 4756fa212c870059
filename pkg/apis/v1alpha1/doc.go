// Package v1alpha1 is the karpenter.k8s.oci API: the OCINodeClass and DrainGroup kinds, and the label,
// annotation, taint and tag keys that the provider reads and writes.
//
// Importing it registers the kinds in client-go's scheme and the labels with Karpenter core.
//
// +kubebuilder:object:generate=true
// +groupName=karpenter.k8s.oci
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// Group is the API group, and the domain of the provider's labels and annotations.
const Group = "karpenter.k8s.oci"

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: Group, Version: "v1alpha1"}

// Core builds its manager on client-go's global scheme, so the kinds must be there before it starts.
func init() {
	metav1.AddToGroupVersion(scheme.Scheme, GroupVersion)
	scheme.Scheme.AddKnownTypes(GroupVersion, &OCINodeClass{}, &OCINodeClassList{}, &DrainGroup{}, &DrainGroupList{})
}
