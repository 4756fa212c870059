package crd

import (
	"context"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
)

// unknownField is the type of error that strict field validation, kubectl's default, reports.
const unknownField field.ErrorType = "UnknownField"

// validator takes the steps with which the API server creates a custom resource. The API server's own
// customresource.NewStrategy has only some of them, and would link etcd and gRPC into the commands.
type validator struct {
	schema     *schema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
	namespaced bool
}

// newValidator panics on a schema that no API server would accept. Only built-in ones come here.
func newValidator(versioned *apiextensionsv1.JSONSchemaProps, scope apiextensionsv1.ResourceScope) *validator {
	props := &apiextensions.JSONSchemaProps{}
	lo.Must0(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(versioned, props, nil))
	structural := lo.Must(schema.NewStructural(props))
	openAPI, _ := lo.Must2(validation.NewSchemaValidator(props))
	return &validator{structural, openAPI, cel.NewValidator(structural, true, celconfig.PerCallLimit), scope == apiextensionsv1.NamespaceScoped}
}

func (v *validator) setDefaults(content map[string]any) {
	defaulting.PruneNonNullableNullsWithoutDefaults(content, v.schema)
	defaulting.Default(content, v.schema)
}

// validate prunes the object and gives it its defaults. The stored object is nil unless this is an update.
func (v *validator) validate(object, stored *unstructured.Unstructured) field.ErrorList {
	content, metaPath := object.Object, field.NewPath("metadata")
	meta, found, unknown, err := objectmeta.GetObjectMetaWithOptions(content, objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true})
	if err != nil {
		return field.ErrorList{field.Invalid(metaPath, nil, "each name, label and annotation must be text: put quotes around numbers and words such as true")}
	}
	if !found {
		return field.ErrorList{field.Required(metaPath.Child("name"), "")}
	}
	unknown = append(unknown, pruning.PruneWithOptions(content, v.schema, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})...)
	v.setDefaults(content)
	// An export from a cluster has a status, and may have a namespace that its kind does not take. Both are ignored.
	delete(content, "status")
	meta.Namespace = lo.Ternary(v.namespaced, lo.CoalesceOrEmpty(meta.Namespace, "default"), "")

	errs := slices.Concat(
		lo.Map(unknown, func(path string, _ int) *field.Error { return &field.Error{Type: unknownField, Field: path} }),
		metavalidation.ValidateObjectMeta(meta, v.namespaced, metavalidation.NameIsDNSSubdomain, metaPath),
		validation.ValidateCustomResource(nil, content, v.openAPI),
		listtype.ValidateListSetsAndMaps(nil, v.schema, content),
	)
	if len(errs) > 0 {
		// The rules take the schema for granted, and would only add confusing errors of their own.
		return errs
	}
	var old any
	if stored != nil {
		old = stored.Object
	}
	errs, _ = v.rules.Validate(context.Background(), nil, v.schema, content, old, celconfig.RuntimeCELCostBudget)
	return errs
}
