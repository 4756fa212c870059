package rehearsal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// Manifests are the user's Kubernetes objects, in the order in which they were written.
type Manifests []*unstructured.Unstructured

// ReadManifests reads objects as `karpenter-oci doctor` does, so that their mistakes show before a lab starts.
func ReadManifests(r io.Reader) (Manifests, error) {
	objects, err := crd.Read(r)
	if err != nil {
		return nil, err
	}
	var manifests Manifests
	for _, o := range objects {
		object, err := o.Unstructured()
		if err != nil {
			return nil, err
		}
		if object.GetAPIVersion() == "" || object.GetKind() == "" || cmp.Or(object.GetName(), object.GetGenerateName()) == "" {
			return nil, &manifest.Error{Line: o.Node.Line, Message: "this object needs an apiVersion, a kind and a metadata.name, spelled exactly so"}
		}
		manifests = append(manifests, object)
	}
	return manifests, nil
}

// WorkloadOf reports whether the object is a Deployment or a StatefulSet, and names it.
func WorkloadOf(object *unstructured.Unstructured) (serving.Workload, bool) {
	workload := serving.Workload{Kind: serving.Kind(object.GetKind()), Namespace: cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), Name: object.GetName()}
	return workload, object.GroupVersionKind().Group == "apps" && (workload.Kind == serving.Deployment || workload.Kind == serving.StatefulSet)
}

// Workloads returns the Deployments and StatefulSets that want replicas, each with the number that it wants.
// It is an error if there are none.
func (m Manifests) Workloads() (map[serving.Workload]int, error) {
	wanted, kinds := map[serving.Workload]int{}, sets.New[string]()
	for _, object := range m {
		kinds.Insert(object.GetAPIVersion() + " " + object.GetKind())
		workload, ok := WorkloadOf(object)
		if !ok {
			continue
		}
		switch replicas, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas"); replicas := replicas.(type) {
		case nil:
			wanted[workload] = 1
		case int64:
			wanted[workload] = int(replicas)
		default:
			return nil, fmt.Errorf("%s has spec.replicas %#v: write a whole number, without quotes", workload, replicas)
		}
	}
	if len(wanted) == 0 {
		found := cmp.Or(strings.Join(slices.Sorted(maps.Keys(kinds)), ", "), "no objects")
		return nil, fmt.Errorf("the manifests hold no workload (found: %s): add a Deployment or StatefulSet of apps/v1 with -f", found)
	}
	maps.DeleteFunc(wanted, func(_ serving.Workload, replicas int) bool { return replicas <= 0 })
	if len(wanted) == 0 {
		return nil, errors.New("no workload in the manifests wants a replica: set spec.replicas to 1 or more")
	}
	return wanted, nil
}
