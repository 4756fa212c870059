package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Apply applies YAML or JSON documents on the server, which refuses unknown fields. It is much cheaper than kubectl.
func (l *Lab) Apply(ctx context.Context, manifests string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(strings.TrimPrefix(manifests, "\uFEFF")), 4096)
	for n := 1; ; n++ {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("reading document %d: %w", n, err)
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := l.ApplyObject(ctx, object); err != nil {
			return err
		}
	}
}

// ApplyObject is Apply for one object. An object that needs a namespace and names none goes into "default".
func (l *Lab) ApplyObject(ctx context.Context, object *unstructured.Unstructured) error {
	if namespaced, _ := l.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" { // Apply reports an unknown kind.
		object.SetNamespace(metav1.NamespaceDefault)
	}
	if err := l.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("ocilab"), client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
	}
	return nil
}

// ApplyFile is Apply for a file.
func (l *Lab) ApplyFile(ctx context.Context, path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return l.Apply(ctx, string(data))
}
