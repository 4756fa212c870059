package crd

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

// Applied returns a stored object with the spec that it would have once a manifest of it is applied, or else the API
// server's reasons to refuse that. The stored object is nil if there is none yet.
//
// If kubectl has applied the object before, a field that someone has set since then stays. Otherwise the manifest is taken
// for the whole spec, as it is when one tool, such as Helm, owns the object.
func Applied(o manifest.Object, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	k, ours := kindOf(o)
	if !ours {
		return nil, mistake(o, o.Node.Line, "this provider has no such kind")
	}
	applied, err := o.Unstructured()
	if err != nil {
		return nil, err
	}
	if stored != nil {
		if last := stored.GetAnnotations()[corev1.LastAppliedConfigAnnotation]; last != "" {
			if applied, err = merge([]byte(last), applied, stored); err != nil {
				return nil, fmt.Errorf("merging %s %s with what kubectl last applied: %w", o.Kind, o.Name, err)
			}
		}
	}
	v := k.validator()
	if err := errors.Join(explain(o, v.schema, v.validate(applied, stored))...); err != nil || stored == nil {
		return applied, err
	}
	updated := stored.DeepCopy()
	updated.Object["spec"] = applied.Object["spec"]
	return updated, nil
}

// merge is the three-way merge of `kubectl apply`.
func merge(lastApplied []byte, wanted, stored *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	wantedJSON, wantedErr := json.Marshal(wanted)
	storedJSON, storedErr := json.Marshal(stored)
	if err := errors.Join(wantedErr, storedErr); err != nil {
		return nil, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(lastApplied, wantedJSON, storedJSON)
	if err != nil {
		return nil, err
	}
	mergedJSON, err := jsonpatch.MergePatch(storedJSON, patch)
	if err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{}
	return merged, utiljson.Unmarshal(mergedJSON, &merged.Object)
}
