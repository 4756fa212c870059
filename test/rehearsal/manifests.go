package rehearsal

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/karpenter-oci/karpenter-provider-oci/test/serving"
)

// MaxFileSize is the most bytes that ReadManifests accepts.
const MaxFileSize = 8 << 20

// Manifests are the user's Kubernetes objects, in the order in which they were written.
type Manifests []*unstructured.Unstructured

// ReadManifests reads YAML or JSON documents as kubectl does, and takes lists apart.
func ReadManifests(r io.Reader) (Manifests, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxFileSize {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB: split it, and give each part with -f", MaxFileSize>>20)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, fmt.Errorf("it is not text (%w): save it as UTF-8", err)
	}
	// YAML allows a lone CR to end a line, but the decoder finds the end of a document only by LF and would drop the rest.
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)), 4096)
	var manifests Manifests
	for n := 1; ; n++ {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return manifests, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d is not valid YAML or JSON (%w): correct it, or render it first if it is a template", n, err)
		}
		objects, err := objectsIn(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
		manifests = append(manifests, objects...)
	}
}

func objectsIn(document json.RawMessage) (Manifests, error) {
	if len(document) == 0 || string(document) == "null" {
		return nil, nil
	}
	notAnObject := errors.New("this is not a Kubernetes object: it needs an apiVersion, a kind and a metadata.name")
	// The decoder's own error would quote the whole document, which may be a Secret.
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document)
	if err != nil {
		return nil, notAnObject
	}
	var objects Manifests
	switch decoded := decoded.(type) {
	case *unstructured.Unstructured:
		objects = Manifests{decoded}
	case *unstructured.UnstructuredList:
		for i := range decoded.Items {
			objects = append(objects, &decoded.Items[i])
		}
	}
	for _, object := range objects {
		if object.GetAPIVersion() == "" || object.GetKind() == "" || cmp.Or(object.GetName(), object.GetGenerateName()) == "" {
			return nil, notAnObject
		}
	}
	return objects, nil
}

// workloadOf reports whether the object is a Deployment or a StatefulSet, and names it.
func workloadOf(object *unstructured.Unstructured) (serving.Workload, bool) {
	workload := serving.Workload{Kind: serving.Kind(object.GetKind()), Namespace: cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), Name: object.GetName()}
	return workload, object.GroupVersionKind().Group == "apps" && (workload.Kind == serving.Deployment || workload.Kind == serving.StatefulSet)
}

// Workloads returns the Deployments and StatefulSets that want replicas, each with the number that it wants.
// It is an error if there are none.
func (m Manifests) Workloads() (map[serving.Workload]int, error) {
	wanted, kinds := map[serving.Workload]int{}, sets.New[string]()
	for _, object := range m {
		kinds.Insert(object.GetAPIVersion() + " " + object.GetKind())
		workload, ok := workloadOf(object)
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
