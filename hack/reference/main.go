// Command reference writes the OCINodeClass reference from its CRD, which is itself generated from the Go types.
package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

//go:generate go run . ../../charts/karpenter-oci/files/crds/karpenter.k8s.oci_ocinodeclasses.yaml ../../docs/nodeclass.md

type schema = apiextensionsv1.JSONSchemaProps

const intro = `<!-- Generated from pkg/apis/v1alpha1 by "make generate". -->

# OCINodeClass reference

API version ` + "`karpenter.k8s.oci/v1alpha1`, cluster scoped, short name `onc`" + `. [Node rules](configure.md) and
[Hardware](hardware.md) explain how the fields work together.
`

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: reference CRD PAGE")
		os.Exit(2)
	}
	if err := write(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}

func write(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	var crd apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		return fmt.Errorf("reading %s: %w", from, err)
	}
	root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
	spec := root.Properties["spec"]
	page := intro +
		table("spec", "Only `subnetSelectorTerms` is required.", spec) +
		table("Selector term", "A term has exactly one of `id`, `name` and `tags`.", *spec.Properties["subnetSelectorTerms"].Items.Schema) +
		table("status", "The controller writes these. A resource has an `id`, a `name` and, if it is bound to one, a `zone`.", root.Properties["status"])
	return os.WriteFile(to, []byte(page), 0o644)
}

func table(title, summary string, s schema) string {
	return fmt.Sprintf("\n## %s\n\n%s\n\n| Field | Type | Meaning |\n|---|---|---|\n%s", title, summary, strings.Join(rows("", s), ""))
}

func rows(prefix string, s schema) []string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field := s.Properties[name]
		isTerms := strings.HasSuffix(strings.ToLower(name), "selectorterms")
		kind := typeName(field)
		if isTerms {
			kind = "list of [terms](#selector-term)"
		}
		isResources := field.Items != nil && slices.Equal(slices.Sorted(maps.Keys(field.Items.Schema.Properties)), []string{"id", "name", "zone"})
		if isResources {
			kind = "list of resource"
		}
		all = append(all, fmt.Sprintf("| `%s%s` | %s | %s |\n", prefix, name, kind, oneLine(field.Description)))
		if field.Items != nil && !isTerms && !isResources && name != "conditions" {
			all = append(all, rows(prefix+name+"[].", *field.Items.Schema)...)
		}
		all = append(all, rows(prefix+name+".", field)...)
	}
	return all
}

func typeName(s schema) string {
	switch {
	case len(s.Enum) > 0:
		var values []string
		for _, value := range s.Enum {
			values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
		}
		return strings.Join(values, ", ")
	case s.XIntOrString:
		return "quantity"
	case s.Items != nil:
		return "list of " + typeName(*s.Items.Schema)
	case s.AdditionalProperties != nil:
		return "map of " + typeName(*s.AdditionalProperties.Schema)
	default:
		return s.Type
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
