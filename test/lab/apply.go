package lab

import (
	"context"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

// Apply applies YAML or JSON documents on the server, which refuses unknown fields. It is much cheaper than kubectl.
func (l *Lab) Apply(ctx context.Context, manifests string) error {
	objects, err := manifest.Read(strings.NewReader(manifests))
	if err != nil {
		return err
	}
	for _, o := range objects {
		object, err := o.Unstructured()
		if err != nil {
			return err
		}
		if err := l.ApplyObject(ctx, object); err != nil {
			return err
		}
	}
	return nil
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

// EnsureNamespace creates a namespace unless it exists.
func (l *Lab) EnsureNamespace(ctx context.Context, name string) error {
	if err := client.IgnoreAlreadyExists(l.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})); err != nil {
		return fmt.Errorf("creating the namespace %s: %w", name, err)
	}
	return nil
}
