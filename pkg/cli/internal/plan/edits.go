package plan

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/crd"
	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

// edit is an object that is new, or whose spec would differ.
type edit struct {
	// before is nil for a new object, which has no fields.
	before, after specified
	fields        []field
}

// field is the path to a value or to a list.
type field []string

func (f field) String() string { return strings.Join(f, ".") }

// readEdits compares the manifests with the cluster. As with kubectl apply, the last manifest of an object counts.
func readEdits(ctx context.Context, kube client.Reader, manifests []manifest.Object) (edits []edit, _ error) {
	for _, alike := range lo.PartitionBy(manifests, func(o manifest.Object) [2]string { return [2]string{o.Kind, o.Name} }) {
		o := alike[len(alike)-1]
		e := edit{before: &unstructured.Unstructured{}}
		e.before.SetAPIVersion(o.APIVersion)
		e.before.SetKind(o.Kind)
		err := kube.Get(ctx, client.ObjectKey{Name: o.Name}, e.before)
		if apierrors.IsNotFound(err) {
			e.before = nil
		} else if err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", o.Kind, o.Name, err)
		}
		if e.after, err = crd.Applied(o, e.before); err != nil {
			return nil, err
		}
		if e.before != nil {
			e.fields = differences(field{"spec"}, e.before.Object["spec"], e.after.Object["spec"])
		}
		if e.before == nil || len(e.fields) > 0 {
			edits = append(edits, e)
		}
	}
	return edits, nil
}

// differences names the innermost fields in which two values of JSON differ. An empty mapping differs from none, as it
// does in core's hash of a NodePool.
func differences(at field, before, after any) []field {
	old, _ := before.(map[string]any)
	wanted, _ := after.(map[string]any)
	if len(old)+len(wanted) == 0 {
		return lo.Ternary(reflect.DeepEqual(before, after), nil, []field{at})
	}
	return lo.FlatMap(slices.Sorted(maps.Keys(lo.Assign(old, wanted))), func(key string, _ int) []field {
		return differences(append(slices.Clone(at), key), old[key], wanted[key])
	})
}

// only returns the object with just one of its fields edited.
func (e edit) only(f field) (specified, error) {
	object := e.before.DeepCopy()
	value, set, err := unstructured.NestedFieldNoCopy(e.after.Object, f...)
	if !set {
		unstructured.RemoveNestedField(object.Object, f...)
		return object, err
	}
	return object, unstructured.SetNestedField(object.Object, value, f...)
}

func (e edit) change() Change {
	return Change{Kind: e.after.GetKind(), Name: e.after.GetName(), New: e.before == nil, Fields: lo.Map(e.fields, func(f field, _ int) string { return f.String() })}
}
