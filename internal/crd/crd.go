// Package crd checks manifests against the provider's and Karpenter's CustomResourceDefinitions. It runs the API
// server's own validators, so it needs no cluster and works before the chart is installed.
package crd

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/awslabs/operatorpkg/object"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreapis "sigs.k8s.io/karpenter/pkg/apis"

	"github.com/karpenter-oci/karpenter-provider-oci/internal/manifest"
	"github.com/karpenter-oci/karpenter-provider-oci/pkg/apis/v1alpha1"
)

// Go embeds only what is in a package's folder, so `make generate` copies these from the chart.
var (
	//go:embed karpenter.k8s.oci_ocinodeclasses.yaml
	nodeClassCRD []byte
	//go:embed karpenter.k8s.oci_draingroups.yaml
	drainGroupCRD []byte
)

// maxMistakes is how many are reported for one input.
const maxMistakes = 20

// kind is one version of a CRD.
type kind struct {
	apiVersion, name string
	validator        func() *validator
}

var kinds = sync.OnceValue(func() (all []kind) {
	unmarshal := object.Unmarshal[apiextensionsv1.CustomResourceDefinition]
	for _, crd := range append([]*apiextensionsv1.CustomResourceDefinition{unmarshal(nodeClassCRD), unmarshal(drainGroupCRD)}, coreapis.CRDs...) {
		for _, version := range crd.Spec.Versions {
			// Compiling CEL rules is slow, so it waits for the first object of the kind.
			compile := func() *validator { return newValidator(version.Schema.OpenAPIV3Schema, crd.Spec.Scope) }
			if version.Served {
				all = append(all, kind{crd.Spec.Group + "/" + version.Name, crd.Spec.Names.Kind, sync.OnceValue(compile)})
			}
		}
	}
	return all
})

// Read is manifest.Read for objects that are meant to be applied. It refuses those of the provider's and Karpenter's
// kinds that the API server would refuse, with a *manifest.Error for each mistake. Other kinds are not checked.
func Read(r io.Reader) ([]manifest.Object, error) {
	objects, err := manifest.Read(r)
	if err != nil {
		return nil, err
	}
	var errs []error
	for _, o := range objects {
		if errs = append(errs, check(o)...); len(errs) > maxMistakes {
			errs = append(errs[:maxMistakes], fmt.Errorf("there are more mistakes: correct these %d first", maxMistakes))
			break
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return objects, nil
}

// Decode is o.Decode with the defaults that the API server would add.
func Decode(o manifest.Object, into any) error {
	content, err := o.Unstructured()
	if err != nil {
		return err
	}
	// Decoding what the user wrote first gives an error its line.
	if err := o.Decode(into); err != nil {
		return err
	}
	if k, ours := kindOf(o); ours {
		k.validator().setDefaults(content.Object)
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, into)
}

func kindOf(o manifest.Object) (kind, bool) {
	return lo.Find(kinds(), func(k kind) bool { return k.apiVersion == o.APIVersion && k.name == o.Kind })
}

func check(o manifest.Object) []error {
	group, _, _ := strings.Cut(strings.ToLower(o.APIVersion), "/")
	// A near miss counts as ours, or the object would be passed over in silence.
	alike := lo.Filter(kinds(), func(k kind, _ int) bool { return strings.EqualFold(k.name, o.Kind) })
	if len(alike) == 0 && group != v1alpha1.Group && group != coreapis.Group {
		return nil
	}
	content, err := o.Unstructured()
	if err != nil {
		return []error{err}
	}
	if i := slices.IndexFunc(alike, func(k kind) bool { return k.apiVersion == content.GetAPIVersion() && k.name == content.GetKind() }); i >= 0 {
		v := alike[i].validator()
		return explain(o, v.schema, v.validate(content, nil))
	}

	path, fix := "kind", "use one of "+strings.Join(lo.Uniq(lo.Map(kinds(), func(k kind, _ int) string { return k.name })), ", ")
	if len(alike) > 0 {
		meant := alike[len(alike)-1]
		fix = fmt.Sprintf("write `apiVersion: %s` and `kind: %s`", meant.apiVersion, meant.name)
		if content.GetKind() == meant.name {
			path = "apiVersion"
		}
		if !strings.HasPrefix(meant.apiVersion, group+"/") && group != coreapis.Group {
			fix += ", or run `karpenter-oci convert` if it is another provider's"
		}
	}
	return []error{mistake(o, locate(o.Node, nil, path).line, fmt.Sprintf("this provider has no such kind in %.80s: %s", o.APIVersion, fix))}
}
