package crd

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
)

func TestAppliedKeepsAFieldSetByHandOnlyWhereKubectlWould(t *testing.T) {
	class := func(fields string) manifest.Object {
		text := "{apiVersion: karpenter.k8s.oci/v1alpha1, kind: OCINodeClass, metadata: {name: a}, spec: {subnetSelectorTerms: [{name: a}], " + fields + "}}"
		return lo.Must(Read(strings.NewReader("---\n# a class\n" + text)))[0]
	}
	lastApplied := string(lo.Must(json.Marshal(lo.Must(class("metadata: {removed: a, edited: a}").Unstructured()))))
	for annotation, want := range map[string]string{lastApplied: `{"byHand":"a","edited":"b"}`, "": `{"edited":"b"}`} {
		stored := lo.Must(class("metadata: {removed: a, edited: a, byHand: a}").Unstructured())
		stored.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: annotation})
		stored.SetUID("kept")
		applied, err := Applied(class("metadata: {edited: b}"), stored)
		if err != nil {
			t.Fatal(err)
		}
		if got := string(lo.Must(json.Marshal(applied.Object["spec"]))); !strings.Contains(got, `"metadata":`+want) || applied.GetUID() != "kept" {
			t.Errorf("want %s, got %s", want, got)
		}
	}
}
